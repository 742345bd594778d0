import { codeOf, MillraceError, messageOf, RunError, TransientError } from '../../errors.ts';
import { Refused } from '../database.ts';

export const DUPLICATE_KEY = 1;
export const NAME_IN_USE = 955;
export const NO_SUCH_TABLE = 942;
export const INVALID_NAME = 904;
/** A missing right, in all the ways that Oracle reports one. What a login may not see does not exist for it. */
export const NOT_ALLOWED: readonly number[] = [NO_SUCH_TABLE, INVALID_NAME, 1031, 41900];

/** Keys, NULLs, checks, row security, partitions and ranges, then text that is no number, interval, XML or JSON. */
const REFUSED = new Set([
  1, 2091, 2291, 2292, 1400, 1407, 1402, 2290, 28115, 14400, 14401, 14402, 14300, 1426, 1438, 12899, 1722, 1410, 1867,
  1873, 19032, 19202, 31011, 40441, 40587, 64451,
]);
/** Deadlocks and busy objects, a server that is stopping, starting or full, and lost connections. */
const TRANSIENT = new Set([
  60, 54, 4020, 4021, 8177, 30006, 18, 20, 1033, 1034, 1089, 1090, 1109, 12514, 12516, 12519, 12520, 12528, 12170,
  12541, 28, 3113, 3114, 3135,
]);
const LOST = /^NJS-(003|500|501|503|510|511|518|521)$/;

const THICK = 'thin mode cannot do this; install Oracle Instant Client and add thick=true to the connection string';
const REMEDIES: Readonly<Record<string, string>> = {
  'NJS-100': THICK,
  'NJS-116': `have the password set anew, or else ${THICK}`,
  'NJS-138': THICK,
  'NJS-192': THICK,
  'NJS-533': THICK,
  'ORA-12660': THICK,
  'NJS-045': "thick mode needs the oracledb package's own binary, which the Lambda bundle leaves out",
  'NJS-118': 'give thick=true in every Oracle connection string of the pipeline',
  'DPI-1047': 'install Oracle Instant Client; name its folder in libDir, or on Linux in LD_LIBRARY_PATH',
  'NJS-505': 'walletLocation must be the folder of ewallet.pem, and walletPassword its password',
  'NJS-506': "if the certificate is from a private authority, put that authority's in ewallet.pem in walletLocation",
  'NJS-516': 'name the folder of tnsnames.ora in configDir, or write host:port/service',
  'NJS-520': 'name the folder of tnsnames.ora in configDir',
  'ORA-01555': 'the rows as they were when the read began are gone; have a DBA raise UNDO_RETENTION',
};

/** The number of the ORA error behind a translated one. */
export function numberOf(error: unknown): number | undefined {
  const { errorNum, cause } = error as { errorNum?: number; cause?: unknown };
  return errorNum || (cause ? numberOf(cause) : undefined);
}

/** For `catch`: gives undefined for these errors, and throws any other. */
export function unless(numbers: readonly number[]): (error: unknown) => undefined {
  return (error) => {
    if (!numbers.includes(numberOf(error) ?? 0)) throw error;
    return undefined;
  };
}

export function translate(error: unknown, where: string, Failure = RunError): Error {
  if (error instanceof MillraceError) return error;
  const [code = '', number = 0] = [codeOf(error), numberOf(error)];
  const text = messageOf(error)
    .split('\n')
    .filter((line) => line !== '' && !/^(Help: |ORA-06512)/.test(line))
    .join('; ');
  // The numbers from 20000 are those that a trigger raises.
  if (REFUSED.has(number) || (number >= 20_000 && number <= 20_999)) {
    return new Refused(text, {
      column: /"[^"]+"\."[^"]+"\."([^"]+)"/.exec(text)?.[1],
      constraint: /constraint \([^.]+\.([^)]+)\)/.exec(text)?.[1],
      cause: error,
    });
  }
  const message = `${where}: ${text}${REMEDIES[code] ? `; ${REMEDIES[code]}` : ''}`;
  if (!TRANSIENT.has(number) && !LOST.test(code)) return new Failure(message, { cause: error });
  // The driver keeps the system's code to itself. With it, a misnamed server is given up on sooner.
  const unreached = /^(NJS-5(03|18)|ORA-125(14|41))$/.test(code);
  return new TransientError(message, { cause: unreached ? { code: 'ECONNREFUSED', cause: error } : error });
}
