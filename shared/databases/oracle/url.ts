import type { UrlForms } from '../connector.ts';

/** What a connection string says. The names in `attributes` are those of oracledb's `getConnection`. */
export interface Address {
  readonly attributes: {
    readonly connectString: string;
    readonly user?: string;
    readonly password?: string;
    readonly configDir?: string;
    readonly walletLocation?: string;
    readonly walletPassword?: string;
    readonly sslServerCertDN?: string;
  };
  readonly thick: boolean;
  readonly libDir?: string;
}

const PASSED_ON = ['configDir', 'walletLocation', 'walletPassword', 'sslServerCertDN'];
const OPTIONS = ['protocol', ...PASSED_ON, 'thick', 'libDir'];
const FORMS =
  'write oracle://user:password@host:1521/service, oracle://user:password@ALIAS or oracle://user:password@(DESCRIPTION=…), with any @ / ? & % in a name or password as %40 %2F %3F %26 %25';
const URL_PARTS = /^oracle:\/\/(?:([^:@/?]*)(?::([^?]*))?@)?([^?@]+)(?:\?(.*))?$/is;
const HOST_AND_SERVICE = /^(?:[\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?\/[\w.$#-]+$/i;
const ALIAS = /^[\w.$#-]+$/;
const DESCRIPTOR = /^\(\s*DESCRIPTION(?:_LIST)?\s*=.*\)$/is;

export const url: UrlForms = {
  shown: 'oracle://',
  matches: (text) => /^\s*oracle:/i.test(text),
  mistakeIn,
  endpointOf(connection) {
    const [, host, port = 1521, name = ''] = /\/\/([^/]*?)(?::(\d+))?(?:\/(.*))?$/s.exec(display(connection)) ?? [];
    return { host, port: Number(port), name: name.toLowerCase() };
  },
};

export function mistakeIn(connection: string): string | undefined {
  const address = parseAddress(connection);
  return typeof address === 'string' ? address : undefined;
}

/** Returns the mistake, if there is one. */
export function parseAddress(connection: string): Address | string {
  const parts = split(connection);
  if (!parts) return `is not an Oracle connection string; ${FORMS}`;
  const { user, password, place, options } = parts;
  // An unknown name may be the tail of a password, so it is not shown.
  if ([...options.keys()].some((name) => !OPTIONS.includes(name)))
    return `has an unknown option; the options are ${OPTIONS.join(', ')}`;
  const [thick = 'false', protocol, libDir] = ['thick', 'protocol', 'libDir'].map((name) => options.get(name));
  if (thick !== 'true' && thick !== 'false') return 'needs true or false for the option thick';
  if (protocol !== undefined && protocol !== 'tcp' && protocol !== 'tcps')
    return 'needs tcp or tcps for the option protocol';
  if (protocol !== undefined && !HOST_AND_SERVICE.test(place))
    return 'has the option protocol, but an alias or a descriptor names its own protocol; leave the option out';
  if (libDir !== undefined && thick === 'false') return 'has the option libDir, which needs thick=true';
  const thinOnly = PASSED_ON.slice(1).find((name) => options.has(name));
  if (thick === 'true' && thinOnly)
    return `has the option ${thinOnly}, which thick mode does not read; set it in sqlnet.ora or tnsnames.ora, in the folder configDir`;
  if (thick === 'false' && !(user && password))
    return 'needs a user and a password; signing in without them needs thick=true';
  const walletLocation = options.get('walletLocation');
  // A wallet is for TLS, and must not end in a connection without it.
  const secure = protocol === 'tcps' || (!protocol && thinOnly !== undefined && HOST_AND_SERVICE.test(place));
  return {
    attributes: {
      connectString: secure ? `tcps://${place}` : place,
      ...(user ? { user, password } : {}),
      // The wallet of an Autonomous Database has its tnsnames.ora beside it.
      ...(walletLocation && ALIAS.test(place) ? { configDir: walletLocation } : {}),
      ...Object.fromEntries([...options].filter(([name]) => PASSED_ON.includes(name))),
    },
    thick: thick === 'true',
    libDir,
  };
}

export function display(connection: string): string {
  // In a string with a mistake, part of the password may be where the host should be.
  const place = mistakeIn(connection) ? '' : (split(connection)?.place ?? '');
  if (!DESCRIPTOR.test(place)) return `oracle://${place}`;
  const [host, port, service] = ['HOST', 'PORT', '(?:SERVICE_NAME|SID)'].map(
    (name) => new RegExp(`\\(\\s*${name}\\s*=\\s*([^\\s()]+)`, 'i').exec(place)?.[1],
  );
  return `oracle://${host ?? ''}${port ? `:${port}` : ''}/${service ?? ''}`;
}

function split(
  connection: string,
): { user: string; password: string; place: string; options: Map<string, string> } | undefined {
  const match = URL_PARTS.exec(connection);
  if (!match) return undefined;
  try {
    const [user, password, place] = match.slice(1, 4).map((part = '') => decodeURIComponent(part));
    // Unlike in a form, a plus sign stays one: passwords have them.
    const options = new Map(new URLSearchParams(match[4]?.replaceAll('+', '%2B')));
    return [HOST_AND_SERVICE, ALIAS, DESCRIPTOR].some((form) => form.test(place))
      ? { user, password, place, options }
      : undefined;
  } catch {
    return undefined;
  }
}
