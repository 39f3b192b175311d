/** Finds the ranges that are steps, and cuts launches by them. */

import { maxBy } from '../../base/collections.ts';
import { startsIn, WHOLE_RUN } from '../../profile/periods.ts';
import { sqlNumber, sqlText } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { ProcessIndex } from '../../profile/tables.ts';
import type { Lane } from './lanes.ts';
import type { Launches } from './launches.ts';
import { Role } from './roles.ts';
import type { StepLoop } from './step-loop.ts';
import type { StepRows } from './step-rows.ts';

/** "step 12" and "step 13" are of one family, which is named "step". A number may have details, as in "_32(sq32sk550)". */
const NUMBERING = /^\P{L}+|_\d+\(\w*\)|\P{L}+$|\d+/gu;
const FAMILY = `regexp_replace(name, '${NUMBERING.source}', '', 'g')`;
const PROFILER_STEP = 'ProfilerStep';
/** vLLM names each pass after the requests in it, as in "execute_context_1(888)_generation_0(0)". */
const VLLM_STEP = 'execute_+context_generation';
const STEP_NAME = `(?i)^(${PROFILER_STEP}|${VLLM_STEP}|((train(ing)?|time|global|decode|run)[ _.-]?)?(step|iter|iteration|batch|token|frame)([ _-]?num)?)$`;
/** These repeat, and are not steps. So do the windows of a recording, the operators of `emit_nvtx`, and libraries' calls. */
const OTHER_NAME = '(?i)layer|block|epoch|ProfilerStart|::|#|Backward|^([nr]ccl|nvshmem|MPI_|cublas|cudnn)';
const MOST_FAMILIES = 8;
/** Ranges tile the work if they hold this share of the launches from the first range to the last. */
const TILING = { named: 0.5, other: 0.8 };
const FEWEST_OTHER_RANGES = 3;
/** Ranges around less of the run than this give way to a pattern that covers the rest too. */
const LEAST_SPAN = 0.5;
const SAME_COUNT = 1.25;
/** A launch that reaches the GPU this long after its call has waited behind other work. */
const QUEUED_NS = 1_000_000;

export function familyOf(rangeName: string): string {
  return rangeName.replace(NUMBERING, '');
}

interface Family {
  family: string;
  isNamed: boolean;
}

interface Range {
  startNs: number;
  endNs: number;
}

/** A family, with how many of its ranges launch work, and the shares of the launches inside them and within their span. */
interface Tiling extends Family {
  count: number;
  insideShare: number;
  spanShare: number;
}

function rangesOf({ process }: Pick<Lane, 'process'>): string {
  return `(
    SELECT *, ${FAMILY} AS family FROM ranges
    WHERE process = ${sqlNumber(process)} AND kind <> 'mark' AND start_ns + duration_ns IS NOT NULL
      AND domain IS DISTINCT FROM 'OpenACC' AND (domain IS DISTINCT FROM 'operator' OR starts_with(name, '${PROFILER_STEP}')))`;
}

/** The outermost ranges of a family that start within a stretch of the host's time, in order. */
async function rangesIn(
  store: ProfileStore,
  lane: Lane,
  family: string,
  afterNs: number,
  lastNs: number,
): Promise<Range[]> {
  const ranges: Range[] = [];
  // A range that was carried into a window has lost its start.
  const windowStartNs = sqlNumber(store.facts.processes[lane.process]?.window?.startNs);
  const query = `
    SELECT start_ns AS startNs, start_ns + duration_ns AS endNs FROM ${rangesOf(lane)}
    WHERE family = ${sqlText(family)} AND (partial AND start_ns = ${windowStartNs}) IS NOT true AND ${startsIn({ ...WHOLE_RUN, afterNs, lastNs })} ORDER BY startNs, endNs DESC`;
  for await (const { length, columns } of store.database.batches<Range>(query)) {
    const { startNs = [], endNs = [] } = columns;
    for (let row = 0; row < length; row++) {
      // Rounding can make neighbours overlap a little.
      const isInner = (startNs[row] + endNs[row]) / 2 < (ranges.at(-1)?.endNs ?? -Infinity);
      if (!isInner) ranges.push({ startNs: startNs[row], endNs: endNs[row] });
    }
  }
  return ranges;
}

/** The full name of the family's range that starts at this moment. */
export async function rangeAt(
  store: ProfileStore,
  process: ProcessIndex,
  startNs: number | undefined,
  family: string,
): Promise<string | undefined> {
  const [range] = await store.database.rows<{ name: string }>(
    `SELECT name FROM ${rangesOf({ process })} WHERE family = ${sqlText(family)} AND start_ns = ${sqlNumber(startNs)} LIMIT 1`,
  );
  return range?.name;
}

/** When the host made a launch. A file without calls has only the GPU's times. */
function launchedNs({ callStartsNs, reachedNs }: Launches, index: number): number {
  return Number.isNaN(callStartsNs[index]) ? reachedNs[index] : callStartsNs[index];
}

function tilingOf(family: Family, ranges: Range[], launches: Launches, roles: number[]): Tiling {
  const { symbols, sizes } = launches;
  const used = new Set<number>();
  let inside = 0;
  let inSpan = 0;
  let all = 0;
  for (let index = 0, range = 0; index < symbols.length; index++) {
    if (!(roles[symbols[index]] & Role.kernel)) continue;
    const atNs = launchedNs(launches, index);
    while (range < ranges.length && ranges[range].endNs < atNs) range += 1;
    all += sizes[index];
    if (range === ranges.length || atNs < ranges[0].startNs) continue;
    inSpan += sizes[index];
    if (atNs < ranges[range].startNs) continue;
    inside += sizes[index];
    used.add(range);
  }
  return { ...family, count: used.size, insideShare: inside / (inSpan || 1), spanShare: inSpan / (all || 1) };
}

function isStepFamily({ isNamed, count, insideShare, spanShare }: Tiling, loop: StepLoop | undefined): boolean {
  if (isNamed) {
    if (insideShare < TILING.named) return false;
    return loop ? count > 1 && spanShare >= LEAST_SPAN : count > 1 || spanShare >= LEAST_SPAN;
  }
  if (insideShare < TILING.other || spanShare < LEAST_SPAN || count < FEWEST_OTHER_RANGES) return false;
  if (!loop) return true;
  // Ranges inside the pattern's steps are their parts. Ranges around them are requests, if the pattern knows its tokens.
  const isSure = (loop.roles & (Role.optimizer | Role.passEnd)) !== 0;
  return count <= loop.iterations * SAME_COUNT && (!isSure || loop.iterations <= count * SAME_COUNT);
}

/** The family of ranges that are steps, if there is one. `loop` is what the pattern of `sample` has to offer instead. */
export async function findStepRanges(
  store: ProfileStore,
  lane: Lane,
  sample: Launches,
  roles: number[],
  loop: StepLoop | undefined,
): Promise<string | undefined> {
  // PyTorch's own scopes, and the user's `record_function`, are parts of a step unless they are named as steps.
  const families = await store.rowsIfAny<Family>(
    'ranges',
    `SELECT family, regexp_matches(family, '${STEP_NAME}') AS isNamed FROM ${rangesOf(lane)} GROUP BY family
    HAVING isNamed OR (count(*) >= ${FEWEST_OTHER_RANGES} AND NOT regexp_matches(family, '${OTHER_NAME}') AND bool_and(domain IS DISTINCT FROM 'PyTorch'))
    ORDER BY isNamed DESC, sum(duration_ns) DESC, family LIMIT ${MOST_FAMILIES}`,
  );
  if (families.some(({ family }) => family === PROFILER_STEP)) return PROFILER_STEP;
  if (sample.symbols.length === 0) return families.find(({ isNamed }) => isNamed)?.family;
  const lastNs = launchedNs(sample, sample.symbols.length - 1);
  // The range around the sample's first launch began before it, by less than the sample takes.
  const afterNs = (await store.cutIntoPeriods()).length > 1 ? 2 * launchedNs(sample, 0) - lastNs : -Infinity;
  const tilings = await Promise.all(
    families.map(async (family) =>
      tilingOf(family, await rangesIn(store, lane, family.family, afterNs, lastNs), sample, roles),
    ),
  );
  const fit = tilings.filter((tiling) => isStepFamily(tiling, loop));
  const isAnyNamed = fit.some(({ isNamed }) => isNamed);
  // The outermost holds the most. Of equals the first wins, which is the longest.
  const best = maxBy(
    fit.filter(({ isNamed }) => isNamed === isAnyNamed),
    ({ insideShare, spanShare }) => insideShare * spanShare,
  );
  return best?.family;
}

/** A step starts when the host has opened its range and the GPU is done with what came before. */
export class RangeCutter {
  private doneNs = -Infinity;
  private earlierEndNs = -Infinity;
  /** The latest range, until a launch shows that it has work. */
  private waiting?: Range;
  private open?: Range;

  constructor(
    private readonly store: ProfileStore,
    private readonly lane: Lane,
    private readonly roles: number[],
    private readonly family: string,
  ) {}

  /** Takes each period's launches in turn. */
  async cut(launches: Launches, isLast: boolean, rows: StepRows): Promise<void> {
    const { symbols, reachedNs, endsNs, callEndsNs } = launches;
    if (symbols.length === 0 && !isLast) return;
    const lastNs = isLast ? Infinity : Math.max(this.doneNs, launchedNs(launches, symbols.length - 1));
    const ranges = await rangesIn(this.store, this.lane, this.family, this.doneNs, lastNs);
    this.doneNs = lastNs;
    if (this.lane.launches === 0) {
      for (const { startNs, endNs } of ranges) rows.add(startNs, endNs, startNs);
      return;
    }
    for (let index = 0, next = 0; index < symbols.length; index++) {
      const atNs = launchedNs(launches, index);
      while (next < ranges.length && ranges[next].startNs <= atNs) this.waiting = ranges[next++];
      if (this.roles[symbols[index]] === Role.wait) continue;
      if (this.waiting && atNs <= this.waiting.endNs) {
        const { startNs, endNs } = this.waiting;
        // A trace that begins while the host is ahead lacks the work that its first launch waits behind.
        const isBehindUnseenWork = this.earlierEndNs === -Infinity && reachedNs[index] - callEndsNs[index] > QUEUED_NS;
        const freeNs = isBehindUnseenWork ? reachedNs[index] : Math.min(this.earlierEndNs, reachedNs[index]);
        rows.add(Math.max(startNs, freeNs), endNs, startNs);
        this.open = this.waiting;
        this.waiting = undefined;
      }
      if (this.open && atNs <= this.open.endNs) rows.extendLast(endsNs[index]);
      this.earlierEndNs = Math.max(this.earlierEndNs, endsNs[index]);
    }
  }
}
