import { answersFrom } from '../../protocol/embedded-answers.ts';
import type { EmbeddedProfile, ViewQueries } from '../../protocol/queries.ts';
import { queriesThrough } from './server.ts';

const holder = document.getElementById('profile');
export const isExported = holder !== null;

async function unpack(base64: string): Promise<EmbeddedProfile> {
  const { body } = await fetch(`data:application/gzip;base64,${base64}`);
  return new Response(body?.pipeThrough(new DecompressionStream('gzip'))).json();
}

export function embeddedQueries(): ViewQueries {
  const ready = unpack(holder?.textContent ?? '').then(answersFrom);
  return queriesThrough(async (name, argument) => (await ready)[name](argument as never));
}
