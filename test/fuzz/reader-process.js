// Reads each file that its parent names. Apart from it, so that a hang or an abort can be seen and survived.

import { HotwarpError } from '../../dist/index.js';
import { TARGETS } from './targets.js';

process.on('message', async ({ target, path }) => {
  const outcome = await Promise.resolve()
    .then(() => TARGETS[target].read(path))
    .then(
      () => ({ kind: 'read' }),
      (error) =>
        error instanceof HotwarpError ? { kind: 'refused' } : { kind: 'crash', detail: String(error?.stack ?? error) },
    );
  process.send({ ...outcome, bufferBytes: process.memoryUsage().arrayBuffers });
});
process.on('disconnect', () => process.exit());
