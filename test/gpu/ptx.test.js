// The PTX parser and rewriter, against real compilers' PTX and ptxas, and the probes' arithmetic on an interpreter.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Cubin } from '../../dist/gpu/code/cubin.js';
import { accessOf, parseOperation } from '../../dist/gpu/ptx/operations.js';
import { parsePtx, printPtx } from '../../dist/gpu/ptx/syntax.js';
import { decodeSection } from '../../dist/gpu/sass/decode.js';
import { AccessCounter, BasicBlockCounter, BINS } from '../../dist/import/spool/probe-plan.js';
import { RecordType, SpoolFile } from '../../dist/import/spool/spool-file.js';
import { ROOT } from '../support/examples.js';
import { fixture } from '../support/fixtures.js';
import {
  assembled,
  clang,
  deviceCode,
  kernelsIn,
  openClZoo,
  PROBED_KERNELS,
  rewritten,
} from '../support/ptx-builds.js';
import { Memory, PtxMachine } from '../support/ptx-machine.js';
import { nvcc } from '../support/tools.js';

const HEAD = '.version 8.0\n.target sm_90\n.address_size 64\n';
const BUFFER = 2 ** 32;
const EXAMPLES = readdirSync(join(ROOT, 'examples'))
  .filter((name) => name.endsWith('.cu') && readFileSync(join(ROOT, 'examples', name), 'utf8').includes('__global__'))
  // It compiles only as relocatable code.
  .filter((name) => name !== 'nested.cu')
  .map((name) => `examples/${name}`);

/** What compilers seldom write, and people and other front ends do. */
const ODDITIES = `/* A comment { with ; everything */
.version 8.0
.target sm_90 .address_size 64
.file 1 "/a//b;{.cu", 0, 0
.pragma "nounroll";
.extern .shared .align 16 .b8 pool[];
.global .align 4 .u32 table[2][2] = {{1, 2}, {3, 4}};
.func (.param .b32 result) constant;
.func (.param .b32 result) constant { st.param.b32 [result], 7; ret; }
.entry odd(.param .u64 out /* the only one */) .pragma "nounroll"; .maxntid 64, 1, 1
{ .reg .b64 at; .reg .b32 lane, x, y; .reg .pred stop;
  ld.param.u64 at, [out]; mov.u32 lane, %laneid; // ; {
  .loc 1 3 0
  mad.wide.u32 at, lane, 8, at;
  { .reg .b32 n; mov.u32 n, 0; again: add.u32 n, n, 1; setp.ge.u32 stop, n, 2; @!stop bra again; mov.u32 x, n; }
  { .reg .b32 n; mov.u32 n, 0; again: add.u32 n, n, 1; setp.ge.u32 stop, n, 3; @ !stop bra again; add.u32 x, x, n; }
  ways: .branchtargets even, odd_lane;
  and.b32 y, lane, 1; brx.idx y, ways;
odd_lane: { .param .b32 got; call.uni (got), constant; ld.param.b32 y, [got]; }
even: st.shared.u32 [pool+4], x;
  st.global.v2.u32 [ at + 0x10 ], { x, y };
  bra done;
done: }
.section .debug_str { $L__name: .b8 97, 0 }
`;

/** Runs a kernel with and without probes. Checks that it writes the same, and that the counters hold what it did. */
function checkProbes(ptx, symbol, launch) {
  const memoryOf = () => new Memory((index) => (index >= 2 ** 40 ? 0 : Math.imul(index, 2654435761) >>> 12));
  const [plain, seen] = [new PtxMachine(ptx, memoryOf()), new Map()];
  plain.onExecuted = (event) =>
    seen.set(`${event.symbol}:${event.at}`, [...(seen.get(`${event.symbol}:${event.at}`) ?? []), event]);
  plain.launch(symbol, launch);
  const { ptx: probedPtx, plan, counters, copies } = rewritten(ptx, symbol);
  const probed = new PtxMachine(probedPtx, memoryOf());
  probed.launch(symbol, launch);
  const written = ({ memory }) => [...memory.bytes].filter(([address]) => address < 2 ** 44).sort(([a], [b]) => a - b);
  expect(written(probed)).toEqual(written(plain));

  const counter = (index) => {
    const addressOf = (copy) => probed.variables.get('__hotwarp_counters') + BigInt(8 * (copy * counters + index));
    let sum = 0;
    for (let copy = 0; copy < Math.min(copies, launch.grid ?? 1); copy++)
      sum += Number(probed.memory.read(addressOf(copy), 8));
    return sum;
  };
  const bins = (countAt) => Array.from({ length: BINS }, (_, threads) => countAt(threads));
  for (const own of plan.functions) {
    for (const [at, probes] of own.probes.entries()) {
      const [events, text] = [seen.get(`${own.symbol}:${at}`) ?? [], own.assembly[at]];
      for (const [first, field] of [
        [probes.stretch, 'active'],
        [probes.guard ?? probes.stretch, 'on'],
      ]) {
        const expected = bins((threads) => events.filter((event) => event[field] === threads).length);
        expect([text, bins((threads) => counter(first + threads))]).toEqual([text, expected]);
      }
      for (const space of ['global', 'local', 'shared']) {
        const lists = events.map(({ accesses }) => accesses.filter((access) => access.space === space));
        const expected = lists.reduce((sum, list) => sum + transactionsOf(list, accessOf(parseOperation(text))), 0);
        const found = probes[space] === undefined ? 0 : counter(probes[space] + AccessCounter.transactions);
        expect([text, space, found]).toEqual([text, space, expected]);
      }
    }
  }
  return { plan, counter, clock: Number(plain.clock), written: written(plain) };
}

/** Worked out the plain way, from the words that one instruction of a warp touches. */
function transactionsOf(accesses, { kind, bytes } = {}) {
  const wordsOf = ({ address }) =>
    Array.from({ length: Math.ceil(bytes / 4) }, (_, index) => Math.floor(address / 4) + index);
  const distinct = (keys) => new Set(keys).size;
  const space = accesses[0]?.space;
  if (space === 'local')
    return distinct(accesses.flatMap((own) => wordsOf(own).map((word) => `${word} ${own.lane >> 3}`)));
  if (space !== 'shared') return distinct(accesses.flatMap(wordsOf).map((word) => Math.floor(word / 8)));
  const pairsAt = (distance) =>
    accesses.every(
      ({ lane, address }) =>
        (accesses.find((other) => other.lane === (lane ^ distance))?.address ?? address) === address,
    );
  const lanes = Math.min(32, (128 / bytes) * (kind === 'load' && (pairsAt(1) || pairsAt(2)) ? 2 : 1));
  let wavefronts = 0;
  for (let first = 0; first < 32; first += lanes) {
    const words = accesses.filter(({ lane }) => lane >= first && lane < first + lanes).flatMap(wordsOf);
    const served = kind === 'atomic' ? words : [...new Set(words)];
    wavefronts += Math.max(0, ...served.map((word) => served.filter((other) => other % 32 === word % 32).length));
  }
  return wavefronts;
}

describe('the parser', () => {
  test('keeps odd PTX as it is, and finds its statements', () => {
    const module = parsePtx(ODDITIES);
    expect(printPtx(module)).toBe(ODDITIES);
    expect(module.declarations).toHaveLength(11);
    expect(module.declarations.at(-2).body.filter(({ kind }) => kind === 'instruction')).toHaveLength(20);
  });

  test('says where PTX is cut off, and never hangs on it', () => {
    expect(() => parsePtx(`${HEAD}.entry k() {\n ret;\n`)).toThrow('the PTX is cut off after line 6');
    for (let end = 0; end < ODDITIES.length; end++) {
      const [part, outcomes] = [ODDITIES.slice(0, end), []];
      try {
        outcomes.push(printPtx(parsePtx(part)) === part);
      } catch ({ message }) {
        outcomes.push(message.startsWith('the PTX is cut off'));
      }
      expect(outcomes).toEqual([true]);
    }
  });

  test.for([
    ['@!%p1 ld.global.nc.L2::128B.v4.f32 {%f1,%f2,%f3,%f4}, [ %rd1 + -16 ];', ['load', 'global', 16, '%rd1', -16]],
    ['st.shared::cta.v2.b16 [%r1+0x20], {%h1,%h2};', ['store', 'shared', 4, '%r1', 32]],
    ['red.global.add.noftz.bf16x2 [%rd1], %r2;', ['atomic', 'global', 4, '%rd1', 0]],
    ['ld.u8 %rs1, [%rd1];', ['load', undefined, 1, '%rd1', 0]],
    ['cp.async.cg.shared.global [%r1], [%rd2+64], 16, %r3;', ['load', 'global', 16, '%rd2', 64]],
    ['ld.param.u64 %rd1, [k_param_0];', []],
    ['st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r1], %r2, [%r3];', []],
  ])('%s', ([text, expected]) => expect(Object.values(accessOf(parseOperation(text)) ?? {})).toEqual(expected));
});

describe.skipIf(!nvcc)('rewritten PTX assembles', () => {
  test.for([...EXAMPLES, 'test/programs/thrust_sums.cu'])('%s', async (source) => {
    const paths = await deviceCode(source);
    const [ptx, cubin, fatbin] = [
      readFileSync(paths.ptx, 'utf8'),
      readFileSync(paths.cubin),
      readFileSync(paths.fatbin),
    ];
    expect(printPtx(parsePtx(ptx))).toBe(ptx);
    expect(kernelsIn(ptx)).not.toEqual([]);
    for (const symbol of kernelsIn(ptx)) {
      const probed = rewritten(fatbin, symbol);
      expect(new Cubin(readFileSync(await assembled(probed.ptx)), String).kernels).toEqual([symbol]);
      expect(rewritten(cubin, symbol).plan.functions.map(({ assembly }) => assembly)).toEqual(
        probed.plan.functions.map(({ assembly }) => assembly),
      );
    }
  });

  test('odd PTX, and does what it did', async () => {
    await assembled(rewritten(ODDITIES, 'odd').ptx);
    expect(checkProbes(ODDITIES, 'odd', { block: [32], values: [BUFFER] }).written).toHaveLength(256);
  });

  test('a register is told from a variable, however long its name', () => {
    const name = 'a'.repeat(100_000);
    const withName = (own) =>
      rewritten(`${HEAD}.entry k() { .reg .b64 ${own}<20>; st.global.u32 [${own}12], 0; ret; }`, 'k').ptx;
    expect(withName(name).replaceAll(name, 'short')).toBe(withName('short'));
  });

  test("Triton's, from the cubin of a real recording, with its lines", async () => {
    const [file, cubins] = [new SpoolFile(fixture('softmax')), []];
    Array.from(file.scan((body) => body.type === RecordType.module && cubins.push(Buffer.from(body.tail(16)))));
    file.close();
    const { ptx, plan } = rewritten(
      cubins.find((cubin) => cubin.includes('.entry softmax')),
      'softmax',
    );
    await assembled(ptx);
    const [{ assembly, frames, frameOf }] = plan.functions;
    const { file: index, line } = frames[frameOf[assembly.findIndex((text) => text.startsWith('ld.global'))]];
    expect([plan.files[index].path.split('/').at(-1), line]).toEqual(['softmax.py', 10]);
  });

  test.skipIf(!clang)("OpenCL's, with the counters as a last parameter", async () => {
    const ptx = readFileSync(await openClZoo(2 ** 25), 'utf8');
    expect([printPtx(parsePtx(ptx)), kernelsIn(ptx).length]).toEqual([ptx, 8]);
    for (const symbol of kernelsIn(ptx)) {
      const probed = rewritten(ptx, symbol, { api: 'opencl' });
      expect(probed.ptx).toMatch(/_param_\d,\s+\.param \.u64 \.ptr \.global \.align 8 __hotwarp_counters\)/);
      await assembled(probed.ptx);
    }
  });

  test('with few enough registers for its block', async () => {
    const each = (instruction) =>
      Array.from({ length: 80 }, (_, index) => instruction(`%r${index}`, `[%rd+${4 * index}]`)).join('');
    const ptx = `${HEAD}.entry k(.param .u64 at) { .reg .b32 %r<80>; .reg .b64 %rd; ld.param.u64 %rd, [at];
      ${each((value, place) => `ld.volatile.global.u32 ${value}, ${place};`)}
      ${each((value, place) => `st.volatile.global.u32 ${place}, ${value};`)} ret; }`;
    const registersAt = async (blockThreads) =>
      new Cubin(readFileSync(await assembled(rewritten(ptx, 'k', { blockThreads }).ptx)), String).section('k')
        .registers;
    expect(await registersAt(256)).toBeGreaterThan(64);
    expect(await registersAt(1024)).toBeLessThanOrEqual(64);
  });

  test('with a product and a sum still fused, so that it rounds as before', async () => {
    const { ptx, cubin } = await deviceCode(PROBED_KERNELS);
    const arithmeticIn = (path) =>
      decodeSection(new Cubin(readFileSync(path), String).section('fused').machineCode, 90)
        .map(({ mnemonic }) => mnemonic)
        .filter((mnemonic) => /^F(MUL|ADD|FMA)/.test(mnemonic));
    expect(arithmeticIn(cubin)).toEqual(['FMUL', 'FFMA']);
    expect(arithmeticIn(await assembled(rewritten(readFileSync(ptx), 'fused').ptx))).toEqual(['FMUL', 'FFMA']);
  });
});

describe.skipIf(!nvcc)('the rewriter', () => {
  test("finds in a cubin's own PTX the lines that its directives had", async () => {
    const paths = await deviceCode('examples/zoo.cu');
    const accessLines = (path, symbol) => {
      const [{ assembly, frames, frameOf }] = rewritten(readFileSync(path), symbol).plan.functions;
      return assembly.flatMap((text, at) =>
        /^(fma|atom|(ld|st)\.(?!param))/.test(text) ? frames[frameOf[at]].line : [],
      );
    };
    for (const symbol of kernelsIn(readFileSync(paths.ptx)))
      expect(accessLines(paths.cubin, symbol)).toEqual(accessLines(paths.ptx, symbol));
  });

  test('and gives none of the code around a loop to that loop', async () => {
    const { ptx, cubin } = await deviceCode('examples/zoo.cu');
    const symbol = kernelsIn(readFileSync(ptx)).find((own) => own.includes('ragged_loop'));
    const [{ assembly, frames, frameOf }] = rewritten(readFileSync(cubin), symbol).plan.functions;
    const lines = frameOf.map((index) => frames[index].line);
    const [guard, back] = assembly.flatMap((text, at) => (text.includes(' bra ') ? at : []));
    expect([...lines.slice(0, guard + 1), ...lines.slice(back + 1)]).not.toContain(lines[back]);
  });

  test("makes the copy use the program's variables, and keeps the compiler's own", async () => {
    const ptx = readFileSync((await deviceCode(PROBED_KERNELS)).ptx);
    const [probed, printing] = [rewritten(ptx, 'variables'), rewritten(ptx, 'printing')];
    expect([probed.globals, probed.constants, printing.globals]).toEqual([['tally'], ['weights'], []]);
    await Promise.all([assembled(probed.ptx), assembled(printing.ptx)]);
    const [machine, tally] = [new PtxMachine(probed.ptx), 5n << 32n];
    machine.memory.write(machine.variables.get('__hotwarp_addresses'), 8, tally);
    machine.memory.write(machine.variables.get('weights'), 8, (9n << 32n) | 7n);
    machine.memory.write(tally, 4, 3n);
    machine.launch('variables', { block: [32], values: [BUFFER, 1] });
    expect([BUFFER, BUFFER + 4, tally + 8n].map((address) => machine.memory.read(address, 4))).toEqual([21n, 27n, 32n]);
  });

  test('takes no PTX but that of the code which runs', async () => {
    const older = await deviceCode('examples/branches.cu', '-gencode=arch=compute_75,code=compute_75');
    const [symbol] = kernelsIn(readFileSync(older.ptx));
    for (const architecture of [75, 90])
      expect(rewritten(readFileSync(older.fatbin), symbol, { architecture }).plan.architecture).toBe(architecture);
  });

  test('leaves a kernel alone if ptxas was told not to fuse its arithmetic', async () => {
    const { fatbin } = await deviceCode(PROBED_KERNELS, '-Xptxas', '-fmad=false');
    expect(() => rewritten(readFileSync(fatbin), 'fused')).toThrow('could round otherwise');
  });

  const kernel = (declarations, body = 'ret;') => `${HEAD}${declarations}\n.entry k() { .reg .b64 %rd; ${body} }`;
  test.for([
    ['holds no PTX', 'no code at all'],
    ['optimised copy', kernel('').replace('sm_90', 'sm_90, debug')],
    ['-arch=sm_70', kernel('').replace('sm_90', 'sm_52')],
    ['recursion', kernel('.func f() { call f; }', 'call f;')],
    ['through a pointer', kernel('', 'call %rd, (), prototype;')],
    ['address of a function', kernel('.func f() { ret; }', 'mov.u64 %rd, f;')],
    ['separately compiled', kernel('.extern .func f();', 'call f;')],
    ['the reference image', kernel('.global .texref image;', 'mov.u64 %rd, image;')],
    ['inside a function', kernel('', '.global .u32 calls;')],
    ['jumps to nowhere', kernel('', 'bra nowhere;')],
    ['too long', kernel('', 'bar.sync 0;'.repeat(10_000))],
    ['the variable total', kernel('.global .u32 total;', 'mov.u64 %rd, total;'), 'opencl'],
  ])('refuses, saying "%s"', ([reason, ptx, api = 'cuda']) =>
    expect(() => rewritten(ptx, 'k', { api })).toThrow(reason),
  );
});

describe('the probes leave results unchanged, and count what happened', () => {
  test.skipIf(!nvcc).for(['predicated', 'staircase', 'patterns', 'any_space', 'fused', 'straggler'])(
    'in %s',
    async (symbol) => {
      const ptx = readFileSync((await deviceCode(PROBED_KERNELS)).ptx, 'utf8');
      expect(checkProbes(ptx, symbol, { grid: 2, block: [56], values: [BUFFER, 1] }).written).not.toEqual([]);
    },
  );

  test('in accesses of any space, width, addresses and predicate', () => {
    const types = { 1: 'u8 %r', 2: 'u16 %r', 4: 'u32 %r', 8: 'v2.u32 {%r,%r}', 16: 'v4.u32 {%r,%r,%r,%r}' };
    const cases = fc.record({
      space: fc.constantFrom('global', 'local', 'shared'),
      bytes: fc.constantFrom(1, 2, 4, 8, 16),
      loads: fc.boolean(),
      shift: fc.nat(2),
      stride: fc.nat(66),
      lanesOn: fc.oneof(fc.constant(2 ** 32 - 1), fc.nat(2 ** 32 - 1)),
      threads: fc.oneof(fc.constant(32), fc.integer({ min: 1, max: 32 })),
    });
    const check = ({ space, bytes, loads, shift, stride, lanesOn, threads }) => {
      const [type, value] = types[bytes].split(' ');
      const access = (offset) =>
        `@%p ${loads ? `ld.${space}.${type} ${value}, [%rd+${offset}]` : `st.${space}.${type} [%rd+${offset}], ${value}`};`;
      const ptx = `${HEAD}.entry k() { .reg .b32 %r, %lane; .reg .b64 %rd; .reg .pred %p;
        mov.u32 %lane, %laneid; shr.u32 %r, ${lanesOn}, %lane; and.b32 %r, %r, 1; setp.eq.u32 %p, %r, 1;
        shr.u32 %r, %lane, ${shift}; mul.wide.u32 %rd, %r, ${stride * bytes};
        ${[0, bytes, 3 * bytes, 32].map(access).join(' ')}
        mul.wide.u32 %rd, %lane, ${bytes}; ${access(0)} not.pred %p, %p; ${access(0)} ret; }`;
      checkProbes(ptx, 'k', { block: [threads], values: [] });
    };
    fc.assert(fc.property(cases, check), { numRuns: 120, seed: 1 });
  });

  test.skipIf(!nvcc)('and the clock stands still while they run', async () => {
    const ptx = readFileSync((await deviceCode(PROBED_KERNELS)).ptx, 'utf8');
    const { plan, counter, clock } = checkProbes(ptx, 'patterns', { block: [32], values: [BUFFER, 1] });
    const stretches = [...new Set(plan.functions[0].probes.map(({ stretch }) => stretch))];
    const cycles = stretches.reduce((sum, stretch) => sum + counter(stretch + BasicBlockCounter.cycles), 0);
    // Only the copies of addresses and the readings themselves are added.
    expect(cycles / clock).toBeGreaterThan(0.95);
    expect(cycles / clock).toBeLessThan(1.3);
  });
});
