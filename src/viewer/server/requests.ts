/** The shapes of what the page may send. Numbers reach SQL, so they are checked here. */
import * as z from 'zod/mini';
import { HotwarpError } from '../../base/errors.ts';
import type { ViewQueries } from '../protocol/queries.ts';
import { RECORDING_SWITCHES, type RecordingRequest } from '../protocol/session.ts';

const nothing = z.optional(z.unknown());
const natural = z.int().check(z.gte(0));
const eventKey = z.object({ lane: natural, startNs: z.int() });

export const QUERY_ARGUMENTS: {
  [Name in keyof ViewQueries]: z.ZodMiniType<Parameters<ViewQueries[Name]> extends [infer Only] ? Only : unknown>;
} = {
  summary: nothing,
  report: nothing,
  spreads: nothing,
  flame: nothing,
  timeline: nothing,
  series: nothing,
  gaps: nothing,
  criticalPath: nothing,
  code: z.string(),
  tile: z.object({ level: natural.check(z.lte(52)), index: natural, block: natural }),
  event: z.extend(eventKey, { within: z.optional(z.object({ endNs: z.int(), name: z.string() })) }),
  search: z.object({ text: z.string(), from: z.optional(eventKey), backwards: z.optional(z.boolean()) }),
  totals: z.object({ startNs: z.int(), endNs: z.int() }),
  gapAt: z.object({ device: natural, timeNs: z.int() }),
};

export const RECORDING_REQUEST: z.ZodMiniType<RecordingRequest> = z.object({
  program: z.string(),
  arguments: z.string(),
  folder: z.string(),
  environment: z.string(),
  switches: z.record(z.enum(RECORDING_SWITCHES), z.boolean()),
});

export function checked<Value>(shape: z.ZodMiniType<Value>, value: unknown): Value {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  throw new HotwarpError(`The request is malformed at "${result.error.issues[0].path.join('.')}".`);
}
