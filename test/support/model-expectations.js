// What the examples' profiles must say of addresses, of the model's findings and of launches that go wrong.
import assert from 'node:assert/strict';

/** Each rule about kernels, with its kernel in fault_kernels.cuh. */
export const KERNEL_FAULTS = {
  'uncoalesced-access': 'row_sums',
  'bank-conflict': 'tile_sums',
  'divergent-constants': 'look_up',
  'atomic-contention': 'total',
  'redundant-access': 'weighted_sums',
  'low-reuse': 'correlate',
  'narrow-access': 'invert',
  'register-spill': 'sliding_window',
  'accidental-fp64': 'damp',
  'precise-division': 'fractions',
  'integer-division': 'digit_sums',
  divergence: 'some_items',
  'barrier-imbalance': 'block_factor',
  'excess-barriers': 'block_sums',
  'small-grid': 'few_blocks',
  'sm-imbalance': 'last_wave',
  'work-group-size': 'thin_blocks',
  'low-occupancy': 'crowded_out',
  'memory-bandwidth': 'moments',
  compute: 'rolled_loop',
  latency: 'walk_lists',
};

export const formOf = (kernels, name, form) => kernels.find(({ shortName }) => shortName === `${name}<${form}>`);

/** The slow form's first finding is its rule, the mended form has lost it, and the healthy form has none at all. */
export async function kernelFaultsAreTold(profile) {
  const { kernels } = await profile.report();
  for (const [rule, name] of Object.entries(KERNEL_FAULTS)) {
    const [slow, mended, healthy] = ['Slow', 'Mended', 'Healthy'].map((form) => formOf(kernels, name, form));
    const rulesOf = ({ model }) => model.opportunities.map((own) => own.rule);
    assert.equal(rulesOf(slow)[0], rule, name);
    assert.ok(mended.meanNs < 0.9 * slow.meanNs && !rulesOf(mended).includes(rule), `${name}<Mended>`);
    assert.deepEqual(rulesOf(healthy), [], `${name}<Healthy>`);
  }
}

/** Every figure that the address analysis claims is within 5% of the hardware's count. */
export async function addressesAgreeWithCounts(profile) {
  const figuresOf = ({ executed, global, shared, local } = {}) => ({
    executed,
    sectors: global?.transactions,
    idealSectors: global?.idealTransactions,
    wavefronts: shared?.transactions,
    idealWavefronts: shared?.idealTransactions,
    localSectors: local?.transactions,
  });
  let accesses = 0;
  for (const { name, listings } of (await profile.sass()).kernels) {
    for (const { pc, derived, counts } of listings.flatMap(({ instructions }) => instructions)) {
      const counted = figuresOf(counts);
      for (const [figure, value] of Object.entries(figuresOf(derived)).filter(([, own]) => own !== undefined))
        assert.ok(
          Math.abs(value - counted[figure]) <= 0.05 * counted[figure],
          `${figure} at ${pc} of ${name}: ${value}, not ${counted[figure]}`,
        );
      if (derived?.global ?? derived?.shared) accesses += 1;
    }
  }
  assert.ok(accesses >= 20, `only ${accesses} accesses were derived`);
}

export async function barrierAndCopyKeepTheirCauses(profile) {
  const [{ lines }] = (await profile.lines({ kernels: 'column_sums' })).kernels;
  const causeOn = (text) => lines.find((line) => line.text.includes(text)).cause;
  assert.deepEqual([causeOn('= in[i]'), causeOn('__syncthreads')], ['memory-bandwidth', 'barrier']);
}

export const faultIsNamed = (summary) => async (profile) => {
  const { findings, kernels } = await profile.report();
  assert.deepEqual(
    findings.map(({ rule }) => rule),
    ['kernel-fault'],
  );
  assert.match(findings[0].summary, summary);
  // Whether a kernel that ended before the fault has a time depends on when CUPTI read it.
  const timed = kernels.filter(({ totalNs }) => totalNs !== undefined);
  assert.ok(!timed.some(({ name }) => name === findings[0].kernel || name.startsWith('add_one')));
  assert.ok(kernels.every((kernel) => timed.includes(kernel) || !kernel.verdict));
};

export async function childrenAreSaidToBeMissing(profile) {
  const { findings, notices } = await profile.report();
  assert.deepEqual(findings, []);
  assert.match(notices.find(({ code }) => code === 'child-kernels-missing').text, /^parent can launch kernels/);
}

/** The long launches come late, and have the same grid as the short ones. Each replay is followed by a copy. */
export async function costlySizeIsMeasured(profile) {
  const { kernels, completeness } = await profile.report();
  const [{ launches, roofline, model }] = kernels;
  assert.deepEqual([launches, completeness.untimed, completeness.ended], [300, 0, 'exited']);
  const operations = 2 * 16_384 * 4224 * 256;
  assert.ok(Math.abs(roofline.operations / operations - 1) < 0.01);
  assert.ok(Math.abs(roofline.operationsPerSecond / ((operations / model.launchNs) * 1e9) - 1) < 0.1);
}
