import { join } from 'node:path';
import { expect, test } from 'vitest';
import { load } from '../../shared/index.ts';
import { write } from '../formats/written.ts';
import { csv, range, useS3 } from './support.ts';

const s3 = useS3();

test.each(['o.csv.gz', 'o.xlsx', 'o.parquet'])('%s is in S3 what it is on disk', async (path) => {
  const { folder, bytes } = await write(csv(range(0, 100)), { path });
  const bucket = await s3.bucket({ [`local/${path}`]: bytes() });
  await load(join(folder, 'in.csv'), `${bucket.url}/${path}`);
  expect(await bucket.text(path)).toBe(await bucket.text(`local/${path}`));
  expect(await bucket.keys('_millrace')).toEqual([]);
});
