/** The report's section on modules. */
import { sumOf, Tally } from '../../base/collections.ts';
import { counted, formatCount, formatDuration, formatShare, listed } from '../../base/format.ts';
import { type Column, type Table, table } from '../../base/table.ts';
import { isCommunication } from '../ranks/communication.ts';
import { durationColumn, shareColumn, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { moduleTree } from './module-tree.ts';
import type { ModuleCoverage, ModuleSummary } from './types.ts';
import { type OperatorWork, operatorWork } from './work.ts';

type ModuleKeys = Pick<Report, 'modules' | 'moduleCoverage'>;

const LISTED_MODULES = 500;
const LISTED_OUTSIDE = 5;
/** Kernels in no operator have no direction. With more than this share of them, the backward pass is not known. */
const MOST_UNTIED = 0.05;

function coverageOf({ groups, modules, kernels }: OperatorWork): ModuleCoverage | undefined {
  const owned = modules.filter(({ module }) => module !== undefined);
  const ownedNs = sumOf(owned, ({ forwardNs, backwardNs }) => forwardNs + backwardNs);
  if (ownedNs === 0) return undefined;
  const kernelTimeNs = sumOf(kernels, ({ timeNs }) => timeNs);
  const besidePassesNs =
    sumOf(groups, ({ category, unownedNs }) =>
      category === 'foreach' || category === 'communication' ? unownedNs : 0,
    ) + sumOf(kernels, ({ name, outsideNs }) => (isCommunication(name) ? outsideNs : 0));
  const backwardNs = sumOf(modules, (module) => module.backwardNs);
  const outside = new Tally<string>();
  for (const { name, unownedNs } of groups) if (unownedNs > 0) outside.add(name, unownedNs);
  const inNoOperatorNs = sumOf(kernels, ({ outsideNs }) => outsideNs);
  if (inNoOperatorNs > 0) outside.add('(no operator)', inNoOperatorNs);
  const passesNs = kernelTimeNs - besidePassesNs;
  const untiedNs = sumOf(kernels, ({ name, outsideNs }) => (isCommunication(name) ? 0 : outsideNs));
  const knowsBackward = backwardNs > 0 && untiedNs <= MOST_UNTIED * passesNs;
  return {
    ownedNs,
    kernelTimeNs,
    passesShare: ownedNs / passesNs,
    backwardShare: knowsBackward ? sumOf(owned, (module) => module.backwardNs) / backwardNs : undefined,
    outside: outside
      .largestFirst()
      .slice(0, LISTED_OUTSIDE)
      .map(([name, timeNs]) => ({ name, kernelTimeNs: timeNs })),
  };
}

function treeText({ name, label, depth, className }: ModuleSummary): string {
  const isNamedByClass = className === undefined || label.split('.').includes(className);
  // A list with time of its own has a row, and its items' numbers then say too little alone.
  const shown = /^[*{]/.test(label) ? name.split('.').slice(-2).join('.') : label;
  return `${'  '.repeat(depth)}${shown}${isNamedByClass ? '' : ` (${className})`}`;
}

function moduleTables({ modules, moduleCoverage }: ModuleKeys): Table[] {
  const hasBackward = modules.some(({ backwardNs }) => backwardNs > 0);
  const ifBackward = (title: string): string | undefined => (hasBackward ? title : undefined);
  const columns: Column<ModuleSummary>[] = [
    durationColumn('Time', 'kernel_time_ns', (row) => row.forwardNs + row.backwardNs),
    shareColumn(
      'Share',
      'share',
      (row) => moduleCoverage && (row.forwardNs + row.backwardNs) / moduleCoverage.kernelTimeNs,
    ),
    durationColumn(ifBackward('Forward'), 'forward_ns', (row) => row.forwardNs),
    durationColumn(ifBackward('Backward'), 'backward_ns', (row) => row.backwardNs),
    { title: 'Self', value: (row) => row.selfForwardNs + row.selfBackwardNs || undefined, format: formatDuration },
    { key: 'self_forward_ns', value: (row) => row.selfForwardNs },
    { key: 'self_backward_ns', value: (row) => row.selfBackwardNs },
    { title: 'Count', key: 'instances', value: (row) => row.instances, format: formatCount },
    textColumn('Module', undefined, treeText),
    { key: 'name', value: (row) => row.name },
    { key: 'class', value: (row) => row.className },
  ];
  return [table(columns, modules)];
}

function modulesFootnote({ modules, moduleCoverage }: ModuleKeys): string | undefined {
  if (!moduleCoverage) return undefined;
  const { ownedNs, kernelTimeNs, passesShare, backwardShare, outside } = moduleCoverage;
  const all = formatShare(ownedNs / kernelTimeNs);
  const shares = [`${all} of kernel time`];
  if (formatShare(passesShare) !== all) shares.push(`${formatShare(passesShare)} without optimisers and collectives`);
  if (backwardShare !== undefined) shares.push(`${formatShare(backwardShare)} of the backward pass`);
  const sentences = [`Modules own ${listed(shares)}.`];
  const costliest = outside.slice(0, 3).map(({ name, kernelTimeNs }) => `${name} (${formatDuration(kernelTimeNs)})`);
  if (costliest.length > 0) sentences.push(`The most outside them: ${listed(costliest)}.`);
  if (modules.length === LISTED_MODULES) sentences.push(`These are the ${counted(LISTED_MODULES, 'costliest row')}.`);
  return sentences.join(' ');
}

/** The modules with the most time of their own, by the end of their paths, and of all the paths that end so. */
export function costliestModuleParts(modules: ModuleSummary[]): [string, number][] {
  const parts = new Tally<string>();
  for (const { name, selfForwardNs, selfBackwardNs } of modules) {
    const tail = /([^.]+(\.[\d*{][^.]*)*\.)?[^.]+(\.[\d*{][^.]*)*$/.exec(name.slice(-200))?.[0] ?? name;
    if (selfForwardNs + selfBackwardNs > 0) parts.add(tail, selfForwardNs + selfBackwardNs);
  }
  return parts.largestFirst();
}

export const modulesSection = defineSection({
  heading: 'Modules',
  provides: {
    modules: async (scope) =>
      moduleTree((await operatorWork(await scope.chosenKernelsStore())).modules, LISTED_MODULES),
    moduleCoverage: async (scope) => coverageOf(await operatorWork(await scope.chosenKernelsStore())),
  },
  reads: ['modules', 'moduleCoverage'],
  tables: moduleTables,
  whenEmpty:
    'No kernel is tied to a module. A recording of PyTorch has modules, a trace of torch.profiler has them with with_stack=True, and one of JAX with named scopes.',
  footnote: modulesFootnote,
});
