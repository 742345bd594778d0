import { expect, it } from 'vitest';
import { tempFolder } from './files.ts';
import { heavyTests } from './quick-tier.ts';

it('leaves out the tests that reach a server through their helpers, and no others', () => {
  // In two pieces, or this file would be left out itself.
  const serves = ['server.listen', '(0);'].join('');
  const root = tempFolder({
    'shared/index.ts': serves,
    'test/server.ts': serves,
    'test/helper.ts': "import { a } from './other.ts'; export * from './server.ts';",
    'test/other.ts': "import { b } from './helper.ts';",
    'test/itself.test.ts': serves,
    'test/deep/helped.test.ts': "import type { A } from './a.ts';\nimport { b } from '../helper.ts';",
    'test/later.test.ts': "await import('./server.ts');",
    'test/type.test.ts': "import type { Server } from './server.ts';",
    'test/library.test.ts': "import { load } from '../shared/index.ts';",
  });
  expect(heavyTests(root).sort()).toEqual(['test/deep/helped.test.ts', 'test/itself.test.ts', 'test/later.test.ts']);
});
