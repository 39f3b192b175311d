/** `report --section stuck`, and the rows with which the first screen and the viewer show the same. */

import { counted } from '../../base/format.ts';
import { type Table, table } from '../../base/table.ts';
import type { Notice } from '../../profile/manifest.ts';
import { countColumn, durationColumn, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { stuckReport } from './progress.ts';
import type { ProcessProgress, Stuck, ThreadPlace } from './types.ts';
import { alikeProcesses, placeText, processesText, stateText, stuckText, threadsText, workName } from './wording.ts';

declare module '../report/types.ts' {
  interface Report {
    /** Present where a window ends long after the last GPU work of the job, or of a part of it. */
    stuck?: Stuck;
  }
}

/** A program that has worked, and merely launches nothing now, gets only the notice. */
export function leadingStuck({ stuck }: Pick<Report, 'stuck'>): Stuck | undefined {
  return stuck?.verdict === 'idle' && stuck.usualNs !== undefined && !stuck.holdouts ? undefined : stuck;
}

export function stuckNotice(stuck: Stuck): Notice {
  return { code: stuck.verdict === 'idle' ? 'no-launches' : 'no-progress', text: stuckText(stuck) };
}

/** The notices that a leading account of the standstill does not tell already. */
export function remainingNotices(report: Report): Notice[] {
  const stuck = leadingStuck(report);
  if (!stuck) return report.notices;
  const hasUnfinished = stuck.processes.some(({ unfinished }) => unfinished);
  const told = [stuckNotice(stuck).code, 'no-kernels', ...(hasUnfinished ? ['untimed'] : [])];
  return report.notices.filter(({ code }) => !told.includes(code));
}

export interface StuckGroup {
  /** "rank 3". */
  label: string;
  /** Where their GPU work stands, and then their threads. */
  lines: string[];
}

/** `mostPlaces` limits the lines for a group's threads. */
export function stuckGroups(stuck: Stuck, mostPlaces = Infinity): StuckGroup[] {
  return alikeProcesses(stuck).map((alike) => {
    const [{ threads }] = alike.processes;
    const places = threads.slice(0, mostPlaces).map((place) => `${threadsText(place)}: ${placeText(place)}`);
    const more = threads.length - places.length;
    if (more > 0) places[places.length - 1] += ` · ${counted(more, 'more place')}`;
    return { label: processesText(alike.processes), lines: [stateText(alike), ...places] };
  });
}

function processesTable({ processes, holdouts }: Stuck): Table {
  const isHoldout = (process: ProcessProgress): boolean =>
    holdouts?.processes.includes(processes.indexOf(process)) ?? false;
  return table<ProcessProgress>(
    [
      { title: 'Rank', key: 'rank', value: ({ rank }) => rank },
      { title: 'Process', key: 'pid', value: ({ pid }) => pid },
      textColumn('Host', 'host', ({ host }) => host),
      textColumn('State', 'state', ({ state }) => state),
      durationColumn('For', 'still_ns', ({ state, stillNs }) =>
        state === 'waiting' || state === 'idle' ? stillNs : undefined,
      ),
      countColumn('Behind it', 'behind', ({ unfinished }) => unfinished?.behind),
      textColumn('Unfinished', 'unfinished', ({ unfinished }) => unfinished && workName(unfinished)),
      { key: 'holdout', value: isHoldout },
    ],
    processes,
  );
}

function threadsTable(stuck: Stuck): Table {
  type Row = { who: string; threads: string; place?: ThreadPlace };
  const rows = alikeProcesses(stuck).flatMap(({ processes }): Row[] => {
    const [{ threads, otherThreads }] = processes;
    const who = processesText(processes);
    const others = otherThreads > 0 ? [{ who, threads: counted(otherThreads, 'other') }] : [];
    return [...threads.map((place) => ({ who, threads: threadsText(place), place })), ...others];
  });
  return table<Row>(
    [
      textColumn('Of', 'processes', ({ who }) => who),
      textColumn('Threads', 'threads', ({ threads }) => threads),
      textColumn('Where', 'where', ({ place }) => (place ? placeText(place) : "in libraries' own code")),
    ],
    rows,
    { clipLast: false },
  );
}

export const stuckSection = defineSection({
  heading: 'Progress',
  provides: { stuck: ({ store, isPartOfRun }) => (isPartOfRun ? undefined : stuckReport(store)) },
  reads: ['stuck'],
  tables: ({ stuck }) => (stuck ? [processesTable(stuck), threadsTable(stuck)] : []),
  whenEmpty: 'No standstill shows. One is looked for at the end of a window from attach or --keep-last.',
});
