import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ConfigError, messageOf, RunError } from '../errors.ts';
import { type Converted, convertFile } from './convert.ts';
import type { Finding, Need } from './findings.ts';
import { openProjects } from './project.ts';

export interface Share {
  readonly total: number;
  readonly converted: number;
}

/** What became of one package. */
export interface ImportedPackage {
  /** Its path from the folder or archive that was named. */
  readonly package: string;
  readonly pipeline: string;
  readonly dataFlows: Share;
  readonly components: Share;
  /** What keeps the pipeline from running. */
  readonly holes: readonly Finding[];
  /** What was left out or differs, though the same rows load. */
  readonly notes: readonly Finding[];
  readonly needs: readonly Need[];
  /** The scripts that were saved for porting. */
  readonly scripts: readonly string[];
}

/** What an import did. `--json` prints it as it is. */
export interface ImportSummary {
  /** A package counts as converted if it has no hole. */
  readonly packages: Share;
  readonly dataFlows: Share;
  readonly components: Share;
  /** The kinds of holes, with how many packages each blocks, and how many it alone blocks. */
  readonly blockers: readonly { readonly kind: string; readonly packages: number; readonly alone: number }[];
  readonly byPackage: readonly ImportedPackage[];
  /** The files that could not be read. */
  readonly failures: readonly { readonly file: string; readonly message: string }[];
}

/** Writes a pipeline for each package at a path into a folder. Unless `force` is set, it overwrites nothing. */
export async function importPackages(path: string, out: string, force = false): Promise<ImportSummary> {
  const { projects, unread } = await openProjects(path);
  const failed = [...unread];
  const converted: Converted[] = [];
  for (const { project, wanted } of projects) {
    for (const file of wanted) {
      try {
        converted.push(await convertFile(file, project, out));
      } catch (error) {
        // A fault of the importer in one package must not cost the estimate for the others.
        const reason = `${error instanceof RunError ? '' : 'unexpected: '}${messageOf(error)}`;
        failed.push({ path: file.path, reason });
      }
    }
  }
  save(new Map(converted.flatMap(({ files }) => [...files])), force);
  const byPackage = converted.map(({ summary }) => summary);
  const sum = (of: 'dataFlows' | 'components'): Share => ({
    total: byPackage.reduce((all, each) => all + each[of].total, 0),
    converted: byPackage.reduce((all, each) => all + each[of].converted, 0),
  });
  return {
    packages: {
      total: projects.reduce((all, { wanted }) => all + wanted.length, 0),
      converted: byPackage.filter(({ holes }) => holes.length === 0).length,
    },
    dataFlows: sum('dataFlows'),
    components: sum('components'),
    blockers: blockersOf(byPackage),
    byPackage,
    failures: failed.map(({ path: file, reason }) => ({ file, message: `${file}: ${reason}` })),
  };
}

function blockersOf(packages: readonly ImportedPackage[]): ImportSummary['blockers'] {
  const kinds = packages.map(({ holes }) => new Set(holes.map(({ kind }) => kind)));
  return [...new Set(kinds.flatMap((each) => [...each]))]
    .map((kind) => {
      const blocked = kinds.filter((each) => each.has(kind));
      return { kind, packages: blocked.length, alone: blocked.filter(({ size }) => size === 1).length };
    })
    .sort((a, b) => b.packages - a.packages || b.alone - a.alone);
}

function save(files: ReadonlyMap<string, string>, force: boolean): void {
  try {
    const edited = [...files].find(([path, text]) => !force && existsSync(path) && readFileSync(path, 'utf8') !== text);
    if (edited)
      throw new ConfigError(
        `${edited[0]} exists, with other content. Name another folder, or overwrite it with --force.`,
      );
    for (const [path, text] of files) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    }
  } catch (error) {
    throw error instanceof ConfigError ? error : new RunError(`The pipelines cannot be written (${messageOf(error)}).`);
  }
}
