// What each example's profile must say. The GPU suite checks a new recording against it, and CI a saved one.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  branchesAreAsBuilt,
  causesAreDerived,
  causesAreMarked,
  countsResume,
  everyKernelHasCounts,
  FAULT_RECORDINGS,
  waitingKernelsAreLeftAlone,
} from './deep-expectations.js';
import { ROOT } from './examples.js';
import {
  addressesAgreeWithCounts,
  barrierAndCopyKeepTheirCauses,
  childrenAreSaidToBeMissing,
  costlySizeIsMeasured,
  faultIsNamed,
  kernelFaultsAreTold,
} from './model-expectations.js';

function markedLines(file) {
  const lines = readFileSync(join(ROOT, 'examples', file), 'utf8').split('\n');
  return lines.flatMap((text, index) => (/(\/\/|#) HOT [a-z]+[a-z0-9-]*$/.test(text) ? [index + 1] : []));
}

/** The collector takes a repeated correlation id for a lost thread, so a healthy program must have none. */
export function assertNoThreadIsLost({ notices }) {
  assert.ok(!notices.some(({ code }) => code === 'shared-correlation-ids'), 'A thread is said to be lost.');
}

/** Without `launches`, there may be any number. */
export const hotLinesAreMarked = (file, launches) => async (profile) => {
  const { kernels } = await profile.report({ kernels: file });
  const hottest = kernels.map(({ lines }) => `${lines[0].file.split('/').at(-1)}:${lines[0].line}`);
  assert.deepEqual(
    hottest.sort(),
    markedLines(file)
      .map((line) => `${file}:${line}`)
      .sort(),
  );
  for (const kernel of kernels) {
    assert.equal(kernel.launches, launches ?? kernel.launches);
    assert.ok(Math.abs(kernel.lines.reduce((sum, { share }) => sum + share, 0) - 1) < 0.02, kernel.name);
  }
};

/** Each expected share is of a function's own code, and must be met within 3 points. */
const functionsSplit = (expected) => async (profile) => {
  const { kernels } = await profile.report();
  for (const [kernelName, shares] of Object.entries(expected)) {
    const { functions } = kernels.find(({ shortName }) => shortName === kernelName);
    for (const [name, share] of Object.entries(shares)) {
      const measured = functions.find((cost) => cost.name === name)?.selfShare;
      assert.ok(Math.abs(measured - share) <= 0.03, `${name} in ${kernelName} has ${measured}, not ${share}`);
    }
  }
};

const TWO_STEPS = functionsSplit({ two_steps: { cheap_step: 0.1, costly_step: 0.9 } });
const CALLS = functionsSplit({
  two_calls: { light: 0.25, heavy: 0.75 },
  nested_calls: { outer: 0.2, middle: 0.3, inner: 0.5 },
  mostly_own: { repeat: 0.2 },
  mostly_called: { repeat: 0.8 },
});

async function callsAreNested(profile) {
  const [{ callTree }] = (await profile.functions({ kernels: 'nested_calls' })).kernels;
  const chain = [];
  for (let node = callTree; node; node = node.children[0])
    chain.push(`${node.name}${node.inlined ? ' (inlined)' : ''}`);
  assert.deepEqual(chain, ['nested_calls', 'outer', 'middle (inlined)', 'inner']);
}

const counts = (launches, completeness) => async (profile) => {
  const report = await profile.report();
  assert.equal(report.totals.kernelLaunches, launches);
  assert.deepEqual(
    { ...report.completeness, ...completeness, missingLaunches: 0, untimed: 0, dropped: 0 },
    report.completeness,
  );
};

async function tinyKernelIsDescribed(profile) {
  const { kernels, notices } = await profile.report();
  const [{ shortName, block, totalNs, definedAt }] = kernels;
  assert.deepEqual([shortName, block, definedAt.file.split('/').at(-1)], ['add_one', [5, 1, 1], 'mishaps.cu']);
  assert.ok(totalNs > 500 && totalNs < 100_000);
  assert.match(notices.find(({ code }) => code === 'few-samples').text, /--sampling-period 32/);
}

async function graphWorkIsTiedToLaunches(profile) {
  const { rows } = await profile.sql(`
    SELECT count(*) FILTER (is_kernel), count(*) FILTER (NOT is_kernel)
    FROM (SELECT correlation, true AS is_kernel FROM kernels UNION ALL SELECT correlation, false FROM copies)
    JOIN calls USING (correlation) WHERE calls.name = 'cudaGraphLaunch' GROUP BY correlation`);
  assert.deepEqual(rows, Array(5).fill([3, 1]));
}

async function flagIsNamed(profile) {
  const { kernels, notices } = await profile.report();
  assert.match(notices.find(({ code }) => code === 'no-line-info').text, /-lineinfo/);
  const chase = kernels.find(({ shortName }) => shortName === 'pointer_chase');
  assert.deepEqual([chase.lines, chase.instructions[0].mnemonic], [undefined, 'LDG']);
}

async function libraryLinesLeadToTheUsers(profile) {
  const [{ lines, functions }] = (await profile.lines({ kernels: 'softmax.py' })).kernels;
  assert.deepEqual([...new Set(lines.map(({ file }) => file.split('/').at(-1)))], ['softmax.py']);
  assert.ok(functions.length > 1);
}

async function launchesLeadPastTritonsLauncher(profile) {
  const [{ file, line }] = (await profile.report()).origins.sites;
  assert.deepEqual([file.split('/').at(-1), line], ['softmax.py', 18]);
}

async function failedLaunchIsExplained(profile) {
  assert.match(
    (await profile.report()).warnings.join(),
    /1 launch failed.*cudaLaunchKernel returned cudaError.*the block/,
  );
}

async function capturedWorkIsTiedToItsRange(profile) {
  const [{ name, kernelLaunches, capturedLaunches }] = (await profile.report()).ranges;
  assert.deepEqual([name, kernelLaunches, capturedLaunches], ['capture', 0, 15]);
}

async function loopIsCountedOrMarked(profile) {
  const { totals, notices, gaps } = await profile.report();
  assert.ok(totals.kernelLaunches === 20 || notices.some(({ code }) => code === 'conditional-graph'));
  assert.deepEqual(
    gaps.filter(({ cause }) => !cause || /Synchronize/.test(cause.detail)),
    [],
  );
}

const rangeHolds = (expected) => async (profile) => {
  const { name, count, kernelLaunches } = (await profile.report()).ranges[0];
  assert.deepEqual({ name, count, kernelLaunches }, expected);
};

async function everyWindowHasFifty(profile) {
  const { rows } = await profile.sql(`
    SELECT count(*) FROM ranges r, calls c JOIN kernels USING (correlation)
    WHERE c.start_ns BETWEEN r.start_ns AND r.start_ns + r.duration_ns GROUP BY r.start_ns`);
  assert.deepEqual(rows, Array(10).fill([50]));
}

/** Apart, the first would wait out its whole second. */
async function handshakeIsConcurrent(profile) {
  const { kernels } = await profile.report({ kernels: 'handshake' });
  assert.deepEqual(
    kernels.map(({ totalNs }) => totalNs < 5e8),
    [true, true],
  );
}

async function migrationsAreShown(profile) {
  const { unified } = (await profile.report()).memory;
  const bytesOf = (wanted) => unified.find(({ kind }) => kind === wanted)?.bytes;
  for (const direction of ['HtoD', 'DtoH']) assert.ok(bytesOf(direction) > 15 * 2 ** 24, direction);
  assert.ok(unified.some(({ kind, faults }) => kind === 'GPU fault' && faults > 0));
}

/** By name: the command, run among the built examples, and the checks. */
export const RECORDINGS = {
  zoo: {
    command: ['./zoo'],
    checks: [hotLinesAreMarked('zoo.cu', 20), TWO_STEPS, counts(160, { ended: 'exited' }), causesAreDerived],
  },
  'zoo-debug': { command: ['./zoo-debug', '2'], checks: [TWO_STEPS] },
  'zoo-no-lines': { command: ['./zoo-no-lines', '5'], checks: [flagIsNamed] },
  menagerie: { command: ['./menagerie'], checks: [hotLinesAreMarked('menagerie.cu', 20), causesAreDerived] },
  calls: { command: ['./calls'], checks: [CALLS, callsAreNested] },
  'calls-rdc': { command: ['./calls-rdc'], checks: [CALLS, callsAreNested] },
  'calls-debug': { command: ['./calls-debug'], checks: [CALLS, callsAreNested] },
  softmax: {
    command: ['python', 'softmax.py'],
    checks: [hotLinesAreMarked('softmax.py', 500), libraryLinesLeadToTheUsers, launchesLeadPastTritonsLauncher],
  },
  tiny: { command: ['./mishaps', 'tiny'], checks: [counts(1), tinyKernelIsDescribed] },
  'bad-launch': {
    command: ['./mishaps', 'bad-launch'],
    checks: [counts(0, { failedLaunches: 1 }), failedLaunchIsExplained],
  },
  graph: {
    command: ['./mishaps', 'graph'],
    checks: [counts(15), graphWorkIsTiedToLaunches, capturedWorkIsTiedToItsRange],
  },
  while: { command: ['./mishaps', 'while'], checks: [loopIsCountedOrMarked] },
  windows: {
    command: ['./mishaps', 'windows'],
    flags: ['--await-profiler-start'],
    checks: [counts(500), everyWindowHasFifty],
  },
  'shared-range': {
    command: ['./mishaps', 'shared-range'],
    checks: [rangeHolds({ name: 'shared', count: 1, kernelLaunches: 5 })],
  },
  handshake: { command: ['./mishaps', 'handshake'], checks: [handshakeIsConcurrent] },
  reset: { command: ['./mishaps', 'reset'], checks: [counts(2000)] },
  segv: { command: ['./mishaps', 'signal', '11'], checks: [counts(1000, { ended: 'signal', signal: 'SIGSEGV' })] },
  launches: { command: ['./launches', '2000'], checks: [counts(2001)] },
  'launches-graph': { command: ['./launches', '2000', 'graph'], checks: [counts(2001)] },
  'deep-zoo': {
    command: ['./zoo'],
    flags: ['--deep'],
    checks: [causesAreMarked(20), TWO_STEPS, addressesAgreeWithCounts, barrierAndCopyKeepTheirCauses],
  },
  'deep-zoo-once': { command: ['./zoo', '1'], flags: ['--deep'], checks: [everyKernelHasCounts] },
  'deep-menagerie': {
    command: ['./menagerie'],
    flags: ['--deep'],
    checks: [causesAreMarked(20), addressesAgreeWithCounts],
  },
  'deep-branches': { command: ['./branches'], flags: ['--deep'], checks: [branchesAreAsBuilt] },
  'deep-windows': { command: ['./mishaps', 'windows'], flags: ['--deep'], checks: [countsResume] },
  'deep-handshake': {
    command: ['./mishaps', 'handshake'],
    flags: ['--deep'],
    checks: [handshakeIsConcurrent, waitingKernelsAreLeftAlone],
  },
  'deep-sizes': { command: ['./mishaps', 'sizes'], flags: ['--deep'], checks: [costlySizeIsMeasured] },
  'out-of-bounds': {
    command: ['./mishaps', 'out-of-bounds'],
    checks: [faultIsNamed(/^scatter, launched from .* faulted: it writes as far as 4.33 TB past the end/)],
  },
  assert: {
    command: ['./mishaps', 'assert'],
    checks: [faultIsNamed(/^insist, launched from .* failed an assert/)],
  },
  nested: { command: ['./nested'], checks: [childrenAreSaidToBeMissing] },
  'kernel-faults': { command: ['./faults', 'kernels'], checks: [kernelFaultsAreTold] },
  'deep-kernel-faults': {
    command: ['./faults', 'kernels'],
    flags: ['--deep', '--no-wait-check'],
    checks: [kernelFaultsAreTold, addressesAgreeWithCounts],
  },
  'probed-kernel-faults': { command: ['./faults', 'kernels'], flags: ['--instrument'], checks: [kernelFaultsAreTold] },
  ...FAULT_RECORDINGS,
};
RECORDINGS['slow-unified-memory-thrashing'].checks.push(migrationsAreShown);
