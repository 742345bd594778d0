import { resolve } from 'node:path';
import { parsePipeline } from '../../shared/pipeline/file.ts';
import { PipelineError } from '../../shared/pipeline/mistake.ts';
import type { Pipeline } from '../../shared/pipeline/model.ts';
import { findMistakes, type ResolveOptions, resolvePipeline } from '../../shared/pipeline/resolve.ts';

export const BASE = resolve('jobs');
export const SEEDED = { seed: 20240301, numRuns: 300 };
const FILE = 'jobs/p.yaml';

/** `${kind:name}`, spelled so that it is not taken for a template. */
export const hole = (kind: string, name: string): string => `\${${kind}:${name}}`;

export async function pipelineOf(yaml: string, options: ResolveOptions = {}): Promise<Pipeline> {
  return resolvePipeline(parsePipeline(yaml, FILE), { env: {}, ...options });
}

/** The source, steps and load of the main branch. */
export async function mainOf(yaml: string, options: ResolveOptions = {}) {
  return (await pipelineOf(yaml, options)).branches[0];
}

/** What `run` would say, one message a line. */
export function refusal(yaml: string, options: ResolveOptions = {}): Promise<string> {
  return pipelineOf(yaml, options).then(() => '', messageOf);
}

/** What `check` would say, one message a line. */
export async function checked(yaml: string): Promise<string> {
  try {
    return (await findMistakes(parsePipeline(yaml, FILE))).map(({ message }) => message).join('\n');
  } catch (error) {
    return messageOf(error);
  }
}

function messageOf(error: unknown): string {
  if (error instanceof PipelineError) return error.message;
  throw error;
}
