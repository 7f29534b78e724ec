// Generates the TypeScript types of the server's JSON from its schema, into src/view.ts or the file that is named.

import { readFileSync, writeFileSync } from 'node:fs';
import { compile } from 'json-schema-to-typescript';

const types = await compile(JSON.parse(readFileSync('../docs/view.schema.json', 'utf8')), 'View', {
  bannerComment: '// Generated from docs/view.schema.json by `npm run types`. Do not edit.',
  additionalProperties: false,
  style: { printWidth: 120, singleQuote: true },
});
writeFileSync(process.argv[2] ?? 'src/view.ts', types);
