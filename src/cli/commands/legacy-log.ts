/** Turns a spool into the log that COMPUTE_PROFILE asked for. The collector runs this as its program exits. */

import { lstatSync, rmSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import type { Command } from 'commander';
import { HotwarpError, messageOf } from '../../base/errors.ts';
import { listed } from '../../base/format.ts';
import type { GpuApi } from '../../gpu/device.ts';
import { parseLegacyConfig } from '../../import/compute-profile/config.ts';
import { type LegacyFact, readFacts } from '../../import/spool/facts.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import { printProgress } from '../print.ts';
import { usingProfile } from './options.ts';

const LOG_VARIABLES = ['COMPUTE_PROFILE_LOG', 'CUDA_PROFILE_LOG', 'OPENCL_PROFILE_LOG'];

function configProblems({ configPath, configError }: LegacyFact, problems: { line: number; text: string }[]): string[] {
  if (configError)
    return [`Cannot read the config file ${configPath}: ${configError}. The log has only the usual columns.`];
  return problems.map(({ line, text }) => `${configPath}:${line}: ${text}`);
}

/** A spool may be a stranger's, so unless this environment asks for its log, it gets only a new file beside it. */
function besideSpool(spool: string, name: string, { log }: LegacyFact): string {
  const path = resolve(spool, '..', name);
  const wantedLog = LOG_VARIABLES.map((variable) => process.env[variable]).find(Boolean);
  const isAskedHere = wantedLog === undefined ? log === '' : log === wantedLog || log === basename(wantedLog);
  const isNewLog = /^[^./][^/]*\.(log|csv|txt)$/.test(name) && !lstatSync(path, { throwIfNoEntry: false });
  if (isAskedHere || isNewLog) return path;
  throw new HotwarpError(
    `the spool asks for ${name}, which is not a new .log, .csv or .txt file beside it. Name one with -o.`,
  );
}

async function writeLogs(spool: string, { keep, output }: { keep?: boolean; output?: string }): Promise<void> {
  const facts = readFacts(spool);
  const legacy = facts.find((fact) => fact.kind === 'legacy');
  const program = facts.find((fact) => fact.kind === 'process');
  if (!legacy || !program)
    throw new HotwarpError(`${spool} was not recorded with COMPUTE_PROFILE=1. Try hotwarp report.`);
  const config = parseLegacyConfig(legacy.config);
  const pathOf = (api: GpuApi, context: number): string => {
    const pattern = output ?? (legacy.log || `${api}_profile_%d.log`);
    const name = pattern.replace(/%[dp]/g, (mark) => String(mark === '%d' ? context : program.pid));
    return output === undefined ? besideSpool(spool, name, legacy) : resolve(name);
  };
  const paths = await usingProfile(spool, {}, async (profile) => {
    const { notices, kernels } = await profile.report();
    const measuredMetrics = new Set(kernels.flatMap(({ metrics = [] }) => metrics.map(({ metric }) => metric)));
    const unmeasured = kernels.length > 0 ? config.counters.filter((counter) => !measuredMetrics.has(counter)) : [];
    const reason = kernels.every(({ api }) => api === 'opencl') ? 'OpenCL gives no counters' : 'this GPU gave no value';
    const warnings = [
      ...configProblems(legacy, [
        ...config.problems,
        ...unmeasured.map((name) => ({ line: config.lineOf[name], text: `${name} is left out: ${reason}.` })),
      ]),
      ...notices.filter(({ code }) => NoticeGroup.losesLogRows.has(code)).map(({ text }) => text),
    ];
    for (const warning of warnings) printProgress(warning);
    const counters = config.counters.filter((counter) => !unmeasured.includes(counter));
    return profile
      .writeLegacyLogs({ config: { ...config, counters }, isCsv: config.isCsv ?? legacy.csv === '1', pathOf, warnings })
      .catch((error) => {
        throw new HotwarpError(`Cannot write the log: ${messageOf(error)}`);
      });
  });
  if (!legacy.configPath)
    printProgress(
      'No config file was read, so the log has the usual columns. Name one with COMPUTE_PROFILE_CONFIG=FILE.',
    );
  printProgress(paths.length > 0 ? `Wrote ${listed(paths)}` : 'No log was written: the program made no GPU context.');
  if (!keep) rmSync(spool);
}

export function addLegacyLogCommand(program: Command): void {
  program
    .command('legacy-log', { hidden: true })
    .description('turn a spool that COMPUTE_PROFILE=1 left into its log, beside it')
    .argument('<spool>')
    .option('-o, --output <file>', 'write the log here, and not where the spool says')
    .option('--keep', 'keep the spool')
    .action(writeLogs);
}
