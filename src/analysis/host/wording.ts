/** Phrases that both analyses and screens use. */

import { baseName } from '../../base/format.ts';
import type { CallSite, HostActivity, Site } from './types.ts';

/** "load (app.cpp:12)". */
export function siteText({ function: name, file, line }: Site): string {
  const place = file && line ? `${baseName(file)}:${line}` : undefined;
  if (!name || name === '<module>') return place ?? name ?? 'an unknown place';
  return place ? `${name} (${place})` : name;
}

/** With its operator, and without the framework's own function where the user's is not known. */
export function callSiteText(site: Omit<CallSite, 'share'>): string {
  if (!site.operator) return siteText(site);
  return site.file ? `${site.operator} from ${siteText(site)}` : site.operator;
}

const FILE_VERBS: Record<string, string> = { read: 'reading', write: 'writing', sync: 'syncing' };

/** To follow "the host was". */
export function activityText(activity: HostActivity | undefined): string {
  if (!activity) return 'doing nothing that stands out';
  const { kind, detail = '' } = activity;
  if (kind === 'python') return `in ${siteText(activity)}`;
  if (kind === 'range') return `in ${detail}${activity.function ? `, at ${siteText(activity)}` : ''}`;
  const [operation, ...path] = detail.split(' ');
  const what = {
    file: `${FILE_VERBS[operation]} ${baseName(path.join(' '))}`,
    call: `calling ${detail}`,
    compilation: 'compiling',
    communication: 'communicating',
    computing: 'computing',
    ahead: 'ahead, and its queued work waited for something else',
    overhead: 'working for the profiler',
    blocked: /sleep/.test(detail) ? 'sleeping' : `blocked in ${detail}`,
  }[kind];
  const site =
    activity.function && `${kind === 'blocked' && !/sleep/.test(detail) ? 'from' : 'in'} ${siteText(activity)}`;
  return [what, site, activity.range && `during ${activity.range}`].filter(Boolean).join(' ');
}
