/** The file that COMPUTE_PROFILE_CONFIG names: one option or counter a line. */

import { suggestionFor } from '../../base/suggestions.ts';
import { NAMED_METRICS } from '../../gpu/named-metrics.ts';

/** Each option's columns, in the order in which logs have them. Counters come before those of transfers. */
export const OPTION_COLUMNS: Record<string, string[]> = {
  timestamp: ['timestamp'],
  gpustarttimestamp: ['gpustarttimestamp'],
  gpuendtimestamp: ['gpuendtimestamp'],
  gridsize: ['gridsizeX', 'gridsizeY'],
  gridsize3d: ['gridsizeX', 'gridsizeY', 'gridsizeZ'],
  ndrangesize: ['ndrangesizeX', 'ndrangesizeY', 'ndrangesizeZ'],
  threadblocksize: ['threadblocksizeX', 'threadblocksizeY', 'threadblocksizeZ'],
  workgroupsize: ['workgroupsizeX', 'workgroupsizeY', 'workgroupsizeZ'],
  localworkgroupsize: ['workgroupsizeX', 'workgroupsizeY', 'workgroupsizeZ'],
  dynsmemperblock: ['dynsmemperblock'],
  stasmemperblock: ['stasmemperblock'],
  stapmemperworkgroup: ['stapmemperworkgroup'],
  regperthread: ['regperthread'],
  regperworkitem: ['regperworkitem'],
  streamid: ['streamid'],
  memtransfersize: ['memtransfersize'],
  memtransferdir: ['memtransferdir'],
  memtransferhostmemtype: ['memtransferhostmemtype'],
};

const SETTINGS: Record<string, RegExp> = {
  profilelogformat: /^(CSV|KVP)$/i,
  enableonstart: /^[01]$/,
  conckerneltrace: /^$/,
  countermodeaggregate: /^$/,
};
const UNSUPPORTED =
  /^(cacheconfig(requested|executed)|prof_trigger_\d+|tlb_(hit|miss)|tex\d?_cache_\w+|fb_subp\d_\w+|l2_subp\d_\w+|uncached_global_load_transaction|global_store_transaction|inst_issued\d(_\d)?|thread_inst_executed_\d)$/;

export interface LegacyConfig {
  /** The lines that are neither blank nor comments. */
  options: string[];
  columns: string[];
  counters: string[];
  /** Where each counter is named. */
  lineOf: Record<string, number>;
  isCsv?: boolean;
  problems: { line: number; text: string }[];
}

function problemWith(name: string, argument: string): string | undefined {
  if (Object.hasOwn(SETTINGS, name))
    return SETTINGS[name].test(argument) ? undefined : `${name} does not take "${argument}".`;
  if (Object.hasOwn(OPTION_COLUMNS, name) || NAMED_METRICS.has(name))
    return argument ? `"${argument}" after ${name} is ignored: each goes on a line of its own.` : undefined;
  if (UNSUPPORTED.test(name)) return `${name} is not supported: today's GPUs and CUPTI have nothing like it.`;
  return `"${name}" is no option or counter.${suggestionFor(name, [...Object.keys(OPTION_COLUMNS), ...Object.keys(SETTINGS), ...NAMED_METRICS.keys()])}`;
}

export function parseLegacyConfig(text: string): LegacyConfig {
  const config: LegacyConfig = { options: [], columns: [], counters: [], lineOf: {}, problems: [] };
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const option = line.replace(/#.*/, '').trim();
    if (!option) continue;
    const [word, ...rest] = option.split(/\s+/);
    const name = word.toLowerCase();
    const argument = rest.join(' ');
    config.options.push(option);
    const problem = problemWith(name, argument);
    if (problem) config.problems.push({ line: index + 1, text: problem });
    if (name === 'profilelogformat' && !problem) config.isCsv = argument.toUpperCase() === 'CSV';
    if (Object.hasOwn(OPTION_COLUMNS, name)) config.columns.push(...OPTION_COLUMNS[name]);
    else if (NAMED_METRICS.has(name)) config.lineOf[name] ??= index + 1;
  }
  return { ...config, counters: Object.keys(config.lineOf) };
}

export function looksLikeLegacyConfig(head: string): boolean {
  const { options, problems } = head.length < 10_000 ? parseLegacyConfig(head) : { options: [], problems: [] };
  return problems.length < options.length / 2;
}
