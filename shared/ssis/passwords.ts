/** How the name of something that holds a password ends, or a word in it. */
const SECRET = String.raw`(?:(?:passw(?:or)?d|passphrase|pwd|secret(?!ar))\w*|(?:token|(?<!by)pass|(?:api|access|account|private)_?key)\b)`;
const SETTING =
  /\b(data source|server|host|user id|uid|dsn|provider|initial catalog|database|account ?name|endpoint)\s*=/i;
/** A password in a connection string, which ends at a `;` or with the string that holds it. */
const IN_CONNECTION =
  /(?<=[;"']\s*|^)((?:[\w ]*:[\w ]*)?(?:password|pwd|accountkey|sharedaccesskey)\s*=\s*)(?:\{[^}]*\}|"(?!\s*[+&])[^";]+"|'(?!\s*\+|'*"\s*\+)[^';]+'|[^;"'\s][^;"'\r\n]*)/gi;
/** In any text. The first group of each is what comes before the password. */
const ANYWHERE = [
  // A string that SQL gives a login, a key or a procedure. In dynamic SQL its quotes are doubled.
  String.raw`((?:(?:\b(?:with|by|encrypted|login|set(?=\s+@))\s+|@\w*|\bold_|,\s*(?=secret\b))${SECRET}(?:\s+n?(?:var)?char\s*\(\w+\))?\s*=?|bypassphrase\s*\()\s*N?'{1,2})(?![\s"]*[+,;)])[^'](?:[^']|''(?=\w))*(?=')`,
  String.raw`(\bidentified\s+by\s+"?)[^\s";']+`,
  String.raw`(\bopenrowset\s*\([^;()]*'\s*;\s*N?'[^']*'\s*;\s*N?')[^']+`,
  // A string that is joined to the start of the setting.
  String.raw`((?:password|pwd)\s*=\s*'?"\s*[+&]\s*@?")[^"]+`,
  String.raw`(\b[a-z]\w+://[^\s:/@]+:)[^\s/@]+(?=@)`,
  String.raw`([?&](?:\w*${SECRET}|sig)=|\b(?:host|user|dbname)=\S+ password=)[^\s&;"']+`,
].map((pattern) => new RegExp(pattern, 'gi'));
const IN_COMMAND = /(\b(?:bcp|BCP|sqlcmd|SQLCMD|osql)\b.*?\s-P\s*"?)[^\s"']+/g;
const IN_CODE = [
  String.raw`(${SECRET}(?:"[\])](?:\.Value)?)?\s*(?:as string\s*)?[=:]\s*@?")(?![\s;]*[+&)])[^"\r\n]+(?=")`,
  String.raw`(Credentials?\s*\([^,()]+,\s*@?")[^"\r\n]+`,
].map((pattern) => new RegExp(pattern, 'gi'));

/** Text with `***` in place of each password that it can be seen to hold. */
export function withoutPasswords(text: string, isCode = false): string {
  const patterns = [
    ...ANYWHERE,
    IN_COMMAND,
    ...(SETTING.test(text) ? [IN_CONNECTION] : []),
    ...(isCode ? IN_CODE : []),
  ];
  return patterns.reduce((rest, pattern) => rest.replace(pattern, hide), text);
}

function hide(all: string, before: string): string {
  return all.slice(before.length).startsWith('${') ? all : `${before}***`;
}

export function isSecretName(name: string): boolean {
  return new RegExp(SECRET, 'i').test(name);
}

/** Whether SQL or an expression gives a password the value that is written as `use`. */
export function usesAsPassword(text: string, use: string): boolean {
  const before = new RegExp(String.raw`${SECRET}\s*=\s*(N?'?"\s*\+\s*)?$`, 'i');
  return text
    .split(use)
    .slice(0, -1)
    .some((each) => before.test(each.slice(-100)));
}

/** A part of a pipeline with each of its texts changed. */
export function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (typeof value !== 'object' || value === null) return value;
  const entries: [unknown, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
  return new Map(entries.map(([key, item]) => [key, mapTexts(item, change)]));
}
