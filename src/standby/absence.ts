/** Says why a process cannot be attached to. It only reads /proc. */

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { shellQuote } from '../base/format.ts';
import { Setting } from '../base/settings.generated.ts';
import { procFileContains } from '../import/spool/outliving.ts';
import { identityOf } from '../import/spool/run-file.ts';
import { commandOf, environmentOf, isPrivateFolder, standbyFolderOf, treeOf } from './processes.ts';

function userOf(pid: number): number | undefined {
  try {
    return Number(/^Uid:\s+\d+\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  } catch {
    return undefined;
  }
}

function hasCollectorThread(pid: number): boolean {
  try {
    return readdirSync(`/proc/${pid}/task`).some((thread) => procFileContains(thread, 'comm', 'hotwarp-'));
  } catch {
    return false;
  }
}

/** Only its command shows that, since hotwarp sets the variables for its program alone. */
function isStandbyLauncher(pid: number): boolean {
  const command = commandOf(pid);
  return (
    command.some((word) => /\/hotwarp(\.js)?$/.test(word)) &&
    command.some((word) => /^--(standby|keep-last)(=|$)/.test(word))
  );
}

function whyNoSocket(pid: number, waiting: number[]): string {
  const folder = standbyFolderOf(waiting[0]);
  const remedy = `Start it again with ${Setting.standbyFolder} set to a private folder that both sides see.`;
  if (existsSync(folder) && !isPrivateFolder(folder))
    return `Process ${pid} cannot be reached: ${folder} is not a folder that only you can open. ${remedy}`;
  const gpuUser = waiting.find((one) => hasCollectorThread(one));
  return gpuUser === undefined
    ? `Process ${pid} is on standby, but has not used a GPU yet. Try again when it has.`
    : `Process ${gpuUser} is on standby, but its socket is not in ${folder}. That may have been cleaned, or the process has a /tmp of its own. ${remedy}`;
}

/** For a process in whose tree `findStandby` finds nothing. */
export function whyNotOnStandby(pid: number): string {
  const user = userOf(pid);
  if (user === undefined || !identityOf(pid))
    return `There is no process ${pid} on this machine. If it ran with --keep-last and has ended, its last moments are in the folder that it recorded into: hotwarp report FOLDER`;
  if (user !== process.geteuid?.())
    return `Process ${pid} belongs to another user (id ${user}). Only that user can attach to it.`;
  const tree = treeOf([pid]).filter((one) => one !== process.pid);
  const waiting = tree.filter((one) => environmentOf(one)[Setting.standby] === '1');
  if (waiting.length > 0) return whyNoSocket(pid, waiting);
  const spools = tree.map((one) => environmentOf(one)[Setting.spool]).find(Boolean);
  if (spools !== undefined) {
    const folder = basename(spools) === 'spool' ? dirname(spools) : spools;
    return `Process ${pid} is not on standby, but is being recorded already. For what it has done so far: hotwarp report ${shellQuote(folder)}`;
  }
  const launcher = tree.find(isStandbyLauncher);
  if (launcher !== undefined)
    return `Process ${launcher} is hotwarp, whose program has not started yet or has just ended. Try again once it runs.`;
  const name = basename(commandOf(pid)[0] ?? '');
  return `Process ${pid}${name && ` (${name})`} is not on standby, and neither is any process that it started. To attach, start it with: hotwarp record --standby PROGRAM`;
}
