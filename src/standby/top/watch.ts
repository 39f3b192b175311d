/** The figures of one process that is held awake, from the segments that it writes. */

import { shortNames } from '../../analysis/kernels/names.ts';
import { sumOf } from '../../base/collections.ts';
import { counted } from '../../base/format.ts';
import type { Demangler } from '../../binary/demangle.ts';
import type { Segment } from '../../import/ring/ring-folder.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import { Definitions, type Watched } from './definitions.ts';
import type { InspectionOrder } from './inspector.ts';
import type { InspectorAnswer } from './inspector-client.ts';
import { Meter, type Reading } from './meter.ts';
import { RECENT_STEPS } from './recent-steps.ts';
import type { LiveFigures, LiveKernel } from './types.ts';

/** The segments that stay on disk for inspections. Finding a step takes three of them or more. */
const HISTORY = { ns: 60e9, bytes: 48e6 };
/** Once the step is known, an inspection reads only this many. */
const INSPECTED_STEPS = 20;
const LISTED_KERNELS = 10;
/** Records can be this late with nothing amiss. After that, the last reading no longer stands. */
const PATIENCE_NS = 3e9;

export class Watch {
  private readonly definitions: Definitions;
  private history: { number: number; startNs: number; bytes: number }[] = [];
  private meter?: Meter;
  private reading?: Reading & { hasLostRecords: boolean };
  private dropped = 0;
  /** How many readings there have been since the first with a kernel, which counts too. */
  private tracedReadings = 0;
  private hasStartedEmpty = false;
  private answer?: InspectorAnswer;
  /** When an inspection should next read all of the history, which may show that the steps are parts of longer ones. */
  private thoroughAtNs = 0;

  /** Segments begin while the process still wakes, and have no work from before `tracedFromNs`. */
  constructor(
    readonly watched: Watched,
    demangle: Demangler,
    private readonly tracedFromNs = 0,
  ) {
    this.definitions = new Definitions(watched, demangle);
  }

  get rank(): number | undefined {
    return this.definitions.spool.info.rank;
  }

  get hasReading(): boolean {
    return this.reading !== undefined;
  }

  get firstNeededSegment(): number {
    return this.history[0]?.number ?? Infinity;
  }

  add({ number, startNs: segmentStartNs, events }: Segment): void {
    const startNs = Number(segmentStartNs - this.watched.startNs);
    this.definitions.catchUp();
    if (!this.meter || this.history.at(-1)?.number !== number - 1) {
      this.meter = new Meter(this.definitions.spool, Math.max(startNs, this.tracedFromNs));
      this.history = [];
    }
    this.meter.add(events, startNs);
    const { history } = this;
    history.push({ number, startNs, bytes: events.length });
    const isTooLong = (): boolean =>
      startNs - history[0].startNs > HISTORY.ns || sumOf(history, ({ bytes }) => bytes) > HISTORY.bytes;
    while (history.length > 1 && isTooLong()) history.shift();
    if (!this.reading) this.refresh();
  }

  /** Takes a new reading, if there is one. */
  refresh(): void {
    const reading = this.meter?.read();
    if (!reading) return;
    reading.kernels.sort((a, b) => (b.totalNs ?? -1) - (a.totalNs ?? -1));
    const { dropped } = this.definitions.spool.info;
    this.reading = { ...reading, hasLostRecords: dropped > this.dropped };
    this.dropped = dropped;
    if (this.tracedReadings > 0 || reading.kernels.length > 0) this.tracedReadings += 1;
    else this.hasStartedEmpty = true;
  }

  order(wantsLines: boolean): InspectionOrder {
    const { history } = this;
    const { windowNs = 0, kernels = [] } = this.reading ?? {};
    const settledNs = this.meter?.settledNs ?? 0;
    const stepNs = settledNs < this.thoroughAtNs ? this.answer?.inspection?.stepNs : undefined;
    if (stepNs === undefined) this.thoroughAtNs = settledNs + Math.min(settledNs, HISTORY.ns);
    const sinceNs = settledNs - Math.max(RECENT_STEPS.ns, windowNs, INSPECTED_STEPS * (stepNs ?? Infinity));
    return {
      first: (history.findLast(({ startNs }) => startNs <= sinceNs) ?? history[0]).number,
      end: history[history.length - 1].number + 1,
      settledNs,
      kernels: wantsLines ? kernels.slice(0, LISTED_KERNELS).map(({ name }) => name) : [],
    };
  }

  onInspected(answer: InspectorAnswer): void {
    this.answer = answer;
  }

  figures(): LiveFigures {
    const { reading, answer } = this;
    const notices = this.definitions.facts.notices.filter(({ code }) => !this.hasPassed(code));
    const warnings = notices.map(({ text }) => text);
    if (answer?.error) warnings.push(`Steps and lines could not be found: ${answer.error}`);
    const unfinishedNs = this.meter?.unfinishedNs ?? 0;
    if (
      notices.some(({ code }) => code === 'gpu-busy' || NoticeGroup.explainsSilence.has(code)) &&
      !reading?.kernels.length
    )
      return { warnings };
    if (unfinishedNs > PATIENCE_NS) return { unfinishedNs, warnings };
    if (!reading) return { warnings };
    const { windowNs, busyNs, kernels, hasLostRecords } = reading;
    const listed = { windowNs, kernels: this.listed(reading), distinctKernels: kernels.length };
    if (hasLostRecords)
      return { ...listed, warnings: [`${counted(this.dropped, 'record')} lost so far.`, ...warnings] };
    // Work from before the wake is not traced, and may have lasted into the first reading that has any.
    if (this.tracedReadings === 1 && this.hasStartedEmpty) return { ...listed, warnings };
    return {
      busyShare: busyNs === undefined ? undefined : busyNs / windowNs,
      launchesPerSecond: (sumOf(kernels, ({ launches }) => launches) * 1e9) / windowNs,
      stepNs: answer?.inspection?.stepNs,
      ...listed,
      warnings,
    };
  }

  close(): void {
    this.definitions.file.close();
  }

  /** Some problems only delay the start. */
  private hasPassed(code: string): boolean {
    if (code === 'gpu-busy') return this.tracedReadings > 0;
    return code === 'sampling-waits' && this.answer?.inspection?.hasSamples === true;
  }

  private listed({ kernels }: Reading): LiveKernel[] {
    const names = shortNames(kernels.map(({ name }) => name));
    const allNs = sumOf(kernels, ({ totalNs = 0 }) => totalNs);
    return kernels.slice(0, LISTED_KERNELS).map(({ name, launches, totalNs }) => ({
      name,
      shortName: names.get(name) ?? name,
      launches,
      totalNs,
      share: allNs > 0 && totalNs !== undefined ? totalNs / allNs : undefined,
      ...this.answer?.inspection?.code.get(name),
    }));
  }
}
