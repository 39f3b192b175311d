import { type Command, Option } from 'commander';
import { parseKernelFilter } from '../../analysis/kernels/filter.ts';
import type { Report } from '../../analysis/report/types.ts';
import { messageOf } from '../../base/errors.ts';
import { printable } from '../../base/escaping.ts';
import { formatDuration, shellQuote } from '../../base/format.ts';
import { commaList, wholeNumber } from '../../base/option-values.ts';
import { dashed, FEATURES, type Feature } from '../../record/collector-settings.ts';
import { type RecordOptions, record, UnsavedError } from '../../record/record.ts';
import { DEFAULT_SLOW_STEP_SAVES, isOnStandby } from '../../record/standby-settings.ts';
import { printError, printProgress, screenFor } from '../print.ts';
import { firstScreen } from '../screens/first-screen.ts';
import { endLike, standIn } from '../stand-in.ts';
import { type ProfileOptions, timeOption, usingProfile, withExamples, withFilterOptions } from './options.ts';

type Options = ProfileOptions & RecordOptions & { quiet?: boolean };

function footerFor(path: string, { kernels, host, stuck, window }: Report): string[] {
  let next = kernels.some(({ lines }) => lines) ? 'lines' : 'report --section kernels';
  if (stuck) next = 'report --section stuck';
  return [
    printable(
      kernels.length > 0 || window
        ? `Saved ${path} · look closer: hotwarp ${next} ${shellQuote(path)}`
        : `Saved ${path} · check this machine: hotwarp doctor${host?.sampledNs ? ' · its CPU time: report --section host' : ''}`,
    ),
  ];
}

export async function printFirstScreen(path: string, options: ProfileOptions): Promise<void> {
  try {
    const report = await usingProfile(path, options, (profile) => profile.report());
    process.stderr.write(`\n${firstScreen(report, screenFor(process.stderr), footerFor(path, report))}`);
  } catch (error) {
    printError(`Saved ${path}, but could not report on it: ${messageOf(error)}`);
  }
}

function announceStandby(pid: number, { keepLastNs }: Options): void {
  const state = keepLastNs ? `Keeping the last ${formatDuration(keepLastNs)}. To save it` : 'On standby. To record it';
  printProgress(`${state}: hotwarp attach ${pid}`);
}

function listSlowSteps(paths: string[] = []): void {
  for (const path of paths) printProgress(`A slow step was saved: hotwarp report ${shellQuote(path)}`);
}

async function recordAndReport(command: string[], options: Options): Promise<void> {
  if (options.kernels !== undefined) parseKernelFilter(options.kernels);
  try {
    const { ending, slowSteps } = await record(command, {
      ...options,
      onStarted: isOnStandby(options) && !options.quiet ? (pid) => announceStandby(pid, options) : undefined,
      sourceRoots: options.sourceRoot,
      standIn: standIn(),
      onProgress: printProgress,
      onReadable: options.quiet ? undefined : ({ path }) => printFirstScreen(path, options),
    });
    listSlowSteps(slowSteps);
    endLike(ending);
  } catch (error) {
    if (!(error instanceof UnsavedError)) throw error;
    printError(error.message);
    listSlowSteps(error.recording.slowSteps);
    endLike(error.recording.ending);
  }
}

export function withOutputOptions(command: Command): Command {
  return command
    .option(
      '-o, --output <profile>',
      'the folder to save, with %p for the process id, %h for the host and %q{NAME} for a variable (default: PROGRAM-1.hotwarp, or the next free number)',
    )
    .option('-f, --force', 'replace that profile if it exists')
    .option('-q, --quiet', 'save the profile, and print no report');
}

function ringSizeOption(): Option {
  const option = new Option(
    '--ring-size <megabytes>',
    "the most that each process's ring may take on disk (default: 512)",
  );
  option.attributeName = (): string => 'ringBytes';
  return option.argParser((text) => wholeNumber(text) * 2 ** 20);
}

export function withCollectorOptions(command: Command, without: Feature[] = []): Command {
  command
    .option('--deep', 'also count instructions and read hardware counters, for two launches of each kernel')
    .option('--instrument', 'get lines and counts by putting probes into PTX: needs no counters, and works for OpenCL')
    .option('--metrics <names>', 'read these counters too, with commas between (see hotwarp metrics)', commaList)
    .addOption(timeOption('--delay <time>', 'start recording this long after the program starts, such as 30s'))
    .addOption(timeOption('--duration <time>', 'record for this long, and let the program run on'))
    .option('--range <name>', 'record only while an NVTX range of this name is open')
    .option('--await-profiler-start', 'record only from cudaProfilerStart to cudaProfilerStop')
    .option('--standby', 'record nothing until hotwarp attach or hotwarp top asks')
    .addOption(
      timeOption('--keep-last <time>', 'be on standby with a ring that holds this much of the past, such as 30s'),
    )
    .addOption(ringSizeOption())
    .option(
      '--slow-step-saves <count>',
      `save the ring for at most this many slow steps (default: ${DEFAULT_SLOW_STEP_SAVES})`,
      wholeNumber,
    )
    .option(
      '--sampling-period <cycles>',
      'GPU cycles between samples, a power of two (default: suits the GPU)',
      wholeNumber,
    );
  for (const [feature, words] of Object.entries(FEATURES))
    if (!without.includes(feature as Feature)) command.option(`--no-${dashed(feature)}`, `do not ${words}`);
  return command;
}

export function addRecordCommand(program: Command): void {
  const command = program
    .command('record', { isDefault: true })
    .description('run a program once, record it, and print where its GPU time went')
    .argument('<program...>', 'the program and its arguments')
    .passThroughOptions();
  withCollectorOptions(withFilterOptions(withOutputOptions(command)))
    .option(
      '--host-from-inside',
      'sample the host from inside each process even before it uses a GPU, as is needed where perf events are refused',
    )
    .option('--keep-spool', 'keep the raw recording inside the profile')
    .action(recordAndReport);
  withExamples(
    command,
    'hotwarp ./solver --size 4096',
    'hotwarp -o before.hotwarp python train.py',
    'hotwarp --keep-last 30s python serve.py',
  );
}
