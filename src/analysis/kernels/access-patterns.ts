/** A launch's accesses as the report gives them: by the source's names, with one warp's addresses. */

import { getOrCreate, once } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { LINE_BYTES } from '../../gpu/requests.ts';
import type { SourceLookup } from '../attribution/inferred-callers.ts';
import type { InstructionIndex } from '../attribution/program.ts';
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
  placeOf: (instruction: InstructionIndex) => Place | undefined,
  inputs: PatternInputs,
): (access: Traffic) => AccessPattern {
  const { kernel, definedAt, sourceOf } = inputs;
  const names = definedAt ? parameterNames(kernel.name, definedAt, sourceOf) : [];
  const nameOnLine = (access: Traffic): string | undefined => {
    const parameter = inputs.arguments?.find(({ offset }) => offset === access.derived?.array)?.parameter;
    return arrayNameOf(access, placeOf(access.instruction), names[parameter ?? -1], sourceOf);
  };
  const sharedStores = once(() =>
    traffic.flatMap((access) =>
      access.space === 'shared' && access.action === 'store' ? { access, name: nameOnLine(access) } : [],
    ),
  );
  // A compiler that moves a load may give it another line, so the stores to its addresses must bear its name out.
  const nameOf = (load: Traffic): string | undefined => {
    const name = nameOnLine(load);
    if (load.space !== 'shared' || load.action !== 'load') return name;
    const stored = sharedStores().flatMap((store) => (overlap(store.access, load) ? (store.name ?? []) : []));
    return stored.length === 0 || stored.some((storedName) => storedName === name) ? name : undefined;
  };
  const patternOf = (access: Traffic): AccessPattern => {
    const { space, action, bytes, basis, derived, requests, transactions, idealTransactions } = access;
    const couldBeDerived = inputs.arguments !== undefined && derived?.access.address !== undefined;
    return {
      space,
      action,
      array: nameOf(access),
      bytes,
      dependsOnData: (couldBeDerived && derived?.hasUnknown) || undefined,
      ...(basis
        ? {
            transactionsPerRequest: transactions / requests,
            idealPerRequest: idealTransactions / requests,
            isExact: basis === 'counts' || derived?.isExact || undefined,
            laneOffsets: laneOffsetsOf(access),
          }
        : {}),
    };
  };
  const patterns = new Map<Traffic, AccessPattern>();
  return (access) => getOrCreate(patterns, access, () => patternOf(access));
}
