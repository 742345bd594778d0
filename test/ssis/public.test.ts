import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { check, importPackages } from '../../shared/index.ts';
import { tempFolder } from '../support/files.ts';

const PACKAGES = join(
  process.env.MILLRACE_SHARED || fileURLToPath(new URL('../../../shared', import.meta.url)),
  'public/ssis',
);

test.skipIf(!existsSync(PACKAGES))(
  'the public packages become valid pipelines, with nine in ten components converted',
  async () => {
    const { failures, components, blockers, byPackage } = await importPackages(PACKAGES, tempFolder());
    expect(failures).toEqual([]);
    expect(blockers.map(({ kind }) => kind)).not.toContain('Mistake');
    expect(components.converted / components.total).toBeGreaterThanOrEqual(0.9);
    for (const { pipeline } of byPackage) expect(await check(pipeline)).toEqual([]);
  },
);
