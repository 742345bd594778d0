import { expect, it } from 'vitest';
import { serviceError } from '../../emulator/account.ts';
import { WORK } from '../../emulator/emulator.ts';
import { readCause } from '../../shared/aws/ending.ts';
import { describePostgres } from '../support/postgres.ts';
import { csv, deployed, emulated, IN, ONE_FILE_AN_ITEM, range, TABLE } from './support.ts';

const FILES = Object.fromEntries(range(4).map((id) => [`${id}.csv`, csv(id)]));
const containing = (text: string) => expect.stringContaining(text);

function alertOf(cause: string) {
  return [{ subject: 'Millrace orders: a run failed', message: containing(cause) }];
}

describePostgres('a failed execution', () => {
  it('names the item that kept crashing, starts no more, counts what stays, and is made good by a sweep', async () => {
    const { emulator, put, inject, tries, ids, expectClearedUp } = await deployed(
      { sql: TABLE, ...ONE_FILE_AN_ITEM },
      { concurrency: 1 },
    );
    inject(({ event }, invoke) => invoke(event.item === 1 && !event.caught ? { crash: Promise.resolve() } : {}));
    put(FILES);
    const [ended] = await emulator.deliver();
    expect(ended).toMatchObject({ status: 'FAILED', error: 'Runtime.ExitError' });
    expect(readCause(ended.cause)).toMatchObject({
      words: expect.stringMatching(/^work item 1: .*Runtime exited/),
      counters: { rows: { written: 1 }, files: { loaded: 1 } },
    });
    expect(tries('load').map(({ event }) => event.item)).toEqual([0, 1, 1, 1]);
    expect(await emulator.alerts()).toEqual(alertOf('work item 1'));
    expect(await ids()).toEqual([1]);
    await expectClearedUp();

    inject();
    expect((await emulator.execute({ sweep: true })).summary?.files).toEqual({ loaded: 3, skipped: 1, failed: 0 });
    expect(await ids()).toEqual(range(4));
  });

  it('leaves the table as it was, and nothing staged, whichever step fails', async () => {
    const { emulator, put, inject, ids, expectClearedUp } = await deployed({
      sql: `${TABLE}; INSERT INTO t VALUES (99, 'old')`,
      target: { mode: 'replace' },
      ...ONE_FILE_AN_ITEM,
    });
    put(FILES);
    const expectFailure = async (error: string, cause: string) => {
      expect(await emulator.execute()).toMatchObject({ status: 'FAILED', error, cause: containing(cause) });
      expect(await emulator.alerts()).toEqual(alertOf(cause));
      expect(await ids()).toEqual([99]);
      await expectClearedUp();
    };
    for (const [denied, cause] of [
      [/items\/2/, 'items/2.json (AccessDenied)'],
      [/results\/3/, 'work item 3: cannot write'],
    ] as const) {
      emulator.faults.s3 = ({ method, path }) => (method === 'PUT' && denied.test(path) ? 403 : undefined);
      await expectFailure('RunError', cause);
    }
    emulator.faults.s3 = undefined;

    inject(async ({ event }, invoke) => (event.item === 2 ? 0 : invoke()));
    await expectFailure('RunError', 'work item 2 left no result');

    inject(({ name, event }, invoke) =>
      name === 'commit' && !event.caught ? Promise.reject(serviceError('Lambda.ServiceException', 'down')) : invoke(),
    );
    await expectFailure('Lambda.ServiceException', 'down');
  });

  it('comes of a bad file with one alert and no retry, and the file waits until it changes', async () => {
    const { emulator, put, tries, ids } = await deployed({ sql: TABLE, ...ONE_FILE_AN_ITEM });
    const fault = `${IN}2.csv, line 3, column "id", value "two"`;
    put({ ...FILES, '2.csv': csv(20, 'two') });
    expect(await emulator.deliver()).toMatchObject([{ error: 'FilesFailed', cause: containing(fault) }]);
    expect(tries('load').map(({ event }) => event.item)).toEqual([0, 1, 2, 3]);
    expect(await ids()).toEqual([1, 3, 4]);
    expect(await emulator.alerts()).toEqual([
      { subject: 'Millrace orders: a file failed', message: expect.stringMatching(/^Pipeline: orders\n.*2\.csv/s) },
    ]);

    const swept = await emulator.execute({ sweep: true });
    expect(swept).toMatchObject({ status: 'SUCCEEDED', summary: { items: 0 } });
    expect(swept.summary?.notices).toContainEqual(containing('set aside'));
    expect(await emulator.execute({ replay: true })).toMatchObject({ error: 'FilesFailed' });
    expect(await emulator.alerts()).toEqual([]);

    put({ '2.csv': csv(2) });
    expect(await emulator.deliver()).toMatchObject([{ status: 'SUCCEEDED' }]);
    expect(await ids()).toEqual(range(4));
    expect(emulator.s3.list(`${WORK}/set-aside/`)).toEqual([]);
  });

  it('is made good by a replay once the table takes the file, however long the message was', async () => {
    const { emulator, put, database, ids } = await deployed({
      sql: `${TABLE}; CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN IF NEW.id = 2 THEN RAISE check_violation USING MESSAGE = repeat('no ', 20000); END IF; RETURN NEW; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()`,
    });
    put(FILES);
    const [ended] = await emulator.deliver();
    expect(ended).toMatchObject({ error: 'FilesFailed', cause: containing(`${IN}2.csv`) });
    expect(ended.cause.length).toBeLessThan(32_768);
    await database.query('DROP TRIGGER refuse ON t');
    await emulator.execute({ sweep: true });
    expect(await ids()).toEqual([1, 3, 4]);
    expect(await emulator.execute({ sweep: true, replay: true })).toMatchObject({ status: 'SUCCEEDED' });
    expect(await ids()).toEqual(range(4));
  });

  it('holds back the good files of an upsert only until the next sweep', async () => {
    const { emulator, put, ids } = await deployed({ sql: TABLE, target: { mode: 'upsert', key: ['id'] } });
    put({ ...FILES, '2.csv': csv('two') });
    expect(await emulator.deliver()).toMatchObject([{ error: 'FilesFailed' }]);
    expect(await ids()).toEqual([]);
    expect(await emulator.execute({ sweep: true })).toMatchObject({ status: 'SUCCEEDED' });
    expect(await ids()).toEqual([1, 3, 4]);
  });
});

it('names the cause and raises the alert when the input, the work bucket or the clearing up is at fault', async () => {
  const { emulator, put, inject, tries } = await emulated({ target: 's3://lake/t/' });
  expect(await emulator.execute()).toMatchObject({ error: 'RunError', cause: containing('matches no') });
  expect(tries('plan')).toHaveLength(1);
  expect(await emulator.alerts()).toEqual(alertOf('matches no'));

  put(FILES);
  for (const input of [{ swep: true }, [], 'sweep']) {
    expect(await emulator.execute(input)).toMatchObject({ error: 'ConfigError', cause: containing('not valid') });
    expect(await emulator.alerts()).toEqual(alertOf('not valid'));
  }

  emulator.faults.s3 = ({ path }) => (path.includes('-work') ? 403 : undefined);
  expect(await emulator.execute()).toMatchObject({ error: 'RunError', cause: containing('AccessDenied') });
  expect(await emulator.alerts()).toEqual(alertOf('AccessDenied'));

  inject(({ name }) => Promise.reject(serviceError('Lambda.AWSLambdaException', `no ${name}`)));
  expect(await emulator.execute()).toMatchObject({ error: 'NotClearedUp', cause: 'no plan' });
});

it('retries an item for as long as S3 is down', async () => {
  const { emulator, put, inject } = await emulated({ target: 's3://lake/t/' });
  const errors: string[] = [];
  inject((_, invoke) =>
    invoke().catch((error) => {
      errors.push(error.name);
      throw error;
    }),
  );
  emulator.faults.s3 = ({ path }) => (path.includes('/results/') && errors.length === 0 ? 500 : undefined);
  put(FILES);
  expect(await emulator.execute()).toMatchObject({ status: 'SUCCEEDED', output: { rows: { written: 4 } } });
  expect(errors).toEqual(['TransientError']);
});
