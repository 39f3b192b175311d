import { sumOf, Tally } from '../../base/collections.ts';

export interface SectionUser<Section> {
  /** What the kernel's samples should add up to, in any unit. */
  schedulerNs: number;
  sections: Section[];
}

const FITTING_ROUNDS = 30;

/**
 * With -rdc or -G, kernels share one copy of a function, and its samples do not say who called. This shares them out by
 * iterative proportional fitting: kernels split each section by their weights, and each weight is then scaled by how
 * far the kernel's total is from its measured time. It returns each kernel's fraction of each of its sections.
 */
export function shareSections<Section>(
  kernels: SectionUser<Section>[],
  cyclesOf: (section: Section) => number,
): Map<Section, number>[] {
  const users = new Tally<Section>();
  for (const { sections } of kernels) for (const section of sections) users.add(section, 1);
  const isShared = (section: Section): boolean => (users.get(section) ?? 0) > 1 && cyclesOf(section) > 0;
  const sharing = kernels.filter(({ sections }) => sections.some(isShared));
  const allCycles = sumOf(new Set(sharing.flatMap(({ sections }) => sections)), cyclesOf);
  const cyclesPerNs = allCycles / (sumOf(sharing, ({ schedulerNs }) => schedulerNs) || 1);
  const targetCycles = kernels.map(({ schedulerNs, sections }) => {
    const ownCycles = sumOf(sections, (section) => (isShared(section) ? 0 : cyclesOf(section)));
    return Math.max(schedulerNs * cyclesPerNs - ownCycles, schedulerNs * cyclesPerNs * 0.01, 1);
  });

  let weights = targetCycles;
  let fractions: Map<Section, number>[] = [];
  for (let round = 0; round < (sharing.length > 0 ? FITTING_ROUNDS : 1); round++) {
    const totals = new Tally<Section>();
    for (const [index, { sections }] of kernels.entries())
      for (const section of sections) totals.add(section, weights[index]);
    fractions = kernels.map(
      ({ sections }, index) =>
        new Map(sections.map((section) => [section, weights[index] / (totals.get(section) ?? 1)])),
    );
    weights = fractions.map((kernelFractions, index) => {
      const assignedCycles = sumOf(kernelFractions, ([section, fraction]) =>
        isShared(section) ? fraction * cyclesOf(section) : 0,
      );
      return assignedCycles > 0 ? (weights[index] * targetCycles[index]) / assignedCycles : weights[index];
    });
  }
  return fractions;
}
