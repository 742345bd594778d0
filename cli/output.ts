import { ConfigError, MillraceError, messageOf } from '../shared/errors.ts';
import { PipelineError } from '../shared/pipeline/mistake.ts';
import type { Failure } from '../shared/summary/summary.ts';
import { count, printable, redact } from '../shared/text.ts';

type Kind = 'notice' | 'alert' | 'error';

const FAILURES_SHOWN = 20;

/** The counters of a run that failed as a whole, and so left nothing behind. */
const NOTHING = {
  rows: { read: 0, written: 0, rejected: 0, filtered: 0 },
  files: { loaded: 0, skipped: 0, failed: 0 },
  buffers: 0,
  commits: 0,
  items: 0,
};

/** All that the CLI prints goes through here, which decides the stream and keeps passwords and controls out. */
export class Output {
  json: boolean;
  /** Whether standard output carries rows, so that the result goes to standard error. */
  rowsOnStdout: boolean;

  constructor(json: boolean, rowsOnStdout: boolean) {
    this.json = json;
    this.rowsOnStdout = rowsOnStdout;
  }

  /** Prints the result of a command: the object with `--json`, and otherwise the text, which must be printable. */
  result(object: object, text: () => string): void {
    const stream = this.rowsOnStdout ? process.stderr : process.stdout;
    write(stream, this.json ? printable(JSON.stringify(object)) : text());
  }

  remarks({ notices, failures }: { notices: readonly string[]; failures: readonly Failure[] }): void {
    for (const notice of notices) this.#say('notice', notice);
    for (const { message } of failures.slice(0, FAILURES_SHOWN)) this.#say('error', message);
    const more = failures.length - FAILURES_SHOWN;
    if (more > 0) this.#say('error', `and ${count(more)} more. --json lists them all.`);
  }

  /** Reports what was thrown, with what else is `known` of the run, and returns the exit status. */
  failure(error: unknown, known: object = {}): number {
    const mistakes = error instanceof PipelineError ? error.mistakes : undefined;
    const message = redact(error instanceof MillraceError ? error.message : `unexpected: ${messageOf(error)}`);
    this.say('error', message);
    if (this.json) this.result({ ...NOTHING, seconds: process.uptime(), ...known, error: message, mistakes }, String);
    return error instanceof ConfigError ? 2 : 1;
  }

  /** Prints a message that may have several lines. */
  say(kind: Kind, message: string): void {
    for (const line of message.split('\n')) this.#say(kind, line);
  }

  #say(kind: Kind, message: string): void {
    // Standard error then holds the one JSON object, which has the same content.
    if (this.json && this.rowsOnStdout) return;
    write(process.stderr, `${kind}: ${printable(redact(message))}`);
  }
}

/** Writes a line. A reader that has gone away is no reason to change the exit status or print a stack. */
export function write(stream: NodeJS.WriteStream, text: string): void {
  if (stream.listenerCount('error') === 0) stream.on('error', () => {});
  stream.write(`${text}\n`);
}

/** Shortens each argument that a message repeats to the part before any value, since a value may be a password. */
export function redactArguments(message: string, args: readonly string[]): string {
  const head = (arg: string): string => /^(-[^-]|[^=:@]*[=:@]?)/.exec(arg)?.[0] ?? '';
  const risky = args.filter((arg) => head(arg) !== arg).sort((a, b) => b.length - a.length);
  return risky.reduce((text, arg) => text.replaceAll(arg, () => `${head(arg)}…`), message);
}
