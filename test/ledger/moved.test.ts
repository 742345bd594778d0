import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it, vi } from 'vitest';
import { run } from '../../shared/index.ts';
import { localStorage } from '../../shared/storage/local/source.ts';
import { tempFolder } from '../support/files.ts';
import { ALL, csv, describeEach, openSubject, range } from './subject.ts';

const [A, B] = [csv('id,v', '1,a'), csv('id,v', '2,b')];
const SKIPPED = { loaded: 0, skipped: 1, failed: 0 };

describeEach(ALL, 'a loaded file under another path', (kind) => {
  async function loaded() {
    const s = await openSubject(kind);
    const file = s.write('a.csv', A);
    await s.load();
    return { s, file, path: join(tempFolder(), 'other') };
  }

  it('is skipped in a renamed folder, and known there from then on', async () => {
    const { s, path } = await loaded();
    renameSync(s.input, path);
    mkdirSync(s.input);
    expect((await s.load({ source: { path } })).files).toEqual(SKIPPED);
    writeFileSync(join(path, 'a.csv'), B);
    expect((await s.load({ source: { path } })).failures[0].reason).toContain('changedFiles');
    expect(await s.rows()).toEqual(['1|a']);
    expect((await s.history()).flatMap(({ files }) => files)).toHaveLength(1);
  });

  it('is skipped once it is gzipped, unless it has other rows', async () => {
    const { s, file } = await loaded();
    writeFileSync(`${file}.gz`, gzipSync(readFileSync(file)));
    rmSync(file);
    expect([(await s.load()).files, (await s.load()).files]).toEqual([SKIPPED, SKIPPED]);
    const other = s.write('b.csv', A);
    await s.load();
    writeFileSync(`${other}.gz`, gzipSync(B));
    await s.load();
    expect(await s.rows()).toEqual(['1|a', '1|a', '2|b']);
  });

  it('is skipped in a new release folder', async () => {
    const [s, releases] = [await openSubject(kind), tempFolder()];
    for (const release of ['1', '2']) {
      mkdirSync(join(releases, release, 'in'), { recursive: true });
      writeFileSync(join(releases, release, 'in', 'a.csv'), A);
      const pipeline = join(releases, release, 'load.yaml');
      writeFileSync(pipeline, JSON.stringify(s.pipelineOf({ source: { path: 'in/' } })));
      expect((await run(pipeline)).failures).toEqual([]);
    }
    expect(await s.rows()).toEqual(['1|a']);
  });

  it.each([
    ['load', ['1|a', '1|a']],
    ['skip', ['1|a']],
  ])('fails where it may be a new delivery, until duplicateFiles is %s', async (duplicateFiles, rows) => {
    const { s, path, file } = await loaded();
    cpSync(s.input, path, { recursive: true, preserveTimestamps: duplicateFiles === 'skip' });
    if (duplicateFiles === 'load') rmSync(file);
    expect((await s.load({ source: { path } })).failures[0].reason).toContain('--duplicate-files');
    expect((await s.load({ source: { path }, target: { duplicateFiles } })).failures).toEqual([]);
    expect((await s.load({ source: { path } })).files).toEqual(SKIPPED);
    expect(await s.rows()).toEqual(rows);
  });

  it('is loaded under another name, and read no more often than any new file', async () => {
    const { s } = await loaded();
    const files = range(2100).map((id) => s.write(`${id}.csv`, A));
    const read = vi.spyOn(localStorage, 'read');
    expect((await s.load()).files.loaded).toBe(2100);
    expect(read.mock.calls.filter(([{ path }]) => path === files.at(-1))).toHaveLength(1);
    read.mockRestore();
  });
});
