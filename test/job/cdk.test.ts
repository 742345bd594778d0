import { describe, expect, it } from 'vitest';
import { construct, synth } from '../cdk/support.ts';
import { param } from './support.ts';

const SQL = { connection: `\${secret:db}`, sql: 'SELECT 1', sets: 'day' };
const FLOW = { name: 'f', source: 's3://landing/in/', target: 's3://lake/out/' };

describe('a deployed pipeline with tasks', () => {
  it('is granted what each flow and lookup touches, and is started only by what is delivered', () => {
    const steps = [{ lookup: { from: 's3://refs/codes.csv', on: 'id' } }, { sort: 'id' }];
    const tasks = [
      SQL,
      { ...FLOW, source: `s3://landing/in/${param('day')}/*.csv`, steps },
      { name: 'g', source: 's3://lake/out/', target: 's3://lake/more/' },
    ];
    const { allowed, all } = synth(JSON.stringify({ tasks }), {
      onDrop: true,
      newBuckets: ['landing', 'refs', 'lake'],
    });
    expect(allowed('LoadRole')).toEqual(
      expect.arrayContaining([
        's3:GetObject <PBucketslanding>/in/*',
        's3:GetObject <PBucketsrefs>/codes.csv',
        's3:PutObject <PBucketslake>/out/_millrace/staged/*',
        expect.stringMatching(/GetSecretValue .*db-/),
      ]),
    );
    for (const folder of ['out', 'more']) {
      const publishes = `s3:PutObject <PBucketslake>/${folder}/part-*`;
      expect(allowed('LoadRole')).not.toContain(publishes);
      expect(allowed('CommitRole')).toContain(publishes);
    }
    const notifying = all('S3::Bucket').filter((bucket) => bucket.NotificationConfiguration);
    expect(notifying.map(({ BucketName }) => BucketName)).toEqual(['landing']);
    expect(all('Lambda::Function', 'Load')).toMatchObject([{ EphemeralStorage: { Size: 10_240 } }]);
  });

  it.each([
    [{ ...SQL, connection: 'w.duckdb' }, 'tasks[1].connection: is a DuckDB file'],
    [
      { ...FLOW, steps: [{ lookup: { from: 'codes.csv', on: 'id' } }] },
      'tasks[1].steps[0].lookup.from: is a local path',
    ],
    [{ ...FLOW, branches: { b: { from: 'main', target: '-' } } }, 'tasks[1].branches.b.target: is standard output'],
    [{ ...FLOW, source: `s3://${param('day')}/in/` }, 'tasks[1].source: has a bucket or a server that a task sets'],
    [{ ...FLOW, target: `s3://${param('day')}/out/` }, 'tasks[1].target: has a bucket or a server that a task sets'],
    [{ ...FLOW, reload: true }, 'tasks[1].reload: would have each drop load every file again'],
    [SQL, 'tasks: reads no file that is delivered'],
  ])('refuses %j', (task, message) => {
    expect(() => construct(JSON.stringify({ tasks: [SQL, task] }), { onDrop: true })).toThrow(message);
  });
});
