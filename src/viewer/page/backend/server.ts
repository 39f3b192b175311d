import { signal } from '@preact/signals';
import type { ViewQueries } from '../../protocol/queries.ts';

const RETRY_MS = { first: 150, longest: 2000 };
/** A proxy answers with these while it cannot reach the server. */
const GATEWAY_FAILURES = [502, 503, 504];

export class NoAnswerError extends Error {
  constructor() {
    super('The viewer’s server does not answer. If it has stopped, start hotwarp view again.');
  }
}

/** How many requests are waiting for the server to come back. */
export const waitingRequests = signal(0);

/** Paths are relative to the page's own, which holds the secret. A file is sent as it is, and all else as JSON. */
export async function requestOnce<Result>(
  method: string,
  path: string,
  body?: unknown,
  abort?: AbortSignal,
): Promise<Result> {
  const payload = body instanceof Blob || body === undefined ? body : JSON.stringify(body);
  const onCut = (error: unknown): never => {
    throw abort?.aborted ? error : new NoAnswerError();
  };
  const response = await fetch(path, { method, body: payload, signal: abort }).catch(onCut);
  if (GATEWAY_FAILURES.includes(response.status)) throw new NoAnswerError();
  const text = await response.text().catch(onCut);
  if (!response.headers.get('content-type')?.includes('json')) throw new Error(text);
  const answer = JSON.parse(text);
  if (answer?.error?.message) throw new Error(answer.error.message);
  return answer ?? undefined;
}

/** Asks until the server answers, so it is only for requests that do no harm if they arrive twice. */
export async function request<Result>(method: string, path: string, body?: unknown): Promise<Result> {
  let failures = 0;
  try {
    for (;;) {
      try {
        return await requestOnce<Result>(method, path, body);
      } catch (error) {
        if (!(error instanceof NoAnswerError)) throw error;
      }
      if (failures === 0) waitingRequests.value++;
      const pauseMs = Math.min(RETRY_MS.first * 2 ** failures, RETRY_MS.longest);
      failures++;
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  } finally {
    if (failures > 0) waitingRequests.value--;
  }
}

/** Turns one function that takes a query's name into an object with every query. */
export function queriesThrough(answer: (name: keyof ViewQueries, argument: unknown) => Promise<unknown>): ViewQueries {
  const methodFor = (_: unknown, name: keyof ViewQueries) => (argument: unknown) => answer(name, argument);
  return new Proxy({} as ViewQueries, { get: methodFor }) as ViewQueries;
}

export function servedQueries(profile: number, rank?: number): ViewQueries {
  return queriesThrough((name, argument) =>
    request('POST', `profiles/${profile}/${name}${rank === undefined ? '' : `?rank=${rank}`}`, argument ?? null),
  );
}
