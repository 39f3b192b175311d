/** What `--instrument` counted in single launches. */

import { getOrCreate, sumOf, Tally } from '../../base/collections.ts';
import { digestOf } from '../../base/digest.ts';
import { baseName } from '../../base/format.ts';
import { hasShape, isCount, optional, type Shape } from '../../base/shape.ts';
import type { CompiledFile } from '../../binary/dwarf-lines.ts';
import { type CodeModule, type CodeSection, INSTRUCTION_BYTES } from '../../gpu/code/module.ts';
import { invalidPathInModule } from '../../gpu/code/module-shape.ts';
import { accessOf, parseOperation } from '../../gpu/ptx/operations.ts';
import { type Histogram, histogramText } from '../../gpu/sass-metrics.ts';
import type { Row } from '../../profile/tables.ts';
import type { ProfileWriter } from '../../profile/writer.ts';
import {
  AccessCounter,
  BasicBlockCounter,
  BINS,
  COUNTER_BYTES,
  GuardCounter,
  type InstructionProbes,
  type Plan,
  type PlannedFunction,
} from './probe-plan.ts';
import { Probed, RecordType } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

const ID_DIGITS = 16;

const PROBES_SHAPE: Shape = [{ stretch: isCount, ...optional(isCount, 'guard', 'global', 'local', 'shared') }];

type CountRow = Row<'instruction_counts'>;

function rowOf(probes: InstructionProbes, text: string, counters: number[]): CountRow {
  const histogramAt = (first: number): Histogram =>
    Object.fromEntries([...counters.slice(first, first + BINS).entries()].filter(([, count]) => count > 0));
  const threadsIn = (histogram: Histogram): number =>
    sumOf(Object.entries(histogram), ([threads, count]) => Number(threads) * count);
  const accessAt = (first: number | undefined): number[] =>
    first === undefined
      ? []
      : [
          counters[first + AccessCounter.transactions],
          counters[first + AccessCounter.ideal],
          counters[first + AccessCounter.threads] * (accessOf(parseOperation(text))?.bytes ?? NaN),
        ];
  const { stretch, guard } = probes;
  const active = histogramAt(stretch + BasicBlockCounter.active);
  const on = guard === undefined ? undefined : histogramAt(guard + GuardCounter.on);
  const row: CountRow = {
    executed: sumOf(Object.values(active), (count) => count),
    threads: threadsIn(active),
    threads_on: threadsIn(on ?? active),
    divergent:
      guard !== undefined && /^@\S+ (bra|ret|exit)\b/.test(text) ? counters[guard + GuardCounter.divergent] : undefined,
    active_histogram: histogramText(active),
    on_histogram: on && histogramText(on),
  };
  [row.global_sectors, row.ideal_global_sectors, row.global_bytes] = accessAt(probes.global);
  [row.local_sectors, row.ideal_local_sectors, row.local_bytes] = accessAt(probes.local);
  [row.shared_wavefronts, row.ideal_shared_wavefronts, row.shared_bytes] = accessAt(probes.shared);
  return row;
}

function hasProbes({ probes, assembly }: PlannedFunction): boolean {
  return Array.isArray(assembly) && hasShape(probes, PROBES_SHAPE) && probes.length === assembly.length;
}

function sectionOf({ probes: _, frames, ...planned }: PlannedFunction, { demangle }: SpoolContext): CodeSection {
  return {
    ...planned,
    isPtx: true,
    machineCode: new Uint8Array(planned.assembly.length * INSTRUCTION_BYTES),
    routines: [{ name: demangle(planned.symbol), pc: 0 }],
    frames: frames.map((frame) => ({ ...frame, inlined: frame.inlined && demangle(frame.inlined) })),
    ptxLineOf: planned.assembly.map(() => 0),
    ptxText: {},
  };
}

/** Reads the launches of all of a run's processes, which may share their code. */
export class ProbeReader {
  private readonly modules = new Map<string, CodeModule>();

  constructor(private readonly writer: ProfileWriter) {}

  readers(spool: SpoolContext): RecordReaders {
    return { [RecordType.probed]: (body) => this.read(spool, body) };
  }

  private read(spool: SpoolContext, body: RecordBody): void {
    const probed = this.readPlan(spool, body);
    if (!probed) return;
    const { module, plan } = probed;
    const counters = Array.from({ length: body.u32(Probed.counters) }, (_, index) =>
      body.u64(Probed.SIZE + index * COUNTER_BYTES),
    );
    const launch = { process: spool.process, correlation: body.u32(Probed.correlation), module: module.id };
    for (const { symbol, assembly, probes, frames, frameOf } of plan.functions) {
      const blockLengths = new Tally<number>();
      for (const { stretch } of probes) blockLengths.add(stretch, 1);
      for (const [instructionIndex, instructionProbes] of probes.entries()) {
        const row = rowOf(instructionProbes, assembly[instructionIndex], counters);
        if (!row.executed) continue;
        const frame = frames[frameOf[instructionIndex]];
        const place = { file: module.files[frame?.file]?.path, line: frame?.line };
        // A basic block is timed as a whole, and its instructions share its cycles evenly.
        const { stretch } = instructionProbes;
        const cycles = counters[stretch + BasicBlockCounter.cycles] / (blockLengths.get(stretch) ?? 1);
        const pc = instructionIndex * INSTRUCTION_BYTES;
        spool.sink.batch('instruction_counts').add({ ...launch, symbol, pc, ...place, ...row, cycles });
      }
    }
  }

  private readPlan(spool: SpoolContext, body: RecordBody): { module: CodeModule; plan: Plan } | undefined {
    try {
      const json = body.tail(Probed.SIZE + body.u32(Probed.counters) * COUNTER_BYTES).toString();
      const source = spool.text(body, Probed.source) ?? '';
      const plan: Plan = JSON.parse(json);
      if (!plan.functions.every(hasProbes)) return undefined;
      const id = `ptx-${digestOf(json + source, ID_DIGITS)}`;
      const loadedBy = spool.text(body, Probed.launchedBy) || undefined;
      return {
        module: getOrCreate(this.modules, id, () => this.addModule({ id, loadedBy }, plan, source, spool)),
        plan,
      };
    } catch {
      // A damaged record must not cost the user the timeline. Its kernel is reported as not probed.
      return undefined;
    }
  }

  private addModule(
    identity: Pick<CodeModule, 'id' | 'loadedBy'>,
    { architecture, files, functions }: Plan,
    source: string,
    spool: SpoolContext,
  ): CodeModule {
    const sections = functions.map((planned) => sectionOf(planned, spool));
    // An OpenCL program's text is in no file. The compiler names it in angle brackets, or else lists it first.
    const bracketedIndex = files.findIndex(({ path }) => baseName(path).startsWith('<'));
    const programFileIndex = source ? Math.max(0, bracketedIndex) : -1;
    const programFile: CompiledFile = { path: `program-${digestOf(source, ID_DIGITS).slice(0, 6)}.cl` };
    const module = {
      ...identity,
      architecture,
      files: files.map((file, index) => (index === programFileIndex ? programFile : file)),
      sections,
    };
    if (invalidPathInModule(module) !== undefined) throw new Error('The plan is damaged.');
    if (source) this.writer.addSource(programFile, source);
    this.writer.addModule(module);
    return module;
  }
}
