import { describe, expect, it } from 'vitest';
import { renameParameters } from '../../../shared/databases/lexer.ts';
import { syntax } from '../../../shared/databases/mssql/syntax.ts';
import { display, mistakeIn, parseAddress } from '../../../shared/databases/mssql/url.ts';

describe('connection strings', () => {
  it.each([
    ['mssql://u:p@db.example.com/sales', { host: 'db.example.com', port: undefined, database: 'sales' }],
    ['mssql://u:p@[::1]:1444/my%20db', { host: '::1', port: 1444, database: 'my db' }],
    ['mssql://u:p@box\\SQLEXPRESS/sales', { host: 'box', instance: 'SQLEXPRESS', port: undefined }],
    ['mssql://u:p@box%5CONE:1500', { host: 'box', instance: 'ONE', port: 1500 }],
    ['mssql://u:p@box', { encrypt: true, trustServerCertificate: false }],
    ['mssql://u:p@box?encrypt=false&trustServerCertificate=true', { encrypt: false, trustServerCertificate: true }],
    ['Server=tcp:box,1500;Initial Catalog=sales;UID=u;PWD=p;Encrypt=Strict', { port: 1500, encrypt: 'strict' }],
    ['Data Source=.\\ONE;User ID=u;Password=p;Provider=SQLNCLI11.1;Auto Translate=False', { host: 'localhost' }],
    ['Server=box;User ID=u;Password=p;Packet Size=32767;Encrypt=Optional', { packetSize: 16_383, encrypt: false }],
  ])('reads %s', (connection, address) => {
    expect(parseAddress(connection)).toMatchObject(address);
  });

  const entra = 'Server=box;Authentication=Active Directory';
  it.each([
    ['mssql://u:p%2F@ss#:1@box', 'default', { userName: 'u', password: 'p/@ss#:1' }],
    ['Server=box;User Id=u;Password="a;b"', 'default', { password: 'a;b' }],
    ['mssql://u:p@box?domain=CORP', 'ntlm', { domain: 'CORP', userName: 'u' }],
    ['Server=box;User Id=CORP\\u;Password=p;Integrated Security=SSPI', 'ntlm', { domain: 'CORP', userName: 'u' }],
    [`${entra} Password;User Id=u@x;Password=p;Client Id=c`, 'azure-active-directory-password', { userName: 'u@x' }],
    [`${entra} Integrated;Token=t`, 'azure-active-directory-access-token', { token: 't' }],
    [
      `${entra} Service Principal;User Id=c;Password=s;Tenant Id=t`,
      'azure-active-directory-service-principal-secret',
      { clientId: 'c', clientSecret: 's' },
    ],
    [
      `${entra} Integrated;Client Id=c;Client Secret=s;Tenant Id=t`,
      'azure-active-directory-service-principal-secret',
      { tenantId: 't' },
    ],
    [`${entra} Managed Identity;User Id=c`, 'azure-active-directory-msi-vm', { clientId: 'c' }],
    ['mssql://box?authentication=ActiveDirectoryDefault', 'azure-active-directory-default', {}],
  ])('signs in as %s says', (connection, type, options) => {
    expect(parseAddress(connection).authentication).toMatchObject({ type, options });
  });

  it.each([
    ['mssql://u:hunter2@box?encrpyt=false', '"encrpyt" is unknown'],
    ['mssql://u:hunter2@box?encrypt=flase', 'encrypt must be true or false'],
    ['mssql://u:hunter2/x@box/db', '%2F'],
    ['mssql://u:12?hunter2=@box/db', '%3F'],
    ['mssql://u:hunter2%@box/db', '%25'],
    ['mssql://u:hunter2@box:99999', 'missing or misspelt'],
    ['mssql://box/db', 'the login is missing'],
    ['mssql://u:hunter2@box?encrypt=false&caFile=ca.pem', 'needs encryption'],
    ['Server=box;User Id=u;Password=a;hunter2=b', 'in double quotes'],
    ['Server=box;User Id=u;Password="hunter2', 'not of the form'],
    ['Server=box;Integrated Security=SSPI', 'User Id=DOMAIN\\user;Password='],
    ['Server=box;Trusted_Connection=yes', 'Windows integrated sign-in cannot work'],
    ['Server=(localdb)\\MSSQLLocalDB;User Id=u', 'enable TCP/IP'],
    [`${entra} Interactive`, 'authentication must be'],
  ])('finds the mistake in %s, and shows no secret', (connection, remedy) => {
    expect(mistakeIn(connection)).toContain(remedy);
    expect(mistakeIn(connection) + display(connection)).not.toContain('hunter2');
  });

  it('shows only the place', () => {
    expect(display('Server=box\\ONE,1500;Database=sales;User Id=u;Password=p')).toBe('mssql://box\\ONE:1500/sales');
    expect(display('mssql://box/sales?token=t')).toBe('mssql://box/sales');
  });
});

it('renames parameters only outside strings, names and comments', () => {
  const kept = `'it''s $1', "a""$1", [b]]$1], c$1, /* ' $1 */ -- " $1\n`;
  expect(renameParameters(`$1, ${kept} ($12)`, syntax, '@p')).toBe(`@p1, ${kept} (@p12)`);
});
