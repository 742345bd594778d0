import { clientOf, onAws } from './clients.ts';
import { GetSecretValueCommand, SecretsManagerClient } from './sdk.ts';
import { pickSecrets } from './secret-values.ts';

/** The values of a pipeline's secrets, from Secrets Manager. */
export function fetchSecrets(names: readonly string[]): Promise<Record<string, string>> {
  return pickSecrets(names, async (id) => {
    const client = clientOf(SecretsManagerClient, id.startsWith('arn:') ? id.split(':')[3] : undefined);
    const command = new GetSecretValueCommand({ SecretId: id });
    return (await onAws(`read the secret ${id}`, () => client.send(command))).SecretString;
  });
}
