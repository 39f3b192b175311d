/**
 * Finds a process's step time and its kernels' costliest lines, as `steps` and `report` do: the newest segments become
 * a small profile, which their analyses read. Only the code and other definitions last from one inspection to the next.
 */

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { LineCost } from '../../analysis/attribution/types.ts';
import { loadKernelAnalyses } from '../../analysis/kernels/analyses.ts';
import { removeIfInterrupted } from '../../base/unfinished.ts';
import { partOf } from '../../binary/byte-source.ts';
import type { Demangler } from '../../binary/demangle.ts';
import { Elf } from '../../binary/elf.ts';
import type { CodeModule, CodeSection } from '../../gpu/code/module.ts';
import { forEachRecord } from '../../import/ring/records.ts';
import { RingReader } from '../../import/ring/ring-folder.ts';
import { ArgumentReader } from '../../import/spool/argument-records.ts';
import { callReaders } from '../../import/spool/call-records.ts';
import { CodeCollector } from '../../import/spool/code-collector.ts';
import { RangeReader } from '../../import/spool/range-records.ts';
import { Module, RecordType, Text } from '../../import/spool/records.generated.ts';
import { sampleReaders } from '../../import/spool/sample-records.ts';
import { dispatchTo, type RecordBody, type RecordReaders } from '../../import/spool/spool-file.ts';
import { workReaders } from '../../import/spool/work-records.ts';
import { SourceRoots } from '../../profile/source-files.ts';
import { ProfileStore } from '../../profile/store.ts';
import { ProfileWriter } from '../../profile/writer.ts';
import { Definitions, type Watched } from './definitions.ts';
import { recentStepNs } from './recent-steps.ts';
import type { LiveKernel } from './types.ts';

export interface InspectionOrder {
  /** The segments from `first` on, and below `end`. */
  first: number;
  end: number;
  /** They hold all the work before this time. */
  settledNs: number;
  /** The kernels whose lines are wanted. */
  kernels: string[];
}

export interface Inspection {
  stepNs?: number;
  /** Whether any inspection of the process has met PC samples. */
  hasSamples: boolean;
  /** By the kernel's name. */
  code: Map<string, Pick<LiveKernel, 'line' | 'lineInfo'>>;
}

async function codeOf(store: ProfileStore, names: string[]): Promise<Inspection['code']> {
  if (names.length === 0) return new Map();
  const { summaries, analyse } = await loadKernelAnalyses(store);
  const reports = summaries.filter(({ name }) => names.includes(name)).map((summary) => analyse(summary).report);
  // A line's cause is left out, since it rests on launch arguments, which few launches have.
  const costliest = ([first]: LineCost[]): LiveKernel['line'] =>
    first && { file: first.file, line: first.line, share: first.share, text: first.text };
  return new Map(reports.map(({ name, lines = [], lineInfo = false }) => [name, { line: costliest(lines), lineInfo }]));
}

export class Inspector {
  private readonly definitions: Definitions;
  private readonly code: CodeCollector;
  private readonly modules = new Map<string, CodeModule>();
  private readonly sourceRoots = new SourceRoots().trustingPaths();
  private readonly launchedSymbols = new Set<string>();
  private readonly workReaders: RecordReaders;
  private readonly sampleReaders: RecordReaders;

  constructor(
    private readonly watched: Watched,
    demangle: Demangler,
  ) {
    this.definitions = new Definitions(watched, demangle);
    this.code = new CodeCollector(demangle);
    const { spool, file } = this.definitions;
    this.workReaders = workReaders(spool, this.launchedSymbols);
    this.sampleReaders = sampleReaders(spool, file, this.code);
  }

  async inspect(order: InspectionOrder): Promise<Inspection> {
    const folder = mkdtempSync(join(tmpdir(), 'hotwarp-top-'));
    const forget = removeIfInterrupted(folder);
    let store: ProfileStore | undefined;
    try {
      await this.convert(order, folder);
      store = await ProfileStore.open([folder], this.sourceRoots, { isTemporary: true });
      const stepNs = await recentStepNs(store, order.settledNs);
      return { stepNs, hasSamples: this.code.hasSamples, code: await codeOf(store, order.kernels) };
    } finally {
      store?.close();
      rmSync(folder, { recursive: true, force: true });
      forget();
    }
  }

  close(): void {
    this.definitions.file.close();
  }

  private async convert(order: InspectionOrder, folder: string): Promise<void> {
    const { definitions } = this;
    definitions.catchUp({
      [RecordType.module]: (body) => this.hasLines(body) && this.sampleReaders[RecordType.module](body),
    });
    const writer = await ProfileWriter.open(folder, this.sourceRoots);
    try {
      const launchArguments = new ArgumentReader();
      const ofLines =
        order.kernels.length > 0 ? { ...this.sampleReaders, ...launchArguments.readers(definitions.spool) } : {};
      await definitions.writingTo(writer, () => this.readEvents(order, ofLines, writer));
      for (const module of this.modulesOf(order.kernels)) {
        writer.addModule(module);
        launchArguments.onModule(module);
      }
      launchArguments.finish(writer);
      await writer.finish(definitions.facts);
    } finally {
      writer.close();
    }
  }

  /** The code of libraries is large and has no lines, so no more than its list of sections is ever read. */
  private hasLines(module: RecordBody): boolean {
    try {
      const image = partOf(this.definitions.file, module.position + Module.SIZE, module.length - Module.SIZE);
      return new Elf(image).section('.debug_line') !== undefined;
    } catch {
      return false;
    }
  }

  private async readEvents({ first, end }: InspectionOrder, more: RecordReaders, writer: ProfileWriter): Promise<void> {
    const { spool } = this.definitions;
    const ranges = new RangeReader(spool);
    // A program may name each of its ranges anew, so the segments' own texts must not be kept.
    const ownTexts: number[] = [];
    const textReaders: RecordReaders = {
      [RecordType.text]: (body) => {
        const id = body.u32(Text.id);
        if (!spool.texts.has(id)) ownTexts.push(id);
        spool.texts.set(id, body.tail(Text.SIZE).toString());
      },
    };
    const read = dispatchTo({ ...this.workReaders, ...callReaders(spool), ...ranges.readers, ...more, ...textReaders });
    for (const { segment } of new RingReader(this.watched.ring).pieces(first, end)) {
      // A carried range is not whole, but later ones may share its name.
      forEachRecord(segment.carried, dispatchTo(textReaders));
      forEachRecord(segment.events, read);
      await writer.drain();
    }
    for (const id of ownTexts) spool.texts.delete(id);
  }

  private modulesOf(kernels: string[]): CodeModule[] {
    if (kernels.length === 0) return [];
    for (const module of this.code.changedModules(this.launchedSymbols)) this.modules.set(module.id, module);
    const isWanted = ({ routines }: CodeSection): boolean => kernels.includes(routines[0].name);
    return [...this.modules.values()].filter(({ sections }) => sections.some(isWanted));
  }
}
