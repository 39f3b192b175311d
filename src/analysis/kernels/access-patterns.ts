/** A launch's accesses as the report gives them: by the source's names, with one warp's addresses. */

import { getOrCreate, once, unique } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { LINE_BYTES } from '../../gpu/requests.ts';
import type { SourceLookup } from '../attribution/inferred-callers.ts';
import type { InstructionIndex } from '../attribution/program.ts';
import type { AccessPattern } from '../attribution/types.ts';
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

/** A kernel's first instruction has the line of its name, or of its opening brace. */
const HEADING_REACH = 30;
const LONGEST_LINE = 1000;

const withoutComments = (text: string): string => text.replace(/\/\*.*?\*\/|\/\/[^\n]*|#[^\n]*/gs, ' ');

/** The names of a kernel's parameters that reach the GPU, in order. */
export function parameterNames(kernelName: string, { file, line }: Place, sourceOf: SourceLookup): string[] {
  const name = /(\w+)(?:<.*)?$/.exec(
    kernelName
      .replace(/\(anonymous namespace\)/g, '')
      .split('(')[0]
      .replace(/<.*/, ''),
  )?.[1];
  const linesFrom = (first: number, end: number): string =>
    withoutComments(
      sourceOf(file)
        .slice(Math.max(0, first), end)
        .map((text) => text.slice(0, LONGEST_LINE))
        .join('\n'),
    );
  const before = linesFrom(line - HEADING_REACH, line);
  const text = `${before}\n${linesFrom(line, line + HEADING_REACH)}`;
  const heading = [...text.matchAll(new RegExp(`\\b${name}\\s*\\(`, 'g'))].findLast(
    ({ index }) => index < before.length,
  );
  if (!heading) return [];
  const parameters = [''];
  let depth = 0;
  for (const character of text.slice(heading.index + heading[0].length)) {
    depth += Number('(<['.includes(character)) - Number(')>]'.includes(character));
    if (depth < 0) break;
    if (character === ',' && depth === 0) parameters.push('');
    else if (depth === 0 && !')>]'.includes(character)) parameters[parameters.length - 1] += character;
  }
  const isPython = file.endsWith('.py');
  return parameters
    .filter((parameter) => !(isPython && parameter.includes('constexpr')))
    .map((parameter) => /(\w+)\s*$/.exec(parameter.split(isPython ? /[:=]/ : '=')[0])?.[1] ?? '');
}

/**
 * What the source calls the memory that an access touches. A name is given only where the text leaves no doubt.
 * `parameter` is the one that the address comes from, if that is known.
 */
export function arrayNameOf(
  { space, action }: Pick<AccessPattern, 'space' | 'action'>,
  place: Place | undefined,
  parameter: string | undefined,
  sourceOf: SourceLookup,
): string | undefined {
  const lines = place ? sourceOf(place.file) : [];
  const text = withoutComments(lines[(place?.line ?? 0) - 1]?.slice(0, LONGEST_LINE) ?? '');
  if (parameter && new RegExp(`\\b${parameter}\\b`).test(text)) return parameter;
  // A compiler that specialises its arguments, as Triton's does, may have left some out.
  if (parameter) return place?.file.endsWith('.py') ? undefined : parameter;
  const assignment = /([-+*/|&^]|<<|>>)?(?<![=!<>])=(?!=)/.exec(
    text.replace(/\bfor\s*\(.*?;.*?;.*?\)/, (header) => ' '.repeat(header.length)),
  );
  const split = assignment?.index ?? 0;
  // A store is to the left of the assignment, and a load to its right unless the assignment is compound.
  let side = text;
  if (action === 'store') side = text.slice(0, split);
  else if (action === 'load' && !assignment?.[1]) side = text.slice(split);
  const indexed = unique([...side.matchAll(/\b([A-Za-z_]\w*)\s*\[/g)].map(([, name]) => name));
  const isShared = (name: string): boolean =>
    lines.some((line) => /__shared__|__local\b/.test(line) && new RegExp(`\\b${name}\\s*\\[`).test(line));
  const candidates = space === 'local' ? [] : indexed.filter((name) => isShared(name) === (space === 'shared'));
  if (candidates.length === 1) return candidates[0];
  return space === 'shared' && indexed.length === 1 ? indexed[0] : undefined;
}
