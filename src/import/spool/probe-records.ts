/** What `--instrument` counted in single launches. */

import { createHash } from 'node:crypto';
import { sumOf, Tally } from '../../base/collections.ts';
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
  BINS,
  GuardCounter,
  type InstructionProbes,
  type Plan,
  type PlannedFunction,
  StretchCounter,
} from './probe-plan.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

const PROBED_BYTES = 16;
const COUNTER_BYTES = 8;
const PROBES_SHAPE: Shape = [{ stretch: isCount, ...optional(isCount, 'guard', 'global', 'local', 'shared') }];

type CountRow = Row<'instruction_counts'>;

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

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
  const active = histogramAt(stretch + StretchCounter.active);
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

function sectionOf({ probes: _, frames, ...own }: PlannedFunction, { demangle }: SpoolContext): CodeSection {
  return {
    ...own,
    isPtx: true,
    machineCode: new Uint8Array(own.assembly.length * INSTRUCTION_BYTES),
    routines: [{ name: demangle(own.symbol), pc: 0 }],
    frames: frames.map((frame) => ({ ...frame, inlined: frame.inlined && demangle(frame.inlined) })),
    ptxLineOf: own.assembly.map(() => 0),
    ptxText: {},
  };
}

/** Reads the launches of all of a run's processes, which may share their code. */
export class ProbeReader {
  private readonly modules = new Map<string, CodeModule>();

  constructor(private readonly writer: ProfileWriter) {}

  readers(spool: SpoolContext): RecordReaders {
    return { [RecordType.probed]: [PROBED_BYTES, (body) => this.read(spool, body)] };
  }

  private read(spool: SpoolContext, body: RecordBody): void {
    const planAt = PROBED_BYTES + body.u32(4) * COUNTER_BYTES;
    let [id, plan]: [string?, Plan?] = [];
    try {
      const [text, source] = [body.tail(planAt).toString(), spool.text(body, 8) ?? ''];
      id = `ptx-${digestOf(text + source)}`;
      plan = JSON.parse(text) as Plan;
      if (!plan.functions.every(hasProbes)) return;
      if (!this.modules.has(id))
        this.addModule({ id, loadedBy: spool.text(body, 12) || undefined }, plan, source, spool);
    } catch {
      // A damaged record must not cost the user the timeline. Its kernel is reported as not probed.
      return;
    }
    const counters = Array.from({ length: body.u32(4) }, (_, index) => body.u64(PROBED_BYTES + index * COUNTER_BYTES));
    const launch = { process: spool.process, correlation: body.u32(0), module: id };
    for (const { symbol, assembly, probes, frames, frameOf } of plan.functions) {
      const lengths = new Tally<number>();
      for (const { stretch } of probes) lengths.add(stretch, 1);
      for (const [at, own] of probes.entries()) {
        const [row, frame] = [rowOf(own, assembly[at], counters), frames[frameOf[at]]];
        const place = { file: this.modules.get(id)?.files[frame?.file]?.path, line: frame?.line };
        const cycles = counters[own.stretch + StretchCounter.cycles] / (lengths.get(own.stretch) ?? 1);
        if (row.executed)
          spool.sink
            .batch('instruction_counts')
            .add({ ...launch, symbol, pc: at * INSTRUCTION_BYTES, ...place, ...row, cycles });
      }
    }
  }

  private addModule(
    identity: Pick<CodeModule, 'id' | 'loadedBy'>,
    { architecture, files, functions }: Plan,
    source: string,
    spool: SpoolContext,
  ): void {
    const sections = functions.map((own) => sectionOf(own, spool));
    // An OpenCL program's text is in no file. The compiler names it in angle brackets, or else lists it first.
    const own = source
      ? Math.max(
          0,
          files.findIndex(({ path }) => baseName(path).startsWith('<')),
        )
      : -1;
    const text: CompiledFile = { path: `program-${digestOf(source).slice(0, 6)}.cl` };
    const module = {
      ...identity,
      architecture,
      files: files.map((file, index) => (index === own ? text : file)),
      sections,
    };
    if (invalidPathInModule(module) !== undefined) throw new Error('The plan is damaged.');
    if (source) this.writer.addSource(text, source);
    this.writer.addModule(module);
    this.modules.set(module.id, module);
  }
}
