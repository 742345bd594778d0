import { execFile } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { source } from '../../../shared/databases/oracle/source.ts';
import { display, mistakeIn, parseAddress } from '../../../shared/databases/oracle/url.ts';
import { TransientError } from '../../../shared/errors.ts';
import { tempFolder } from '../../support/files.ts';

const DESCRIPTOR = '(DESCRIPTION=(ADDRESS=(PROTOCOL=tcp)(HOST=db)(PORT=1522))(CONNECT_DATA=(SERVICE_NAME=sales)))';

it.each([
  ['db:1521/sales', { connectString: 'db:1521/sales' }, 'db:1521/sales'],
  ['[::1]/sales?protocol=tcps', { connectString: 'tcps://[::1]/sales' }, '[::1]/sales'],
  ['SALES?configDir=/net', { connectString: 'SALES', configDir: '/net' }, 'SALES'],
  [DESCRIPTOR, { connectString: DESCRIPTOR }, 'db:1522/sales'],
  ['db/sales?walletLocation=/w', { connectString: 'tcps://db/sales', walletLocation: '/w' }, 'db/sales'],
  [
    'sales_high?walletLocation=/w&walletPassword=a+b@c',
    { connectString: 'sales_high', configDir: '/w', walletLocation: '/w', walletPassword: 'a+b@c' },
    'sales_high',
  ],
])('reads oracle://…@%s', (rest, attributes, shown) => {
  const url = `oracle://app:p%40ss@${rest}`;
  expect(parseAddress(url)).toEqual({ attributes: { user: 'app', password: 'p@ss', ...attributes }, thick: false });
  expect(display(url)).toBe(`oracle://${shown}`);
});

it.each([
  ['oracle://a:b@db:1521', /not an Oracle connection string/],
  ['oracle://a:b@db/sales?wallet=/w', /unknown option/],
  ['oracle://a:b@db/sales?thick=yes', /true or false/],
  ['oracle://a:b@db/sales?libDir=/ic', /needs thick=true/],
  ['oracle://a:b@SALES?protocol=tcps', /names its own protocol/],
  ['oracle://a:b@SALES?thick=true&walletLocation=/w', /sqlnet.ora/],
  ['oracle://db/sales', /needs a user and a password/],
])('refuses %s', (url, reason) => expect(mistakeIn(url)).toMatch(reason));

it('takes thick mode with no login, for a wallet that holds one', () => {
  expect(parseAddress('oracle://SALES?thick=true&libDir=/ic')).toEqual({
    attributes: { connectString: 'SALES' },
    thick: true,
    libDir: '/ic',
  });
});

it('shows no part of a password, however badly it is escaped', async () => {
  const password = fc.array(fc.constantFrom('SECRET', '1521', ...'@:/?&=%#()')).map((parts) => parts.join(''));
  await fc.assert(
    fc.property(password, (text) => {
      const url = `oracle://app:${text}@db/sales`;
      expect(`${display(url)} ${mistakeIn(url)}`).not.toContain('SECRET');
    }),
    { seed: 1, numRuns: 3000 },
  );
});

/** A listener that takes connections and says nothing. */
async function silentListener() {
  const sockets: Socket[] = [];
  let heard = '';
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}).on('data', (bytes) => (heard += bytes.toString('latin1'))));
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const stop = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise<void>((resolve) => server.close(() => resolve()));
  };
  onTestFinished(stop);
  return { port: (server.address() as AddressInfo).port, heard: () => heard, stop };
}

it('finds an alias with the real driver, and gives up on a listener that is silent or gone', async () => {
  const [{ port, heard, stop }, folder] = [await silentListener(), tempFolder()];
  writeFileSync(
    join(folder, 'tnsnames.ora'),
    `SALES = ${DESCRIPTOR.replace('db', '127.0.0.1').replace('1522', `${port}`)}\n`,
  );
  const connect = (alias: string) =>
    source.connect(`oracle://app:tiger@${alias}?configDir=${folder}`, { stallSeconds: 1 }).catch((error) => error);
  const silent = await connect('SALES');
  expect(heard()).toContain('(SERVICE_NAME=sales)');
  await stop();
  for (const error of [silent, await connect('SALES')]) {
    expect(error).toBeInstanceOf(TransientError);
    expect(error.message).toMatch(/^cannot connect to oracle:\/\/SALES: /);
    expect(error.message).not.toContain('tiger');
  }
  expect(await connect('OTHER')).toMatchObject({ name: 'RunError', message: expect.stringMatching(/NJS-517/) });
});

it("has thin mode in the functions' bundle, and loads it only on use", async () => {
  const [{ port, heard }, root] = [await silentListener(), tempFolder()];
  cpSync(new URL('../../../dist/functions', import.meta.url), root, { recursive: true });
  const script = `require('./index.cjs');
    console.log(Object.keys(require.cache).some((file) => file.includes('oracledb')));
    require('./oracledb.cjs')
      .getConnection({ user: 'a', password: 'b', connectString: '127.0.0.1:${port}/sales', connectTimeout: 1 })
      .catch(({ code }) => console.log(code));`;
  const env = { AWS_ENDPOINT_URL: 'http://127.0.0.1:1', AWS_EC2_METADATA_DISABLED: 'true', AWS_REGION: 'us-east-1' };
  const credentials = { AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' };
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', script], {
    cwd: root,
    env: { ...env, ...credentials },
  });
  expect(stdout).toBe('false\nNJS-510\n');
  expect(heard()).toContain('(SERVICE_NAME=sales)');
});
