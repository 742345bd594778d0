import { describe, it } from 'vitest';
import { describePostgres } from '../../support/postgres.ts';

const TOOLS = {
  'aws-lambda-ric': { variable: 'MILLRACE_RIC', script: '.ci/install-ric' },
  moto: { variable: 'MILLRACE_MOTO', script: '.ci/install-moto' },
};

/** `describe` for tests that need PostgreSQL and a tool. Without it they are skipped by name, and in CI they fail. */
export function describeWith(tool: keyof typeof TOOLS, name: string, body: (folder: string) => void) {
  const { variable, script } = TOOLS[tool];
  const folder = process.env[variable];
  const remedy = `Run \`${script} FOLDER\`, and set ${variable} to that folder.`;
  if (folder) {
    describePostgres(name, () => body(folder));
  } else if (process.env.CI) {
    describe(name, () => {
      it(`needs ${tool}, which CI may not skip`, () => {
        throw new Error(remedy);
      });
    });
  } else {
    // Reporters may hide what goes through `console`.
    process.stderr.write(`SKIPPED, as ${tool} is not installed: ${name}. ${remedy}\n`);
    describe.skip(name, () => body(''));
  }
}
