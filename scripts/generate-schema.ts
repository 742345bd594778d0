// Writes pipeline.schema.json and the reference tables of the docs from the tables of options: npm run schema
import { readFileSync, writeFileSync } from 'node:fs';
import { jsonSchemaText, PAGES, withReference } from './pipeline-reference.ts';

writeFileSync(new URL('../pipeline.schema.json', import.meta.url), jsonSchemaText());
for (const page of PAGES.map((path) => new URL(`../${path}`, import.meta.url)))
  writeFileSync(page, withReference(readFileSync(page, 'utf8')));
