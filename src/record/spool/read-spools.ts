/** Reads the spools of one run into a profile. */

import { type Demangler, loadDemangler } from '../../binary/demangle.ts';
import { getOrCreate, sumOf } from '../../model/collections.ts';
import type { ProcessInfo, ProfileFacts } from '../../model/manifest.ts';
import { listed } from '../../model/units.ts';
import type { ProfileWriter } from '../../store/profile-writer.ts';
import type { RunFile } from '../run-file.ts';
import { ArgumentReader } from './argument-records.ts';
import { callReaders } from './call-records.ts';
import { CodeCollector } from './code-collector.ts';
import { deepReaders } from './deep-records.ts';
import { deviceReaders } from './device-records.ts';
import { addNotice, factReaders } from './fact-records.ts';
import { FACT_BYTES, type ProcessFact, parseFact } from './facts.ts';
import { HostFrames } from './host-frames.ts';
import { HostReader } from './host-records.ts';
import { ProbeReader } from './probe-records.ts';
import { RangeReader } from './range-records.ts';
import { sampleReaders } from './sample-records.ts';
import { type RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType, SpoolFile } from './spool-file.ts';
import { StackReader } from './stack-records.ts';
import { workReaders } from './work-records.ts';

interface Heading {
  file: SpoolFile;
  process: ProcessFact;
  startNs: bigint;
}

const HEADING_CHUNK_BYTES = 4096;

/** The first record, which names the process. A spool cut before its end holds nothing. */
function readHeading(file: SpoolFile): Heading[] {
  const headings: Heading[] = [];
  let isRead = false;
  const onRecord = (body: RecordBody): void => {
    const process = !isRead && body.type === RecordType.fact && body.length > FACT_BYTES ? parseFact(body) : undefined;
    if (process?.kind === 'process' && /^-?\d+$/.test(process.epochOffsetNs))
      headings.push({ file, process, startNs: body.big(0) });
    isRead = true;
  };
  for (const _ of file.scan(onRecord, HEADING_CHUNK_BYTES)) if (isRead) break;
  return headings;
}

class RunReader {
  readonly facts: ProfileFacts = { source: { format: 'hotwarp' }, processes: [], devices: [], notices: [] };
  private readonly code: CodeCollector;
  private readonly probes: ProbeReader;
  private readonly hostFrames: HostFrames;
  private readonly launchArguments = new ArgumentReader();
  private readonly launchedSymbols = new Set<string>();

  constructor(
    private readonly writer: ProfileWriter,
    private readonly demangle: Demangler,
  ) {
    this.code = new CodeCollector(demangle);
    this.probes = new ProbeReader(writer);
    this.hostFrames = new HostFrames(demangle, this.launchedSymbols);
  }

  async read({ file, process }: Heading, originNs: bigint): Promise<void> {
    const { host, pid, parentPid } = process;
    const command = String(process.arguments).split('\0').slice(0, -1);
    const info: ProcessInfo = {
      host,
      pid,
      parentPid,
      command,
      ending: { how: 'unknown' },
      dropped: 0,
      threadNames: {},
    };
    const index = this.facts.processes.push(info) - 1;
    const spool = new SpoolContext(this.writer, this.demangle, index, info, this.facts.devices, originNs);
    const [ranges, hostReader, stacks] = [
      new RangeReader(spool),
      new HostReader(spool),
      new StackReader(spool, this.hostFrames),
    ];
    const readers: RecordReaders = {
      [RecordType.text]: [4, (body) => spool.texts.set(body.u32(0), body.tail(4).toString())],
      ...factReaders(spool, this.facts),
      ...deviceReaders(spool),
      ...hostReader.readers,
      ...stacks.readers,
      ...workReaders(spool, this.launchedSymbols),
      ...callReaders(spool),
      ...sampleReaders(spool, file, this.code),
      ...deepReaders(spool, this.code),
      ...this.probes.readers(spool),
      ...this.launchArguments.readers(spool),
      ...ranges.readers,
    };
    const onRecord = (body: RecordBody): void => {
      // A type that a later collector added is passed over.
      const reader = readers[body.type];
      if (reader && body.length >= reader[0]) reader[1](body);
    };
    for (const _ of file.scan(onRecord)) {
      await stacks.write();
      await this.writer.drain();
    }
    ranges.finish();
    hostReader.finish();
    await stacks.write(1);
    if (file.damagedAt !== undefined)
      this.notice('spool-damaged', `${file.path} is damaged at byte ${file.damagedAt}. All before that was read.`);
  }

  finish(): void {
    for (const module of this.code.finish(this.launchedSymbols)) {
      this.writer.addModule(module);
      this.launchArguments.onModule(module);
    }
    this.launchArguments.finish(this.writer);
    this.facts.hostBuilds = [...this.hostFrames.builds.values()].flatMap((build) => build ?? []);
    const unreadable = [...this.hostFrames.unreadable];
    if (unreadable.length > 0) {
      this.notice(
        'host-symbols',
        `Host functions in ${listed(unreadable, 2)} have no names: it is not here, or has been rebuilt. Report where it ran, or put a copy at that path.`,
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

export async function readSpools(
  paths: string[],
  run: RunFile | undefined,
  writer: ProfileWriter,
): Promise<ProfileFacts> {
  const files: SpoolFile[] = [];
  try {
    for (const path of paths) files.push(new SpoolFile(path));
    const headings = files.flatMap(readHeading);
    // Processes of one host share their clock, so one offset for all keeps them exactly in step.
    const offsets = new Map<string, bigint>();
    const offsetOf = ({ process }: Heading): bigint =>
      getOrCreate(offsets, process.host, () => BigInt(process.epochOffsetNs));
    const epochOf = (heading: Heading): bigint => heading.startNs + offsetOf(heading);
    headings.sort((a, b) => Number(epochOf(a) - epochOf(b)));
    const origin = run ? BigInt(run.startEpochNs) : headings[0] && epochOf(headings[0]);

    const reader = new RunReader(writer, await loadDemangler());
    for (const heading of headings) await reader.read(heading, origin - offsetOf(heading));
    reader.finish();
    return { ...reader.facts, originEpochNs: origin?.toString(), spoolBytes: sumOf(files, ({ size }) => size) };
  } finally {
    for (const file of files) file.close();
  }
}
