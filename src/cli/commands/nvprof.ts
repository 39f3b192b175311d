/** `hotwarp nvprof`, which a link named nvprof runs too. */

import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { parseKernelFilter } from '../../analysis/kernels/filter.ts';
import { HotwarpError, messageOf } from '../../base/errors.ts';
import { printable } from '../../base/escaping.ts';
import { shellQuote } from '../../base/format.ts';
import { dependencyText } from '../../compat/nvprof/dependency-text.ts';
import { type Flags, printingOf, recordingOf, unhonouredFlags, withNvprofFlags } from '../../compat/nvprof/flags.ts';
import { cpuText, systemText } from '../../compat/nvprof/host-text.ts';
import type { NvprofPrinting } from '../../compat/nvprof/print-format.ts';
import type { Profile } from '../../library/profile.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import { expandPlaceholders } from '../../record/output-folder.ts';
import { record, UnsavedError } from '../../record/record.ts';
import { endLike, standIn } from '../stand-in.ts';
import { printMetrics } from './metrics.ts';
import { usingProfile, withExamples } from './options.ts';

/** The name of --log-file may hold the process id, so what comes before the program starts is held back. */
class Log {
  private buffered: string[] | undefined;
  private descriptor?: number;

  constructor(private readonly flags: Flags) {
    const { logFile = '%2' } = flags;
    if (!/^%[12]$/.test(logFile)) this.buffered = [];
    // A variable that is not set must stop us before the program runs.
    expandPlaceholders(logFile, process.env, 0);
  }

  open(pid: number): void {
    if (!this.buffered) return;
    const buffered = this.buffered.join('');
    this.buffered = undefined;
    try {
      this.descriptor = openSync(expandPlaceholders(this.flags.logFile ?? '', process.env, pid), 'w');
    } catch (error) {
      this.warn(`Printing here, since the log file cannot be written: ${messageOf(error)}`);
    }
    this.write(buffered);
  }

  write(text: string): void {
    if (this.flags.quiet) return;
    if (this.buffered) this.buffered.push(text);
    else if (this.descriptor !== undefined) writeFileSync(this.descriptor, text);
    else if (this.flags.logFile === '%1') process.stdout.write(text);
    else process.stderr.write(text);
  }

  warn(text: string): void {
    this.write(`======== Warning: ${printable(text)}\n`);
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
  }
}

async function printDependencies(profile: Profile, printing: NvprofPrinting, log: Log): Promise<void> {
  try {
    const { totals, warnings } = await profile.criticalPath({ maxSegments: 1 });
    log.write(dependencyText(totals, printing));
    for (const warning of warnings) log.warn(warning);
  } catch (error) {
    // The program's own status must get through.
    if (!(error instanceof HotwarpError)) throw error;
    log.warn(`No dependency analysis. ${error.message}`);
  }
}

async function printProfile(paths: string[], flags: Flags, log: Log, isLive: boolean): Promise<void> {
  const printing = { ...printingOf(flags), isLive };
  const { gpuSummary, apiSummary, gpuTrace, apiTrace, summaryPerGpu } = printing;
  const printsTables =
    !isLive || flags.exportProfile === undefined || gpuSummary || apiSummary || gpuTrace || apiTrace || summaryPerGpu;
  await usingProfile(paths, {}, async (profile) => {
    const report = await profile.report();
    for (const { code, text } of report.notices) if (!NoticeGroup.unknownToNvprof.has(code)) log.warn(text);
    if (printsTables) for await (const text of profile.nvprofText(printing)) log.write(text);
    if (flags.systemProfiling === 'on') log.write(systemText(report));
    if (flags.cpuProfiling === 'on') log.write(cpuText(report, flags));
    if (flags.dependencyAnalysis) await printDependencies(profile, printing, log);
  });
}

async function runProgram(command: string[], flags: Flags, log: Log): Promise<void> {
  const options = { ...recordingOf(flags), standIn: standIn(true) };
  if (options.kernels !== undefined) parseKernelFilter(options.kernels);
  const scratch = flags.exportProfile === undefined ? mkdtempSync(join(tmpdir(), 'hotwarp-nvprof-')) : undefined;
  let banner = '========';
  try {
    const { path, ending } = await record(command, {
      ...options,
      output: flags.exportProfile ?? scratch?.replaceAll('%', '%%'),
      onProgress: (message) => log.warn(message),
      onStarted(pid) {
        banner = `==${pid}==`;
        log.open(pid);
        log.write(`${banner} NVPROF is profiling process ${pid}, command: ${printable(command.join(' '))}\n`);
      },
    });
    await printProfile([path], flags, log, true);
    if (!scratch)
      log.write(
        `${banner} Generated result file: ${printable(path)} (a folder: hotwarp ${options.deep ? 'lines' : 'report'} ${printable(shellQuote(path))})\n`,
      );
    else if (flags.sourceLevelAnalysis || flags.analysisMetrics)
      log.warn('Source-level results are kept only with -o PROFILE. Then see hotwarp lines PROFILE.');
    if (ending.how === 'signal') log.write(`======== Error: Application received signal ${ending.signal}\n`);
    else if (ending.how === 'exited' && ending.status !== 0)
      log.write(`======== Error: Application returned non-zero code ${ending.status}\n`);
    endLike(ending);
  } catch (error) {
    if (scratch && !(error instanceof UnsavedError)) rmSync(scratch, { recursive: true, force: true });
    if (!(error instanceof UnsavedError)) throw error;
    log.write(`======== Error: ${printable(error.message)}\n`);
    endLike(error.recording.ending);
    return;
  }
  if (scratch) rmSync(scratch, { recursive: true, force: true });
}

async function nvprof(command: string[], flags: Flags): Promise<void> {
  if (flags.queryMetrics || flags.queryEvents) return printMetrics([], {});
  if (!flags.importProfile && command.length === 0)
    throw new HotwarpError('Name the program to run, or a profile with -i.');
  const log = new Log(flags);
  for (const warning of unhonouredFlags(flags)) log.warn(warning);
  try {
    if (!flags.importProfile) return await runProgram(command, flags, log);
    log.open(process.pid);
    // A shell expands -i rank-*.prof to several words.
    await printProfile([...flags.importProfile, ...command], flags, log, false);
  } finally {
    log.close();
  }
}

export function addNvprofCommand(program: Command): void {
  const command = program
    .command('nvprof')
    .description("nvprof's command line and output, on today's GPUs")
    .argument('[program...]', 'the program and its arguments')
    .version(`nvprof's command line, by hotwarp ${program.version()}`)
    .passThroughOptions()
    .action(nvprof);
  withExamples(
    withNvprofFlags(command),
    'hotwarp nvprof --print-gpu-trace ./app',
    'hotwarp nvprof --metrics gld_efficiency,achieved_occupancy ./app',
    'ln -s "$(command -v hotwarp)" ~/bin/nvprof',
  );
}
