import * as z from 'zod';
import { nearest, suggest } from '../suggest.ts';
import { type Finding, isPlain, type Path } from './mistake.ts';
import type { Draft } from './resolve.ts';
import { pipelineSchema } from './schema.ts';

/** Deeper than any pipeline goes. It stops a YAML alias that holds itself. */
const DEEPEST = 16;

const KIND_NAMES: Readonly<Record<string, string>> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

/** What other tools call our options. */
const SYNONYMS: ReadonlyMap<string, string> = new Map([
  ['delimiter', 'separator'],
  ['charset', 'encoding'],
  ['destination', 'target'],
  ['threads', 'workers'],
  ['url', 'connection'],
]);

/** Adds to a draft what the schema finds wrong with its keys and shapes. */
export function validate(draft: Draft): Draft {
  const { error } = pipelineSchema.safeParse(withoutMaps(draft.input, 0), { jitless: true, reportInput: true });
  return { ...draft, findings: error?.issues.flatMap((issue) => explain(issue, [])) ?? [] };
}

function withoutMaps(value: unknown, depth: number): unknown {
  if (typeof value !== 'object' || value === null || depth === DEEPEST) return value;
  if (Array.isArray(value)) return value.map((item) => withoutMaps(item, depth + 1));
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutMaps(item, depth + 1)]));
}

function explain(issue: z.core.$ZodIssue, parent: Path): Finding[] {
  const path = [...parent, ...issue.path.map((key) => (typeof key === 'number' ? key : String(key)))];
  // The resolver says what is missing, and knows when another key stands in for it.
  if (issue.input === undefined) return [];
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.keys.map((key) => unknownKey(path, key, issue.input?.[key]));
    case 'invalid_union': {
      // The branch that was meant is the one that took the value's shape.
      const meant = issue.errors.find((issues) => !issues.some(isMismatch));
      if (meant) return meant.flatMap((each) => explain(each, path));
      return [{ path, reason: expectation(issue.errors.flat()) }];
    }
    default:
      return [{ path, reason: expectation([issue]) }];
  }
}

function isMismatch({ code, path }: z.core.$ZodIssue): boolean {
  return path.length === 0 && (code === 'invalid_type' || code === 'invalid_format');
}

function expectation(issues: readonly z.core.$ZodIssue[]): string {
  const kinds = issues.flatMap((issue) => (issue.code === 'invalid_type' ? (KIND_NAMES[issue.expected] ?? []) : []));
  // Text that is no placeholder, and in which the resolver found nothing wrong: a number or boolean in quotes.
  if (issues.some(({ code }) => code === 'invalid_format')) return 'must be written without quotes.';
  return kinds.length > 0 ? `must be ${kinds.join(' or ')}.` : 'is not a value that this option takes.';
}

function unknownKey(parent: Path, key: string, value: unknown): Finding {
  const keys = keysAt(pipelineSchema, parent);
  const word = SYNONYMS.get(key) ?? key;
  const homes = [[], ['source'], ['buffer'], ['target']].filter((each) => keysAt(pipelineSchema, each).includes(key));
  const home = homes.map(([section]) => (section ? `under ${section}` : 'at the top level')).join(' or ');
  const hint = home ? `It belongs ${home}.` : suggest(word, keys);
  // Inside { } a comma cuts a URL in two, and the rest of its password becomes a key with no value.
  const harmless = isPlain(key) && (value !== null || home !== '' || nearest(word, keys) !== undefined);
  return harmless
    ? { path: [...parent, key], reason: `is not a known key. ${hint}` }
    : { path: [...parent, key], hidden: true, reason: 'has a key that is not known. Put text with , or : in quotes.' };
}

function keysAt(schema: z.core.$ZodType | undefined, path: Path): string[] {
  if (schema instanceof z.ZodOptional) return keysAt(schema.unwrap(), path);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((each) => keysAt(each, path));
  const [step, ...rest] = path;
  if (schema instanceof z.ZodArray) return typeof step === 'number' ? keysAt(schema.element, rest) : [];
  if (schema instanceof z.ZodRecord) return step === undefined ? [] : keysAt(schema.valueType, rest);
  if (!(schema instanceof z.ZodObject)) return [];
  return step === undefined ? Object.keys(schema.shape) : keysAt(schema.shape[step], rest);
}
