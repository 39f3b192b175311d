// Runs PTX a warp at a time, with just the instructions that the probes and the tests' kernels use. Of a warp's
// threads, those furthest behind run next, so that they meet again after a branch. The clock counts instructions.

import { calleeOf } from '../../dist/gpu/ptx/operations.js';
import { functionOf, parsePtx } from '../../dist/gpu/ptx/syntax.js';
import { instructionsOf } from '../../dist/record/instrument/control-flow.js';
import { arithmeticOf, BINARY, decode, encode } from './ptx-arithmetic.js';

/** Where each space lies among generic addresses. */
const WINDOWS = { shared: 0x7000n << 32n, local: 0x7100n << 32n };
const VARIABLE =
  /\.(global|const|shared|local)\s+(?:\.align \d+\s+)?\.[bsuf](\d+)\s+([\w$]+)(?:\[(\d*)\])?(?:\s*=\s*\{?([^};]*))?/;

/** Bytes that were never written hold `wordAt(index of their word)`. */
export class Memory {
  bytes = new Map();

  constructor(wordAt = () => 0) {
    this.wordAt = wordAt;
  }

  read(address, size) {
    let value = 0n;
    for (let at = Number(address) + size - 1; at >= address; at--)
      value = (value << 8n) | BigInt(this.bytes.get(at) ?? (this.wordAt(Math.floor(at / 4)) >>> (8 * (at % 4))) & 255);
    return value;
  }

  write(address, size, value) {
    for (let at = 0; at < size; at++) this.bytes.set(Number(address) + at, Number((value >> BigInt(8 * at)) & 255n));
  }
}

const listOf = (operand = '') =>
  operand
    .replace(/^[({]|[)}]$/g, '')
    .split(',')
    .filter(Boolean);
const maskOf = (threads) => threads.reduce((mask, { lane }) => mask | (1n << BigInt(lane)), 0n);
const spaceAt = (address) => Object.keys(WINDOWS).find((space) => address >> 32n === WINDOWS[space] >> 32n) ?? 'global';

export class PtxMachine {
  /** The addresses of variables, each within its space. */
  variables = new Map();
  functions = new Map();
  numbers = new Map();
  clock = 0n;
  /** Called for each instruction of a warp with { symbol, at, active, on, accesses: [{ lane, space, address }] }. */
  onExecuted = () => {};

  constructor(text, memory = new Memory()) {
    this.memory = memory;
    const free = { global: 1n << 44n, const: 1n << 45n, shared: 0n, local: 0n };
    for (const declaration of parsePtx(text).declarations) {
      const { body = [], text: heading } = declaration;
      for (const { text: own } of [declaration, ...body].filter(({ kind }) => kind === 'directive')) {
        const [, space, bits, name, count = 1, values] = (!own.includes('.param') && VARIABLE.exec(own)) || [];
        if (!name) continue;
        this.variables.set(name, free[space]);
        for (const [index, value] of listOf(values).entries())
          if (/^\s*\d/.test(value)) memory.write(free[space] + BigInt((index * bits) / 8), bits / 8, BigInt(value));
        free[space] += BigInt(Math.ceil(((count || 4096) * bits) / 8 / 128) * 128);
      }
      if (body.length === 0) continue;
      const parameters = [...heading.matchAll(/\.param[^,()]*?([\w$]+)\s*(?:\[\d+\])?\s*[,)]/g)].map(
        ([, name]) => name,
      );
      const steps = instructionsOf(body).map((step) => ({ ...step, compute: arithmeticOf(step.opcode) }));
      this.functions.set(functionOf(declaration).name, { parameters, steps });
    }
  }

  /** `blocks` are those of the grid to run. */
  launch(symbol, { grid = 1, block: [x, y = 1], blocks = Array.from({ length: grid }, (_, index) => index), values }) {
    const { parameters } = this.functions.get(symbol);
    for (const block of blocks) {
      const shared = new Memory();
      const threads = Array.from({ length: x * y }, (_, index) => {
        const lane = index % 32;
        const own = {
          '%tid.x': index % x,
          '%tid.y': Math.floor(index / x),
          '%ntid.x': x,
          '%ntid.y': y,
          '%ctaid.x': block,
          '%nctaid.x': grid,
          '%smid': block,
          '%laneid': lane,
          '%lanemask_lt': 2 ** lane - 1,
          '%envreg3': 0,
        };
        const passed = new Map(parameters.map((name) => [name, new Memory()]));
        for (const [at, name] of parameters.entries()) passed.get(name).write(0, 8, BigInt(values[at]));
        return { lane, own, shared, local: new Memory(), registers: new Map(), passed };
      });
      this.runBlock(symbol, threads);
    }
  }

  runBlock(symbol, threads) {
    let ready = Array.from({ length: Math.ceil(threads.length / 32) }, (_, index) =>
      this.run(symbol, threads.slice(32 * index, 32 * index + 32)),
    );
    for (let waiting = []; ready.length > 0; this.clock++) {
      ready = ready.filter((warp) => {
        const { done, value: isAtBarrier } = warp.next();
        if (isAtBarrier) waiting.push(warp);
        return !done && !isAtBarrier;
      });
      if (ready.length === 0) [ready, waiting] = [waiting, []];
    }
  }

  *run(symbol, threads) {
    const { steps } = this.functions.get(symbol);
    const next = new Map(threads.map((thread) => [thread, 0]));
    let owesWait = false;
    for (let at = 0; at < steps.length; at = Math.min(...next.values())) {
      const step = steps[at];
      // As on a GPU, a warp runs on past a barrier until it needs memory or leaves.
      const mustWait = /^(ld|st|red|atom|bar|bra|brx|call|ret|exit)$/.test(step.name);
      if (owesWait && mustWait) yield true;
      owesWait = step.opcode === 'bar.sync' || (owesWait && !mustWait);
      const active = threads.filter((thread) => next.get(thread) === at);
      const on = step.guard ? active.filter((thread) => this.value(thread, step.guard)) : active;
      for (const thread of active) next.set(thread, at + 1);
      const accesses = [];
      if (step.name === 'call') yield* this.call(step, on);
      else if (/^(bra|brx|ret|exit)$/.test(step.name)) {
        const choice = (thread) => (step.name === 'brx' ? this.value(thread, step.operands[0]) : 0);
        for (const thread of on) next.set(thread, step.targets[choice(thread)] ?? Infinity);
      } else if (/^(activemask|vote|match|shfl)$/.test(step.name)) this.acrossWarp(step, on);
      else if (step.name !== 'bar') for (const thread of on) this.execute(step, thread, accesses);
      this.onExecuted({ symbol, at, active: active.length, on: on.length, accesses });
      yield false;
    }
  }

  *call(step, threads) {
    const callee = calleeOf(step);
    const given = step.operands.filter((operand) => operand !== callee).flatMap(listOf);
    const inside = threads.map((thread) => {
      const passed = this.functions.get(callee).parameters.map((name, at) => {
        const parameter = this.parameter(thread, given[at]);
        if (thread.registers.has(given[at])) parameter.write(0, 8, this.value(thread, given[at]));
        return [name, parameter];
      });
      return { ...thread, registers: new Map(), passed: new Map(passed) };
    });
    if (inside.length > 0) yield* this.run(callee, inside);
  }

  acrossWarp({ name, opcode, operands }, threads) {
    const [[target], source] = [operands[0].split('|'), operands[1]];
    const mask = maskOf(threads);
    // A mask that named a thread which is elsewhere would make these wait for it.
    if (
      name !== 'activemask' &&
      threads.some((thread) => BigInt.asUintN(32, this.value(thread, operands.at(-1))) !== mask)
    )
      throw new Error(`${opcode} names other threads than the active ones`);
    const values = new Map(threads.map((thread) => [thread.lane, source && this.value(thread, source)]));
    const matches = new Map();
    for (const [lane, value] of values) matches.set(value, (matches.get(value) ?? 0n) | (1n << BigInt(lane)));
    const resultFor = (thread) => {
      if (name === 'activemask') return mask;
      if (opcode.startsWith('match.any')) return matches.get(values.get(thread.lane));
      if (opcode.startsWith('shfl.sync.bfly')) return values.get(thread.lane ^ Number(this.value(thread, operands[2])));
      const ballot = matches.get(1n) ?? 0n;
      return { ballot, all: BigInt(ballot === mask) }[opcode.split('.')[2]];
    };
    for (const thread of threads) thread.registers.set(target, resultFor(thread));
  }

  execute(step, thread, accesses) {
    const {
      name,
      opcode,
      compute,
      operands: [target, ...sources],
    } = step;
    if (/^(ld|st|atom|red)$/.test(name)) return this.access(step, thread, accesses);
    const values = sources.map((source) => this.value(thread, source));
    const space = /global|shared|local/.exec(opcode)?.[0];
    if (name === 'cvta')
      return thread.registers.set(target, values[0] + (opcode.includes('.to.') ? -1n : 1n) * (WINDOWS[space] ?? 0n));
    if (name === 'isspacep') return thread.registers.set(target, BigInt(spaceAt(values[0]) === space));
    if (!compute) throw new Error(`The machine lacks ${opcode}`);
    return thread.registers.set(target, compute(...values));
  }

  access({ name, opcode, operands }, thread, accesses) {
    const place = operands.find((operand) => operand.startsWith('[')).slice(1, -1);
    const type = opcode.split('.').at(-1);
    const size = type.slice(1) / 8;
    let [memory, address] = [];
    if (opcode.includes('.param'))
      [memory, address] = [this.parameter(thread, place.split('+')[0]), BigInt(place.split('+')[1] ?? 0)];
    else {
      const named = /global|const|shared|local/.exec(opcode)?.[0];
      const space = named ?? spaceAt(this.value(thread, place));
      [memory, address] = [
        thread[space] ?? this.memory,
        BigInt.asUintN(space in WINDOWS ? 32 : 64, this.value(thread, place)),
      ];
      if (space !== 'const') accesses.push({ lane: thread.lane, space, address: Number(address) });
    }
    for (const [index, register] of listOf(name === 'ld' ? operands[0] : operands.at(-1)).entries()) {
      const at = address + BigInt(index * size);
      const old = name === 'st' ? 0n : memory.read(at, size);
      const given = name === 'ld' ? 0n : this.value(thread, register);
      if (name === 'ld' || name === 'atom') thread.registers.set(name === 'ld' ? register : operands[0], old);
      if (name === 'st') memory.write(at, size, given);
      else if (name !== 'ld')
        memory.write(at, size, encode(BINARY[opcode.split('.').at(-2)](decode(old, type), decode(given, type)), type));
    }
  }

  parameter({ passed }, name) {
    if (!passed.has(name)) passed.set(name, new Memory());
    return passed.get(name);
  }

  /** A register that was never set holds 0. */
  value(thread, operand) {
    const held = thread.registers.get(operand) ?? this.numbers.get(operand) ?? this.variables.get(operand);
    if (held !== undefined) return held;
    if (operand in thread.own) return BigInt(thread.own[operand]);
    if (operand === '%clock64') return this.clock;
    if (operand[0] === '!') return 1n - this.value(thread, operand.slice(1));
    if (operand.includes('+')) return operand.split('+').reduce((sum, term) => sum + this.value(thread, term), 0n);
    if (operand[0] === '%') return 0n;
    this.numbers.set(operand, BigInt.asUintN(64, BigInt(operand.replace(/^0[fd]/, '0x').replace(/U$/, ''))));
    return this.numbers.get(operand);
  }
}
