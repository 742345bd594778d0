import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { csv, describeEach, openSubject } from './subject.ts';

const now = () => Date.now() / 1000;

describeEach(['folder'], 'a file that may be half written', (kind) => {
  it('is watched until its last row is whole', async () => {
    const s = await openSubject(kind);
    const path = s.write('a.csv', 'id,v\n2,20', now());
    setTimeout(() => appendFileSync(path, '00\n3,c\n'), 500);
    await s.load();
    expect(await s.rows()).toEqual(['2|2000', '3|c']);
  });

  it('loads if it only lacks a final line break', async () => {
    const s = await openSubject(kind);
    s.write('a.csv', 'id,v\n2,20', now());
    await s.load();
    expect(await s.rows()).toEqual(['2|20']);
  });

  it('fails alone if it does not settle, and waits with settle', async () => {
    const s = await openSubject(kind);
    const path = s.write('a.csv', 'id,v\n2,2', now());
    s.write('b.csv', csv('id,v', '1,a'));
    const sender = setInterval(() => appendFileSync(path, '0'), 100);
    onTestFinished(() => clearInterval(sender));
    expect((await s.load()).failures).toMatchObject([{ reason: expect.stringMatching(/--settle.*--marker/) }]);
    const source = { settle: '1m' };
    expect(await s.load({ source })).toMatchObject({ failures: [], files: { loaded: 0 } });
    await expect(s.load({ source, target: { mode: 'replace' } })).rejects.toThrow(/not complete/);
    expect(await s.rows()).toEqual(['1|a']);
    clearInterval(sender);
    expect((await s.load({ source: { settle: '200ms' } })).files.loaded).toBe(1);
  }, 30_000);

  it.each([
    ['*.done', 'a.csv.done'],
    ['*.done', 'a.done'],
    ['_SUCCESS', '_SUCCESS'],
  ])('waits for the marker %s: %s', async (marker, name) => {
    const s = await openSubject(kind);
    const source = { path: join(s.input, '*'), marker };
    s.write('a.csv', csv('id,v', '1,a'));
    expect((await s.load({ source })).notices.join()).toContain('left for a later run');
    s.write(name, 'ok');
    expect((await s.load({ source })).files).toEqual({ loaded: 1, skipped: 0, failed: 0 });
    expect(await s.rows()).toEqual(['1|a']);
  });
});
