/** The tables of `nvprof --source-level-analysis`: PC samples and counts for each instruction. */

import { getOrCreate } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { ACTIVITY } from '../cupti-rows.ts';
import { instructionAt, ListedCode, type ListedInstruction, type ListedLaunch } from '../listed-code.ts';
import type { SqliteRow, Tables } from '../sqlite-tables.ts';
import type { Trace } from '../trace.ts';

export type Strings = Map<number | undefined, string>;

/** CUPTI's older reasons, by number, under today's nearest names. */
const STALLS = [
  'misc',
  'selected',
  'no_instructions',
  'wait',
  'long_scoreboard',
  'tex_throttle',
  'barrier',
  'imc_miss',
  'math_pipe_throttle',
  'lg_throttle',
  'not_selected',
  'misc',
  'sleeping',
];
const IS_LOAD = 0x100;
const SIZE_MASK = 0xff;
const SIZE_SUFFIXES: Record<number, string> = { 1: '.U8', 2: '.U16', 8: '.64', 16: '.128' };
/** Keeps the instructions of called functions apart from the kernel's. */
const FUNCTION_SPACING = 2 ** 32;

function accessText(space: 'G' | 'S', flags = 0): string {
  return `${flags & IS_LOAD ? 'LD' : 'ST'}${space}${SIZE_SUFFIXES[flags & SIZE_MASK] ?? ''}`;
}

/** `kernels` has the name of each measured launch, by correlation id. */
export async function readSourceLevel(
  tables: Tables,
  trace: Trace,
  strings: Strings,
  kernels: Map<number | undefined, string>,
): Promise<void> {
  const places = new Map<number | undefined, Place | undefined>();
  await tables.each(`${ACTIVITY}SOURCE_LOCATOR`, (row) => {
    const file = strings.get(row.number('fileName'));
    const line = row.number('lineNumber');
    places.set(row.number('id'), file && line ? { file, line } : undefined);
  });
  const functions = new Map<number | undefined, string | undefined>();
  await tables.each(`${ACTIVITY}FUNCTION`, (row) => functions.set(row.number('id'), strings.get(row.number('name'))));

  const launches = new Map<number | undefined, ListedLaunch>();
  const eachInstruction = (
    table: string,
    use: (instruction: ListedInstruction, row: SqliteRow) => void,
  ): Promise<void> =>
    tables.each(ACTIVITY + table, (row) => {
      const correlation = row.id('correlationId');
      const functionId = row.number('functionId') ?? 0;
      const symbol = kernels.get(correlation) ?? functions.get(functionId) ?? '(unnamed)';
      const launch = getOrCreate(launches, correlation, () => ({
        symbol,
        process: trace.process(),
        correlation,
        instructions: new Map(),
      }));
      const instruction = instructionAt(
        launch,
        (functions.get(functionId) === symbol ? 0 : functionId * FUNCTION_SPACING) + (row.number('pcOffset') ?? 0),
      );
      instruction.place ??= places.get(row.number('sourceLocatorId'));
      // The tables of accesses count only the threads that are predicated on.
      instruction.counts.executed ??= row.number('executed');
      instruction.counts.threads ??= row.number('threadsExecuted');
      instruction.counts.threads_on ??= row.number('notPredOffThreadsExecuted') ?? row.number('threadsExecuted');
      use(instruction, row);
    });

  await eachInstruction('INSTRUCTION_EXECUTION', () => undefined);
  await eachInstruction('GLOBAL_ACCESS', (instruction, row) => {
    instruction.text = accessText('G', row.number('flags'));
    Object.assign(instruction.counts, {
      global_sectors: row.number('l2_transactions'),
      ideal_global_sectors: row.number('theoreticalL2Transactions'),
    });
  });
  await eachInstruction('SHARED_ACCESS', (instruction, row) => {
    instruction.text = accessText('S', row.number('flags'));
    Object.assign(instruction.counts, {
      shared_wavefronts: row.number('sharedTransactions'),
      ideal_shared_wavefronts: row.number('theoreticalSharedTransactions'),
    });
  });
  await eachInstruction('BRANCH', (instruction, row) => {
    instruction.text = '@P BRA';
    instruction.counts.divergent = row.number('diverged');
  });
  await eachInstruction('PC_SAMPLING', ({ samples }, row) => {
    const stall = STALLS[row.number('stallReason') ?? 0] ?? 'misc';
    const sampleCount = row.number('samples') ?? 0;
    const sums = getOrCreate(samples, stall, () => [0, 0]);
    sums[0] += sampleCount;
    sums[1] += row.number('latencySamples') ?? (stall.endsWith('selected') ? 0 : sampleCount);
  });
  await tables.each(`${ACTIVITY}PC_SAMPLING_RECORD_INFO`, (row) =>
    Object.assign(launches.get(row.id('correlationId')) ?? {}, { periodCycles: row.number('samplingPeriodInCycles') }),
  );
  const code = new ListedCode(trace);
  for (const launch of launches.values()) code.add(launch);
}
