import { lstatSync, readFileSync, readlinkSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { codeOf } from '../../errors.ts';
import { onDisk } from './file.ts';

/** A lock is held for one read and one write. One of this age is broken, whoever has it. */
const LOCK_MS = 30_000;
const POLL_MS = 20;

/** Adds lines to a file, one process at a time. A line that a kill or a full disk cut short is taken back. */
export async function appendLines(path: string, more: (before: Buffer) => Uint8Array): Promise<void> {
  const lock = join(dirname(path), `.${basename(path)}.millrace-lock`);
  while (!onDisk(path, () => take(lock, path))) await setTimeout(POLL_MS);
  onDisk(path, () => {
    try {
      const before = readFileSync(path, { flag: 'a+' });
      const bytes = more(before);
      try {
        writeFileSync(path, bytes, { flag: 'a', flush: true });
      } catch (error) {
        truncateSync(path, before.length);
        throw error;
      }
    } finally {
      rmSync(lock, { force: true });
    }
  });
}

/** The lock is a link whose text names its holder, as that is made in one step. */
function take(lock: string, path: string): boolean {
  try {
    symlinkSync(`${process.pid}@${hostname()}`, lock);
    return true;
  } catch (error) {
    // Where no link can be made, the file is added to without a lock.
    if (codeOf(error) !== 'EEXIST') return true;
  }
  if (isDead(lock)) {
    const content = readFileSync(path, { flag: 'a+' });
    const whole = content.lastIndexOf('\n') + 1;
    if (whole < content.length) truncateSync(path, whole);
    rmSync(lock, { force: true });
  }
  return false;
}

function isDead(lock: string): boolean {
  try {
    const holder = readlinkSync(lock);
    const [pid, host] = holder.split('@');
    const dead = lstatSync(lock).mtimeMs + LOCK_MS < Date.now() || (host === hostname() && !isRunning(Number(pid)));
    // A holder that has ended may have passed the lock on first.
    return dead && readlinkSync(lock) === holder;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    return false;
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}
