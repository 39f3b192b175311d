/** The report's section on the host. */

import { baseName } from '../../base/format.ts';
import { type Column, type Table, table } from '../../base/table.ts';
import { bytesColumn, countColumn, durationColumn, shareColumn, siteColumns, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import type { BlockedTime, FileTime, HostCallNode, HostFunction, ThreadTime } from './samples.ts';
import { hostReport } from './samples.ts';

const SHOWN_ROWS = 15;
const SHOWN_BRANCH = 0.03;

function functionColumns(title: string): Column<HostFunction>[] {
  return [
    durationColumn('Self', 'self_ns', (row) => row.selfNs),
    shareColumn('Share', 'self_share', (row) => row.selfShare),
    durationColumn('Total', 'total_ns', (row) => row.totalNs),
    shareColumn('Share', 'total_share', (row) => row.totalShare),
    textColumn(title, undefined, ({ name, where }) =>
      where && !name.startsWith('[') ? `${name} (${baseName(where)})` : name,
    ),
    { key: 'name', value: (row) => row.name },
    { key: 'where', value: (row) => row.where },
  ];
}

/** The marks before a callee and before those below it. An only callee has none, or deep stacks would run off the screen. */
function treeMarks(index: number, callees: number): [branch: string, below: string] {
  if (callees === 1) return ['', ''];
  return index < callees - 1 ? ['├ ', '│ '] : ['└ ', '  '];
}

function treeRows(nodes: HostCallNode[], indent: string): HostFunction[] {
  const shown = nodes.filter(({ totalShare }) => totalShare >= SHOWN_BRANCH);
  return shown.flatMap((node, index) => {
    const [branch, below] = treeMarks(index, shown.length);
    return [
      { ...node, where: undefined, name: indent + branch + node.name },
      ...treeRows(node.children, indent + below),
    ];
  });
}

function hostTables({ host }: Pick<Report, 'host'>): Table[] {
  if (!host) return [];
  const options = { shownRows: SHOWN_ROWS };
  return [
    table(
      functionColumns('Function'),
      host.functions.filter(({ selfNs }) => selfNs > 0),
      options,
    ),
    table(functionColumns('Call tree, each function above its callees'), treeRows(host.callTree, '')),
    table<ThreadTime>(
      [
        durationColumn('User', 'user_ns', (thread) => thread.userNs),
        durationColumn('Kernel', 'kernel_ns', (thread) => thread.kernelNs),
        { title: 'Process', key: 'pid', value: (thread) => thread.pid },
        { title: 'Thread', key: 'thread', value: (thread) => thread.thread },
        textColumn('Name', 'name', (thread) => thread.name),
      ],
      host.threads,
      options,
    ),
    table<BlockedTime>(
      [
        durationColumn('Blocked', 'time_ns', (row) => row.timeNs),
        textColumn('System call', 'system_call', (row) => row.systemCall),
        ...siteColumns('Called from'),
      ],
      host.blocked,
      options,
    ),
    table<FileTime>(
      [
        durationColumn('Time', 'time_ns', (row) => row.timeNs),
        bytesColumn('Bytes', 'bytes', (row) => row.bytes),
        countColumn('Calls', 'calls', (row) => row.calls),
        textColumn('Access', 'operation', (row) => row.operation),
        textColumn(
          'File',
          'path',
          ({ path, files }) => baseName(path).slice(-30) + (files > 1 ? ` +${files - 1}` : ''),
        ),
        ...siteColumns('Called from'),
      ],
      host.files,
      options,
    ),
  ];
}

export const hostSection = defineSection({
  heading: 'Host',
  provides: { host: ({ store }) => hostReport(store) },
  reads: ['host'],
  tables: hostTables,
  whenEmpty: 'The host was not sampled.',
});
