import { unescape as percentDecoded } from 'node:querystring';
import { buffer } from 'node:stream/consumers';
import yauzl from 'yauzl';
import { messageOf, RunError } from '../errors.ts';
import type { Files } from './project.ts';

const MOST_BYTES = 1 << 30;

/** The packages, connection managers and parameters of a built project, which is a zip archive. */
export async function readIspac(path: string): Promise<Files> {
  const files: Files = new Map();
  let bytes = 0;
  try {
    const zip = await yauzl.openPromise(path);
    for await (const entry of zip.eachEntry()) {
      // A project has no folders, and no name may lead out of the folder that is written to.
      const name = percentDecoded(entry.fileName).replace(/[\\/:]/g, '_');
      if (!/\.(dtsx|conmgr|params)$/i.test(name)) continue;
      bytes += entry.uncompressedSize;
      if (bytes > MOST_BYTES) throw new Error('it unpacks to more than 1 GB');
      const content = await buffer(await zip.openReadStreamPromise(entry));
      files.set(name, () => content);
    }
  } catch (error) {
    throw new RunError(`${path} is not a whole .ispac (${messageOf(error)}).`);
  }
  return files;
}
