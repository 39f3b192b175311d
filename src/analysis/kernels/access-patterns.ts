/** A launch's accesses as the report gives them: by the source's names, with one warp's addresses. */

import { getOrCreate, once } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { LINE_BYTES } from '../../gpu/requests.ts';
import type { SourceLookup } from '../attribution/inferred-callers.ts';
import type { AccessPattern } from '../attribution/types.ts';
import { arrayNameOf, parameterNames } from './array-names.ts';
import type { LaunchArguments } from './launch-queries.ts';
import type { Traffic } from './model/traffic.ts';
import type { KernelSummary } from './summaries.ts';

export interface PatternInputs {
  kernel: KernelSummary;
  arguments?: LaunchArguments;
  definedAt?: Place;
  sourceOf: SourceLookup;
}

function laneOffsetsOf({ derived }: Traffic): AccessPattern['laneOffsets'] {
  const worst = derived?.hasUnknown ? undefined : derived?.worst;
  return worst?.offsets.map((offset) => (offset === undefined ? null : offset + (worst.alignment % LINE_BYTES)));
}

function overlap({ derived: a }: Traffic, { derived: b }: Traffic): boolean {
  return a?.span !== undefined && b?.span !== undefined && a.span[0] < b.span[1] && b.span[0] < a.span[1];
}

export function patternsOf(
  traffic: Traffic[],
  placeOf: (at: number) => Place | undefined,
  inputs: PatternInputs,
): (own: Traffic) => AccessPattern {
  const { kernel, definedAt, sourceOf } = inputs;
  const names = definedAt ? parameterNames(kernel.name, definedAt, sourceOf) : [];
  const nameOnLine = (own: Traffic): string | undefined => {
    const parameter = inputs.arguments?.find(({ offset }) => offset === own.derived?.array)?.parameter;
    return arrayNameOf(own, placeOf(own.at), names[parameter ?? -1], sourceOf);
  };
  const sharedStores = once(() =>
    traffic.flatMap((own) => (own.space === 'shared' && own.action === 'store' ? { own, name: nameOnLine(own) } : [])),
  );
  // A compiler that moves a load may give it another line, so the stores to its addresses must bear its name out.
  const nameOf = (load: Traffic): string | undefined => {
    const name = nameOnLine(load);
    if (load.space !== 'shared' || load.action !== 'load') return name;
    const stored = sharedStores().flatMap((store) => (overlap(store.own, load) ? (store.name ?? []) : []));
    return stored.length === 0 || stored.some((own) => own === name) ? name : undefined;
  };
  const patternOf = (own: Traffic): AccessPattern => {
    const { space, action, bytes, basis, derived, requests, transactions, idealTransactions } = own;
    const couldBeDerived = inputs.arguments !== undefined && derived?.access.address !== undefined;
    return {
      space,
      action,
      array: nameOf(own),
      bytes,
      dependsOnData: (couldBeDerived && derived?.hasUnknown) || undefined,
      ...(basis && {
        transactionsPerRequest: transactions / requests,
        idealPerRequest: idealTransactions / requests,
        isExact: basis === 'counts' || derived?.isExact || undefined,
        laneOffsets: laneOffsetsOf(own),
      }),
    };
  };
  const patterns = new Map<Traffic, AccessPattern>();
  return (own) => getOrCreate(patterns, own, () => patternOf(own));
}
