import { unescape as percentDecoded } from 'node:querystring';
import type { UrlForms } from '../connector.ts';

export const url: UrlForms = {
  shown: 'postgres://',
  matches: (text) => /^\s*postgres(ql)?:/i.test(text),
  mistakeIn: (connection) =>
    isSound(connection)
      ? undefined
      : 'is not a valid URL. Write postgres://USER@HOST:PORT/DATABASE, and percent-encode any / ? # or @ in a password.',
  endpointOf(connection) {
    const { hostname, port, pathname, username, password, searchParams } = new URL(withHost(connection));
    const options = [...searchParams];
    return {
      host: searchParams.get('host') ?? hostname,
      port: Number(searchParams.get('port') || port || 5432),
      name: percentDecoded(pathname.slice(1) || username),
      passwords: [password, ...options.flatMap(([key, value]) => (/(password|passwd|pwd)$/i.test(key) ? value : []))],
      certificates: Object.fromEntries(options.filter(([key]) => /^ssl(rootcert|cert|key)$/.test(key))),
    };
  },
};

export function display(connection: string): string {
  const [, host = '', name = ''] = /^[^/]*\/\/(?:[^?]*@)?([^/?]*)(\/[^?]*)?/.exec(connection) ?? [];
  return `postgres://${host}${name}`;
}

/**
 * Whether the driver will read a URL as it was meant. An unescaped `/`, `?` or `#` in a password can leave a URL that
 * parses, with part of the password as its database, which the server's refusal would then repeat.
 */
function isSound(text: string): boolean {
  if (!/^postgres(ql)?:\/\//i.test(text) || text.includes('#') || !URL.canParse(withHost(text))) return false;
  const { pathname, searchParams } = new URL(withHost(text));
  return ![pathname, ...searchParams.keys()].some((part) => part.includes('@'));
}

/** The driver takes a user with no host, for sockets; `URL` does not. */
function withHost(text: string): string {
  return text.replace('@/', '@localhost/');
}
