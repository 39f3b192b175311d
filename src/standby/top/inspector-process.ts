/** The child process in which inspections run, so that the screen and the keys never wait for one. */

import { on } from 'node:events';
import { constants, getPriority, setPriority } from 'node:os';
import { getOrCreate } from '../../base/collections.ts';
import { messageOf } from '../../base/errors.ts';
import { loadDemangler } from '../../binary/demangle.ts';
import { Inspector } from './inspector.ts';
import type { InspectorAnswer, InspectorRequest } from './inspector-client.ts';

const requests = on(process, 'message');
// A signal removes the temporary profile, and does not wait for DuckDB as an exit would.
process.on('disconnect', () => process.kill(process.pid, 'SIGTERM'));
setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

const demangle = await loadDemangler();
const inspectors = new Map<number, Inspector>();

async function answer({ watched, order, ids }: InspectorRequest): Promise<InspectorAnswer> {
  for (const [id, inspector] of inspectors) {
    if (ids.includes(id)) continue;
    inspector.close();
    inspectors.delete(id);
  }
  const inspector = getOrCreate(inspectors, watched.id, () => new Inspector(watched, demangle));
  return { inspection: await inspector.inspect(order) };
}

for await (const [request] of requests)
  process.send?.(await answer(request).catch((error) => ({ error: messageOf(error) })), () => {});
