import { basename, join } from 'node:path';
import { parsePipeline } from '../pipeline/file.ts';
import { findMistakes } from '../pipeline/resolve.ts';
import { pipelineText } from '../pipeline/write.ts';
import { convertPackage } from './control/package.ts';
import type { Element } from './element.ts';
import { type Finding, Findings, todoOf } from './findings.ts';
import type { ImportedPackage, Share } from './import.ts';
import type { Keys, PackageFile, Project } from './model.ts';
import { mapTexts, withoutPasswords } from './passwords.ts';

export interface Converted {
  readonly summary: ImportedPackage;
  /** The content of each file to write, by its path. */
  readonly files: ReadonlyMap<string, string>;
}

/** Makes the pipeline file of one package, and the scripts that go beside it. */
export async function convertFile(file: PackageFile, project: Project, out: string): Promise<Converted> {
  const root = file.root();
  const findings = new Findings();
  const stem = join(out, file.path.replace(/\.dtsx$/i, ''));
  const pipeline = `${stem}.yaml`;
  const keys = convertPackage(root, project, findings);
  const name = root.get('ObjectName') ?? basename(stem);
  let text = textOf(keys, findings, name, file);
  // What the importer has got wrong must show now, and not when the pipeline is first run.
  const mistakes = await findMistakes(parsePipeline(text, pipeline));
  for (const { option, reason } of mistakes) findings.hole(name, 'Mistake', `${option}: ${reason.split('\n')[0]}`);
  if (mistakes.length > 0) text = textOf(keys, findings, name, file);
  const scripts = new Map(
    [...findings.scripts].map(([path, code]) => [
      join(`${stem}.scripts`, safePath(path)),
      withoutPasswords(code, true),
    ]),
  );
  const flows = root.below('Executable').filter((each) => each.first('ObjectData/pipeline'));
  const share = (all: readonly Element[]): Share => ({
    total: all.length,
    converted: all.filter((each) => findings.converted.has(each)).length,
  });
  const hidden = (list: readonly Finding[]): Finding[] =>
    list.map((each) => ({ ...each, advice: withoutPasswords(each.advice) }));
  const summary: ImportedPackage = {
    package: file.path,
    pipeline,
    dataFlows: share(flows),
    components: share(flows.flatMap((flow) => flow.all('ObjectData/pipeline/components/component'))),
    holes: hidden(findings.holes),
    notes: hidden(findings.notes),
    needs: findings.needs.map((each) => ({ ...each, was: withoutPasswords(each.was) })),
    scripts: [...scripts.keys()],
  };
  return { summary, files: new Map([[pipeline, text], ...scripts]) };
}

function textOf(keys: Keys, findings: Findings, name: string, file: PackageFile): string {
  const texts = new Set<string>();
  const hidden = mapTexts(keys, (text) => {
    const safe = withoutPasswords(text);
    if (safe !== text) findings.hole(name, 'Password', 'it was left out of the pipeline. Look for *** there.');
    texts.add(text);
    return safe;
  }) as Map<string, unknown>;
  const todo = findings.holes.map(todoOf).filter((each) => !texts.has(each));
  const needs = findings.needs.map(({ placeholder, was }) => `  ${placeholder}: ${withoutPasswords(was)}`);
  return pipelineText(
    new Map([['todo', todo.length > 0 ? todo.map((each) => withoutPasswords(each)) : undefined], ...hidden]),
    [`Imported from ${basename(file.path)}.${needs.length > 0 ? ' It needs these values:' : ''}`, ...needs],
  );
}

/** A path from a package's names that stays in its folder, and that any file system takes. */
function safePath(path: string): string {
  return path
    .split(/[\\/]/)
    .map(
      (part) =>
        part
          .replace(/[^\p{L}\p{N} ._()-]/gu, '_')
          .replace(/^\.+|[ .]+$/g, '_')
          .slice(-100) || '_',
    )
    .join('/');
}
