// What the examples' profiles must say of causes, counts and faults.
import assert from 'node:assert/strict';

const markOf = ({ lines }) => /HOT ([a-z0-9-]+)$/.exec(lines[0].text)?.[1];

export const causesAreMarked = (launches) => async (profile) => {
  const { kernels } = await profile.report();
  assert.equal(kernels.filter(markOf).length, 8);
  for (const kernel of kernels.filter(markOf)) {
    assert.equal(kernel.lines[0].cause, markOf(kernel), kernel.name);
    assert.deepEqual([kernel.launches, kernel.verdict.basis], [launches, 'counters']);
  }
};

export async function causesAreDerived(profile) {
  const { kernels } = await profile.report();
  assert.deepEqual(
    kernels.map(({ lines }) => lines[0].cause),
    kernels.map(markOf),
  );
  assert.ok(kernels.every(({ verdict }) => verdict.basis === 'samples'));
}

export async function everyKernelHasCounts(profile) {
  const { kernels } = await profile.report();
  assert.deepEqual(
    kernels.map(({ launches, lines }) => [launches, lines[0].counts.executed > 0]),
    Array(8).fill([1, true]),
  );
}

export async function branchesAreAsBuilt(profile) {
  const [{ listings }] = (await profile.sass()).kernels;
  const branches = listings[0].instructions.flatMap(({ counts }) => counts?.branches ?? []);
  assert.deepEqual(
    branches.map(({ taken, notTaken, divergent, reversed = false }) => [taken, notTaken, divergent, reversed]),
    [
      [8, 8, 8, true],
      [6, 2, 0, true],
      [0, 8, 0, false],
      [72, 8, 0, false],
    ],
  );
}

export async function waitingKernelsAreLeftAlone(profile) {
  assert.match((await profile.report()).notices.find(({ code }) => code === 'deep-skipped').text, /handshake/);
}

/** The faults of faults.cu that are recorded one by one, for their timelines. */
export const FAULTS = [
  'uncoalesced-access',
  'bank-conflict',
  'divergence',
  'accidental-fp64',
  'atomic-contention',
  'register-spill',
  'barrier-imbalance',
  'small-grid',
  'low-occupancy',
  'pageable-copies',
  'small-copies',
  'copy-overlap',
  'launch-bound',
  'needless-waits',
  'allocation-churn',
  'idle-gpu',
  'unified-memory-thrashing',
];

const isFound = (rule, expected) => async (profile) => {
  const { findings } = await profile.report();
  const finding = findings.find((own) => own.rule === rule);
  assert.equal(finding !== undefined, expected, findings.map((own) => own.rule).join());
  if (finding) assert.ok(finding.savingNs > 0 && finding.summary && finding.advice);
};

const FOUND_FAULTS = Object.fromEntries(
  FAULTS.flatMap((rule) => [
    [`slow-${rule}`, { command: ['./faults', rule], checks: [isFound(rule, true)] }],
    [`mended-${rule}`, { command: ['./faults', rule, 'mended'], checks: [isFound(rule, false)] }],
  ]),
);

async function mendingGainsLittle(profile) {
  const finding = (await profile.report()).findings.find(({ rule }) => rule === 'accidental-fp64');
  assert.ok(finding.savingNs < finding.faultNs / 10);
}

export const FAULT_RECORDINGS = {
  ...FOUND_FAULTS,
  'slow-off-critical-path': { command: ['./faults', 'off-critical-path'], checks: [mendingGainsLittle] },
  'mended-off-critical-path': {
    command: ['./faults', 'off-critical-path', 'mended'],
    checks: [isFound('accidental-fp64', false)],
  },
};

/** Its second kernel comes after counts have been switched off once. */
export async function countsResume(profile) {
  const { kernels } = await profile.report();
  assert.deepEqual(
    kernels.map(({ counts }) => counts?.executed > 0),
    [true, true],
  );
}
