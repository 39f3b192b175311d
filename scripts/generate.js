// `npm run generate`: writes the C++ and TypeScript that come from collector/schema.
import { writeFileSync } from 'node:fs';
import { generatedFiles } from '../collector/schema/generate.js';

for (const [path, text] of Object.entries(generatedFiles()))
  writeFileSync(new URL(`../${path}`, import.meta.url), text);
