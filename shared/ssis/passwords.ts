import { Remarked } from '../pipeline/write.ts';

const SETTING = /\b(data source|server|user id|uid|dsn|provider|initial catalog|database)\s*=/i;
/** A password in a connection string, which ends at a `;` or with the string that holds it. */
const IN_CONNECTION =
  /(?<=[;"']\s*|^)((?:[\w ]*:[\w ]*)?(?:password|pwd)\s*=\s*)(?:\{[^}]*\}|"[^";]+"|'[^';]+'|[^;"'\s][^;"'\r\n]*)/gi;
/** One that SQL sets for a login or a key, or that code assigns. */
const ASSIGNED = /((?:\b(?:with|by)\s+password|@\w*password)\s*=\s*N?)'(?:[^']|'')+'/gi;
const IN_CODE = /(\w*(?:password|passwd|pwd)\w*\s*(?:as string\s*)?=\s*@?)"[^"\r\n]+"/gi;
const IN_URL = /(\b[a-z]\w+:\/\/[^\s:/@]+:)[^\s/@]+(?=@)/gi;

/** Text with `***` in place of each password that it can be seen to hold. */
export function withoutPasswords(text: string, isCode = false): string {
  const hidden = (SETTING.test(text) ? text.replace(IN_CONNECTION, hide) : text)
    .replace(ASSIGNED, "$1'***'")
    .replace(IN_URL, hide);
  return isCode ? hidden.replace(IN_CODE, '$1"***"') : hidden;
}

function hide(all: string, before: string): string {
  return all.slice(before.length).startsWith('${') ? all : `${before}***`;
}

/** A part of a pipeline with each of its texts changed. */
export function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (value instanceof Remarked) return new Remarked(mapTexts(value.value, change), change(value.remark));
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (typeof value !== 'object' || value === null) return value;
  const entries: [unknown, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
  return new Map(entries.map(([key, item]) => [key, mapTexts(item, change)]));
}
