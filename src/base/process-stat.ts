import { readFileSync } from 'node:fs';

export interface ProcessStat {
  state: string;
  parentPid: number;
  session: number;
  startTime: string;
}

/** Throws if the process has gone. */
export function statOf(pid: number): ProcessStat {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  // The command's name comes before these fields, and may hold spaces and parentheses.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return { state: fields[0], parentPid: Number(fields[1]), session: Number(fields[3]), startTime: fields[19] };
}
