/** Makes a module that holds a probed copy of one kernel. The program's own module is never changed. */

import { HotwarpError } from '../../base/errors.ts';
import { INSTRUCTION_BYTES } from '../../gpu/code/module.ts';
import type { GpuApi } from '../../gpu/device.ts';
import { ptxTarget } from '../../gpu/ptx/facts.ts';
import { calleeOf, operationText } from '../../gpu/ptx/operations.ts';
import { functionOf, type Statement, withoutComments } from '../../gpu/ptx/syntax.ts';
import { COUNTER_BYTES, type Plan, type PlannedFunction } from '../../import/spool/probe-plan.ts';
import { basicBlocksOf, type Instruction, type InstructionIndex, instructionsOf } from './control-flow.ts';
import { type Extract, extractKernel, type PtxFunction } from './extract.ts';
import type { FoundPtx } from './find-ptx.ts';
import { FunctionProbes } from './probe-function.ts';
import { COUNTERS, PROBE_REGISTERS } from './probes.ts';

export interface ProbedLaunch {
  api: GpuApi;
  symbol: string;
  blockThreads: number;
}

export interface ProbedKernel extends Pick<Extract, 'globals' | 'constants'> {
  ptx: string;
  /** There are `copies` sets of `counters` counters, so that SMs do not queue for one. */
  counters: number;
  copies: number;
  plan: Plan;
}

interface ProbedFunction extends PtxFunction {
  instructions: Instruction[];
  probes: FunctionProbes;
}

/** The collector knows these two by name. OpenCL cannot reach variables, so there the first is a last parameter. */
const COUNTERS_NAME = '__hotwarp_counters';
const ADDRESSES_NAME = '__hotwarp_addresses';
const PARAMETER = '__hotwarp_own_counters';

/** The first architecture with `match`, and the first PTX version with `activemask`. */
const LEAST_ARCHITECTURE = 70;
const LEAST_VERSION = 6.2;
/** The driver's compiler has no deadline, and would take minutes over more. */
const MOST_LINES = 100_000;
const MOST_COPIES = 128;
const MOST_COUNTER_BYTES = 2 ** 20;
const REGISTERS_PER_BLOCK = 65_536;
const MOST_REGISTERS = 255;

function withParameter(heading: Statement, parameter: string): string {
  const text = withoutComments(heading.text);
  const end = functionOf(heading)?.end;
  const [, others = '', rest] = /^(?:\s*\(([^)]*)\))?(.*)$/s.exec(text.slice(end)) ?? [];
  return `${text.slice(0, end)}(${[others.trim(), parameter].filter(Boolean).join(',\n\t')})${rest}`;
}

/** Probes need registers, and the block must still fit. An SM deals them out by four warps and eight at a time. */
function registerLimit(heading: string, blockThreads: number): string {
  const limit = 8 * Math.floor(REGISTERS_PER_BLOCK / (128 * Math.ceil(blockThreads / 128)) / 8);
  return limit < MOST_REGISTERS && !/\.(maxnreg|maxntid|reqntid)\b/.test(heading) ? `\n.maxnreg ${limit}\n` : '';
}

function kernelStart({ heading }: PtxFunction, launch: ProbedLaunch, counters: number, copies: number): string[] {
  const isOpenCl = launch.api === 'opencl';
  const text = isOpenCl ? withParameter(heading, `.param .u64 .ptr .global .align 8 ${COUNTERS_NAME}`) : heading.text;
  return [
    `${text.replace(/^\.weak\b|^(?=\.entry)/, isOpenCl ? '' : '.visible ')}${registerLimit(text, launch.blockThreads)}{`,
    ...PROBE_REGISTERS,
    isOpenCl ? `ld.param.u64 ${COUNTERS}, [${COUNTERS_NAME}];` : `mov.u64 ${COUNTERS}, ${COUNTERS_NAME};`,
    'mov.u32 %hw_a, %smid;',
    `and.b32 %hw_a, %hw_a, ${copies - 1};`,
    `mad.wide.u32 ${COUNTERS}, %hw_a, ${counters * COUNTER_BYTES}, ${COUNTERS};`,
  ];
}

function calleeStart({ heading }: PtxFunction): string[] {
  return [
    `${withParameter(heading, `.param .b64 ${PARAMETER}`).replace(/^\.(weak|visible)\s+/, '')}{`,
    ...PROBE_REGISTERS,
    `ld.param.b64 ${COUNTERS}, [${PARAMETER}];`,
  ];
}

/** A register takes each variable's name, and holds the address of the program's own. */
function globalAddresses({ uses }: PtxFunction, globals: string[]): string[] {
  return globals.flatMap((name, index) =>
    uses.has(name) ? [`.reg .b64 ${name};`, `ld.const.u64 ${name}, [${ADDRESSES_NAME}+${8 * index}];`] : [],
  );
}

function callWithCounters(call: Instruction): string {
  const argumentsIndex = call.operands.indexOf(calleeOf(call) ?? '') + 1;
  const passed = [call.operands[argumentsIndex]?.slice(1, -1), COUNTERS].filter(Boolean);
  return `${operationText({ ...call, operands: [...call.operands.slice(0, argumentsIndex), `(${passed.join()})`] })};`;
}

function bodyOf({ body, instructions, probes }: ProbedFunction, isProbed: (name?: string) => boolean): string[] {
  const calls = new Map(
    instructions.filter((instruction) => isProbed(calleeOf(instruction))).map((call) => [call.statement, call]),
  );
  return body.slice(1).flatMap((statement) => {
    const call = calls.get(statement);
    const kept = /^\.loc\s/.test(statement.text) ? [] : [call ? callWithCounters(call) : statement.text];
    return [...(probes.before.get(statement) ?? []), ...kept, ...(probes.after.get(statement) ?? [])];
  });
}

function planOf(ptxFunction: ProbedFunction): Omit<PlannedFunction, 'frames' | 'frameOf'> {
  const pcOf = (index: InstructionIndex): number => index * INSTRUCTION_BYTES;
  return {
    symbol: ptxFunction.name,
    isKernel: functionOf(ptxFunction.heading)?.isKernel === true,
    assembly: ptxFunction.instructions.map(operationText),
    calls: ptxFunction.instructions.flatMap((instruction, index) =>
      instruction.name === 'call' ? { pc: pcOf(index), symbol: calleeOf(instruction) ?? '' } : [],
    ),
    jumpTables: ptxFunction.instructions.flatMap(({ targets }, index) =>
      targets.length ? { pc: pcOf(index), targets: targets.map(pcOf) } : [],
    ),
    probes: ptxFunction.probes.probes,
  };
}

export function rewriteKernel({ module, lines }: FoundPtx, launch: ProbedLaunch): ProbedKernel {
  const { preamble, functions, globals, constants } = extractKernel(module, launch.symbol, launch.api);
  const architecture = ptxTarget(preamble.join('\n'))?.architecture ?? 0;
  if (architecture < LEAST_ARCHITECTURE)
    throw new HotwarpError(
      `the PTX is for sm_${architecture}, which lacks what probes use. Compile with -arch=sm_70 or later`,
    );

  let counters = 0;
  const allocate = (count: number): number => {
    counters += count;
    return counters - count;
  };
  const isProbed = (name?: string): boolean => functions.some((ptxFunction) => ptxFunction.name === name);
  const probed = functions.map((ptxFunction) => {
    const instructions = instructionsOf(ptxFunction.body);
    const { frames, frameOf } = lines.of(ptxFunction.name, ptxFunction.body);
    const probes = new FunctionProbes(instructions, ptxFunction.body, allocate);
    const inlinedCalls = frameOf.map((index) => `${frames[index]?.caller} ${frames[index]?.inlined}`);
    for (const block of basicBlocksOf(instructions, inlinedCalls)) probes.add(block);
    return { ...ptxFunction, instructions, probes, frames, frameOf };
  });

  const fitting = Math.floor(Math.log2(MOST_COUNTER_BYTES / (counters * COUNTER_BYTES)));
  const copies = Math.min(MOST_COPIES, 2 ** Math.max(0, fitting));
  const ptx = [
    ...preamble.map((text) =>
      Number(/^\.version\s+(.*)/.exec(text)?.[1]) < LEAST_VERSION ? `.version ${LEAST_VERSION}` : text,
    ),
    ...(launch.api === 'cuda' ? [`.visible .global .align 8 .u64 ${COUNTERS_NAME}[${counters * copies}];`] : []),
    ...(globals.length > 0 ? [`.visible .const .align 8 .u64 ${ADDRESSES_NAME}[${globals.length}];`] : []),
    ...probed.flatMap((ptxFunction) => [
      ...(ptxFunction.name === launch.symbol
        ? kernelStart(ptxFunction, launch, counters, copies)
        : calleeStart(ptxFunction)),
      ...ptxFunction.probes.registers,
      ...globalAddresses(ptxFunction, globals),
      ...bodyOf(ptxFunction, isProbed),
    ]),
  ];
  if (ptx.length > MOST_LINES) throw new HotwarpError('the probed copy would take too long to compile');
  const planned = probed
    .map((ptxFunction) => ({ ...planOf(ptxFunction), frames: ptxFunction.frames, frameOf: ptxFunction.frameOf }))
    .reverse();
  const plan = { architecture, files: lines.files, functions: planned };
  return { ptx: `${ptx.join('\n')}\n`, counters, copies, globals, constants, plan };
}
