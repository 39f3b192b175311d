/** Reads the spools of one run into a profile, all at once or as they grow. */

import { getOrCreate, sumOf } from '../../base/collections.ts';
import { listed } from '../../base/format.ts';
import { isLongText } from '../../base/shape.ts';
import type { Demangler } from '../../binary/demangle.ts';
import type { ProcessInfo, ProcessWindow, ProfileFacts, WindowCause } from '../../profile/manifest.ts';
import type { ProfileWriter } from '../../profile/writer.ts';
import { ArgumentReader } from './argument-records.ts';
import { callReaders } from './call-records.ts';
import { CodeCollector } from './code-collector.ts';
import { collectiveReaders } from './collective-records.ts';
import { deepReaders } from './deep-records.ts';
import { deviceReaders } from './device-records.ts';
import { addNotice, factReaders } from './fact-records.ts';
import { type Fact, type ProcessFact, parseFact } from './facts.ts';
import { HostFrames } from './host-frames.ts';
import { HostReader } from './host-records.ts';
import { OpenAccReader } from './openacc-records.ts';
import { OperatorReader } from './operator-records.ts';
import { ProbeReader } from './probe-records.ts';
import { NOT_SAMPLED_FROM_OUTSIDE } from './problem-notices.ts';
import { RangeReader } from './range-records.ts';
import { Fact as FactRecord, RecordType, Text } from './records.generated.ts';
import { sampleReaders } from './sample-records.ts';
import { SpoolContext } from './spool-context.ts';
import { dispatchTo, type RecordReader, type RecordReaders, SpoolFile } from './spool-file.ts';
import { StackReader } from './stack-records.ts';
import { clippedToWindow, WindowReader } from './window-records.ts';
import { workReaders } from './work-records.ts';

interface Heading {
  file: SpoolFile;
  process: ProcessFact;
  startNs: bigint;
  window?: { cause: WindowCause; startNs: bigint };
}

/** One program in one process. It has two spools if the launcher watched it before its first GPU call. */
interface RecordedProcess {
  index: number;
  info: ProcessInfo;
  host: HostReader;
  stacks: StackReader;
}

interface OpenSpool {
  file: SpoolFile;
  process: RecordedProcess;
  ranges: RangeReader;
  regions: OpenAccReader;
  operators: OperatorReader;
  window?: WindowReader;
  onRecord: RecordReader;
}

/** Reads the first record, which names the process, and a window's second. A spool that is cut within the first holds nothing. */
function readHeading(file: SpoolFile): Heading[] {
  const facts: { fact?: Fact; timeNs: bigint }[] = [];
  file.scanFirst((body) => {
    const fact = parseFact(body);
    facts.push({ fact, timeNs: fact ? body.bigU64(FactRecord.timeNs) : 0n });
  }, 2);
  const [first, second] = facts;
  if (first?.fact?.kind !== 'process' || !/^-?\d+$/.test(first.fact.epochOffsetNs)) return [];
  const window = second?.fact?.kind === 'window' ? { cause: second.fact.cause, startNs: second.timeNs } : undefined;
  return [{ file, process: first.fact, startNs: first.timeNs, window }];
}

function windowIn({ process, startNs: firstRecordNs, window }: Heading, originNs: bigint): ProcessWindow | undefined {
  if (!window) return undefined;
  const bornNs = isLongText(process.loadedNs) ? BigInt(process.loadedNs as string) : firstRecordNs;
  const startNs = Math.max(0, Number(window.startNs - originNs));
  const ranBeforeNs = Math.max(0, Number(window.startNs - bornNs));
  return { cause: window.cause, startNs, endNs: startNs, ranBeforeNs, gaps: [], slowSteps: [] };
}

export class RunReader {
  private readonly facts: ProfileFacts = { source: { format: 'hotwarp' }, processes: [], devices: [], notices: [] };
  private readonly files = new Map<string, SpoolFile>();
  private readonly spools = new Map<SpoolFile, OpenSpool>();
  private readonly processes = new Map<unknown, RecordedProcess>();
  /** Processes of one host share their clock, so one offset for all keeps them exactly in step. */
  private readonly epochOffsets = new Map<string, bigint>();
  private readonly code: CodeCollector;
  private readonly probes: ProbeReader;
  private readonly hostFrames: HostFrames;
  private readonly launchArguments = new ArgumentReader();
  private readonly launchedSymbols = new Set<string>();
  /** In a window, plain spools are clipped too. */
  private earliestNs = -Infinity;

  /** Time starts with the earliest window, or else at `originEpochNs`, or else with the first process. */
  constructor(
    private readonly writer: ProfileWriter,
    private readonly demangle: Demangler,
    private originEpochNs?: bigint,
  ) {
    this.code = new CodeCollector(demangle);
    this.probes = new ProbeReader(writer);
    this.hostFrames = new HostFrames(demangle, this.launchedSymbols);
  }

  /** Does all that can be done with what the spools hold so far. */
  async catchUp(paths: string[]): Promise<void> {
    this.open(paths);
    for (const spool of this.spools.values()) await this.readNewRecords(spool);
    await this.hostFrames.resolve();
    this.writeCode();
  }

  /** Reads the rest, and returns the facts with which to finish the profile. */
  async finish(paths: string[]): Promise<ProfileFacts> {
    this.open(paths);
    for (const spool of this.spools.values()) {
      await this.readNewRecords(spool);
      spool.window?.finish();
      spool.ranges.finish();
      await spool.regions.finish();
      this.noteRegionsOnHost(spool);
      spool.operators.finish();
      await spool.process.stacks.write(1);
      const { path, damagedAt } = spool.file;
      if (damagedAt !== undefined)
        this.notice('spool-damaged', `${path} is damaged at byte ${damagedAt}. All before that was read.`);
    }
    for (const { host } of this.processes.values()) host.finish();
    this.writeCode();
    this.launchArguments.finish(this.writer);
    this.noteWhatIsMissing();
    return {
      ...this.facts,
      hostBuilds: [...this.hostFrames.builds.values()].flatMap((build) => build ?? []),
      originEpochNs: this.originEpochNs?.toString(),
      spoolBytes: sumOf(this.files.values(), ({ size }) => size),
    };
  }

  close(): void {
    for (const file of this.files.values()) file.close();
    this.files.clear();
  }

  private open(paths: string[]): void {
    for (const file of this.files.values()) file.remeasure();
    const files = paths.map((path) => getOrCreate(this.files, path, () => new SpoolFile(path)));
    const headings = files.filter((file) => !this.spools.has(file)).flatMap(readHeading);
    const offsetOf = ({ process }: Heading): bigint =>
      getOrCreate(this.epochOffsets, process.host, () => BigInt(process.epochOffsetNs));
    const epochOf = (heading: Heading): bigint => heading.startNs + offsetOf(heading);
    const [windowEpochNs] = headings
      .flatMap((heading) => (heading.window ? heading.window.startNs + offsetOf(heading) : []))
      .sort((a, b) => Number(a - b));
    if (windowEpochNs !== undefined && this.spools.size === 0) {
      this.originEpochNs = windowEpochNs;
      this.earliestNs = 0;
    }
    for (const heading of headings.sort((a, b) => Number(epochOf(a) - epochOf(b)))) {
      this.originEpochNs ??= epochOf(heading);
      this.spools.set(heading.file, this.openSpool(heading, this.originEpochNs - offsetOf(heading)));
    }
  }

  private processOf({ file, process }: Heading): RecordedProcess {
    const { host, pid, parentPid, loadedNs } = process;
    return getOrCreate(this.processes, loadedNs === undefined ? file : `${host} ${pid} ${loadedNs}`, () => {
      const command = String(process.arguments).split('\0').slice(0, -1);
      const ending = { how: 'unknown' } as const;
      const info: ProcessInfo = { host, pid, parentPid, command, ending, dropped: 0, threadNames: {} };
      const index = this.facts.processes.push(info) - 1;
      return {
        index,
        info,
        host: new HostReader(this.writer, info),
        stacks: new StackReader(this.writer, index, this.hostFrames),
      };
    });
  }

  private openSpool(heading: Heading, originNs: bigint): OpenSpool {
    const { file } = heading;
    const process = this.processOf(heading);
    const bounds = windowIn(heading, originNs);
    if (bounds) process.info.window = bounds;
    const spool = new SpoolContext(
      this.writer,
      this.demangle,
      process.index,
      process.info,
      this.facts.devices,
      originNs,
      bounds?.startNs ?? this.earliestNs,
    );
    const ranges = new RangeReader(spool);
    const window = bounds && new WindowReader(spool, bounds, ranges);
    const regions = new OpenAccReader(spool, process.stacks, this.hostFrames);
    const operators = new OperatorReader(spool);
    const readers: RecordReaders = {
      [RecordType.text]: (body) => spool.texts.set(body.u32(Text.id), body.tail(Text.SIZE).toString()),
      ...factReaders(spool, this.facts, window?.factHandlers),
      ...deviceReaders(spool),
      ...process.host.readers(spool),
      ...process.stacks.readers(spool),
      ...workReaders(spool, this.launchedSymbols),
      ...callReaders(spool),
      ...collectiveReaders(spool),
      ...sampleReaders(spool, file, this.code),
      ...deepReaders(spool, this.code),
      ...this.probes.readers(spool),
      ...this.launchArguments.readers(spool),
      ...ranges.readers,
      ...regions.readers,
      ...operators.readers,
    };
    return { file, process, ranges, regions, operators, window, onRecord: dispatchTo(clippedToWindow(spool, readers)) };
  }

  private async readNewRecords({ file, process, regions, onRecord }: OpenSpool): Promise<void> {
    for (const _ of file.scanNew(onRecord)) {
      await regions.write();
      await process.stacks.write();
      await this.writer.drain();
    }
  }

  private writeCode(): void {
    for (const module of this.code.changedModules(this.launchedSymbols)) {
      this.writer.addModule(module);
      this.launchArguments.onModule(module);
    }
  }

  private noteRegionsOnHost({ regions, process: { info } }: OpenSpool): void {
    const notice = regions.hostNotice();
    if (!notice) return;
    addNotice(this.facts, notice);
    info.problems = [...(info.problems ?? []), notice.code];
  }

  private noteWhatIsMissing(): void {
    const { processes } = this.facts;
    const isUnsampled = processes.some(({ problems }) => problems?.includes(NOT_SAMPLED_FROM_OUTSIDE.code));
    if (isUnsampled && !processes.some(({ usesGpu }) => usesGpu)) addNotice(this.facts, NOT_SAMPLED_FROM_OUTSIDE);
    if (this.code.hasSamples || this.launchedSymbols.size === 0)
      this.facts.notices = this.facts.notices.filter(({ code }) => code !== 'sampling-waits');
    const unreadable = [...this.hostFrames.unreadable];
    if (unreadable.length > 0) {
      this.notice(
        'host-symbols',
        `Host functions in ${listed(unreadable, 2)} have no names: ${unreadable.length > 1 ? 'each' : 'it'} is not here, or has been rebuilt. Report where it ran, or put a copy at that path.`,
      );
    }
    const failures = [...this.code.failures.values()];
    if (failures.length > 0)
      this.notice('code-unreadable', `Some device code could not be read: ${listed(failures, 2)}.`);
  }

  private notice(code: string, text: string): void {
    addNotice(this.facts, { code, text });
  }
}
