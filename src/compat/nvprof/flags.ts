/** nvprof's command line, as what to record and what to print. */

import { type Command, InvalidArgumentError, Option } from 'commander';
import { HotwarpError } from '../../base/errors.ts';
import { commaList, numberList, repeatable, wholeNumber } from '../../base/option-values.ts';
import { NAMED_METRICS } from '../../gpu/named-metrics.ts';
import type { RecordOptions } from '../../record/record.ts';
import type { NvprofPrinting } from './print-format.ts';

type Switch = 'on' | 'off';

export interface Flags {
  exportProfile?: string;
  importProfile?: string[];
  forceOverwrite?: boolean;
  logFile?: string;
  quiet?: boolean;
  csv?: boolean;
  normalizedTimeUnit?: NvprofPrinting['timeUnit'];
  demangling?: Switch;
  printSummary?: boolean;
  printGpuSummary?: boolean;
  printApiSummary?: boolean;
  printSummaryPerGpu?: boolean;
  printGpuTrace?: boolean;
  printApiTrace?: boolean;
  profileApiTrace?: NvprofPrinting['api'];
  trace?: string[];
  metrics?: string[];
  events?: string[];
  queryMetrics?: boolean;
  queryEvents?: boolean;
  kernels?: string[];
  devices?: number[];
  sourceLevelAnalysis?: string[];
  analysisMetrics?: boolean;
  pcSamplingPeriod?: number;
  profileFromStart?: Switch;
  concurrentKernels?: Switch;
  unifiedMemoryProfiling?: string;
  openaccProfiling?: Switch;
  systemProfiling?: Switch;
  trackMemoryAllocations?: Switch;
  cpuProfiling?: Switch;
  cpuProfilingMode?: 'flat' | 'top-down' | 'bottom-up';
  cpuProfilingMaxDepth?: number;
  cpuProfilingPercentageThreshold?: number;
  dependencyAnalysis?: boolean;
  timeout?: number;
}

const ANALYSES = ['global_access', 'shared_access', 'branch', 'instruction_execution', 'pc_sampling'];
const SWITCH = ['on', 'off'];

/** Flags that are accepted, with the values that are honoured as they stand, and what to say for any other. */
const UNHONOURED: [flags: string, honoured: string[], reason: string][] = [
  ['--profile-child-processes', ['true'], ''],
  ['--cpu-thread-tracing <on|off>', SWITCH, ''],
  ['--aggregate-mode <on|off>', ['on'], 'counters are always added up over the whole GPU'],
  ['--replay-mode <mode>', ['kernel'], 'kernels are replayed where the counters need it, and the program runs once'],
  ['--event-collection-mode <mode>', ['kernel'], 'counters are read for each kernel'],
  ['--skip-kernel-replay-save-restore <on|off>', ['off'], 'memory is always restored between replays'],
  ['--profile-all-processes', [], 'run eval "$(hotwarp env)" in the shells that start them'],
  ['--annotate-mpi <library>', ['off'], 'time in MPI comes from host samples: see hotwarp report --section ranks'],
  ['--openmp-profiling <on|off>', ['off'], 'OpenMP regions are not recorded'],
  ['--kernel-latency-timestamps <on|off>', ['off'], 'CUDA kernels have only a start and an end'],
  ['--cpu-profiling-frequency <hz>', [], 'the host is sampled at 250 Hz'],
  ['--cpu-profiling-thread-mode <mode>', ['aggregated'], 'threads are shown together'],
  ['--cpu-profiling-scope <scope>', ['function'], 'the host is shown by function'],
  ['--cpu-profiling-unwind-stack <on|off>', ['on'], 'stacks are always unwound'],
  ...['cpu-profiling-show-library', 'cpu-profiling-show-ccff'].map((name): [string, string[], string] => [
    `--${name} <on|off>`,
    ['off'],
    'it is not shown',
  ]),
  ...[
    'device-buffer-size',
    'device-cdp-buffer-size',
    'profiling-semaphore-pool-size',
    'continuous-sampling-interval',
  ].map((name): [string, string[], string] => [`--${name} <number>`, [], 'that is managed for you']),
  ...['context-name', 'process-name', 'stream-name', 'openacc-summary-mode', 'cpu-profiling-explain-ccff'].map(
    (name): [string, string[], string] => [`--${name} <value>`, [], 'hotwarp has nothing like it'],
  ),
  ...['openacc-summary', 'openacc-trace', 'openacc-constructs'].map((name): [string, string[], string] => [
    `--print-${name}`,
    [],
    'OpenACC regions are among the NVTX results',
  ]),
  ['--print-openmp-summary', [], 'hotwarp has nothing like it'],
  ['--print-dependency-analysis-trace', [], '--dependency-analysis prints the totals, and hotwarp view shows the path'],
  ...['nvlink', 'pci'].map((name): [string, string[], string] => [
    `--print-${name}-topology`,
    [],
    'see nvidia-smi topo -m',
  ]),
];

function analyses(text: string, earlier?: string[]): string[] {
  const names = commaList(text, earlier);
  const unknown = names.find((name) => !ANALYSES.includes(name));
  if (unknown) throw new InvalidArgumentError(`Choose from ${ANALYSES.join(', ')}.`);
  return names;
}

export function withNvprofFlags(command: Command): Command {
  const choice = (flags: string, description: string, choices = SWITCH): Option =>
    new Option(flags, description).choices(choices);
  command
    .option('-o, --export-profile <profile>', 'save a profile, and print no summary; takes %p, %h and %q{NAME}')
    .option('-f, --force-overwrite', 'replace it if it exists')
    .option('-i, --import-profile <file>', "print a saved profile, ours or nvprof's", repeatable)
    .option('--log-file <file>', 'print there; takes %p, %h and %q{NAME}, and %1 is standard output')
    .option('--quiet', 'print nothing')
    .option('--csv', 'print CSV')
    .addOption(
      choice('-u, --normalized-time-unit <unit>', 'one unit for all times', ['s', 'ms', 'us', 'ns', 'col', 'auto']),
    )
    .addOption(choice('--demangling <on|off>', 'of kernel names'))
    .option('-s, --print-summary', 'both summaries')
    .option('--print-gpu-summary', 'kernels, copies and fills')
    .option('--print-api-summary', 'API calls')
    .option('--print-summary-per-gpu', 'one summary for each GPU')
    .option('--print-gpu-trace', 'every kernel, copy and fill')
    .option('--print-api-trace', 'every API call')
    .addOption(choice('--profile-api-trace <which>', 'the calls to show', ['none', 'runtime', 'driver', 'all']))
    .option('--trace <gpu,api>', 'what to show', commaList)
    .option('-m, --metrics <names>', 'read these for every launch, or all', commaList)
    .option('-e, --events <names>', 'likewise', commaList)
    .option('--query-metrics', 'list them')
    .option('--query-events', 'likewise')
    .option(
      '--kernels <filter>',
      'measure only these: a name, a source file, or context:stream:name:invocation',
      repeatable,
    )
    .option('--devices <numbers>', 'measure only these GPUs, or all', (text: string) =>
      text === 'all' ? [] : numberList(text),
    )
    .option('-a, --source-level-analysis <names>', `any of ${ANALYSES.join(', ')}: see hotwarp lines`, analyses)
    .option('--analysis-metrics', 'all that hotwarp advise can use')
    .option('--pc-sampling-period <5-31>', 'sample every 2^n cycles', wholeNumber)
    .addOption(choice('--profile-from-start <on|off>', 'off waits for cudaProfilerStart'))
    .addOption(choice('--concurrent-kernels <on|off>', 'off runs kernels one at a time'))
    .addOption(choice('--unified-memory-profiling <mode>', 'faults and migrations', ['per-process-device', 'off']))
    .addOption(choice('--openacc-profiling <on|off>', 'OpenACC regions'))
    .addOption(choice('--system-profiling <on|off>', 'print clocks, power and heat'))
    .addOption(choice('--track-memory-allocations <on|off>', 'record allocations'))
    .addOption(choice('--cpu-profiling <on|off>', "print the host's time by function"))
    .addOption(choice('--cpu-profiling-mode <mode>', 'how', ['flat', 'top-down', 'bottom-up']))
    .option('--cpu-profiling-max-depth <depth>', 'of its tree', wholeNumber)
    .option('--cpu-profiling-percentage-threshold <percent>', 'leave out what has less', wholeNumber)
    .option('--dependency-analysis', 'print the critical path')
    .option('-t, --timeout <seconds>', 'stop the program this long after its start', wholeNumber);
  for (const [flags] of UNHONOURED) command.addOption(new Option(flags).hideHelp());
  return command;
}

export function unhonouredFlags(flags: Flags): string[] {
  const warnings = UNHONOURED.flatMap(([text, honoured, reason]) => {
    const option = new Option(text);
    const value = flags[option.attributeName() as keyof Flags];
    if (value === undefined || honoured.includes(String(value))) return [];
    const typed = value === true ? option.long : `${option.long} ${value}`;
    return [`${typed} is not honoured: ${reason}.`];
  });
  const scoped = flags.kernels?.find((filter) => scopeIn(filter) !== undefined && filter !== `::${scopeIn(filter)}:`);
  if (scoped)
    warnings.push(
      `Of --kernels ${scoped}, only the name is honoured: every context, stream and invocation is measured.`,
    );
  if ((flags.kernels?.length ?? 0) > 1)
    warnings.push('Several --kernels are taken together: each of those kernels gets all metrics.');
  return warnings;
}

/** The name in context:stream:name:invocation. A C++ name has colons too, but in pairs after a word. */
function scopeIn(filter: string): string | undefined {
  return /^\w+::\w/.test(filter) ? undefined : /^[^:]*:[^:]*:(.*):[^:]*$/.exec(filter)?.[1];
}

function kernelFilter(filters: string[] = []): string | undefined {
  const names = filters.map((filter) => scopeIn(filter) ?? filter);
  if (names.length === 0 || names.includes('')) return undefined;
  // nvprof takes a pattern, but a name with its parameters is meant as it stands.
  const isPlain = (name: string): boolean => !/[|^$[+?]|\.\*/.test(name);
  if (names.length === 1 && isPlain(names[0])) return names[0];
  return `/${names.map((name) => (isPlain(name) ? name.replace(/[()*\\{]/g, '\\$&') : name)).join('|')}/`;
}

export function namedEvents({ events = [] }: Flags): string[] {
  const counters = [...NAMED_METRICS].filter(
    ([, { unit, terms }]) => !unit && Object.keys(terms).every((counter) => counter.endsWith('.sum')),
  );
  return events.flatMap((name) => (name === 'all' ? counters.map(([event]) => event) : name));
}

export function recordingOf(flags: Flags): RecordOptions {
  const { sourceLevelAnalysis = [], metrics = [], pcSamplingPeriod } = flags;
  if (pcSamplingPeriod !== undefined && (pcSamplingPeriod < 5 || pcSamplingPeriod > 31))
    throw new HotwarpError('--pc-sampling-period must be from 5 to 31.');
  const exactMetrics = [...NAMED_METRICS].filter(([, { isApproximate }]) => !isApproximate).map(([name]) => name);
  const wanted = [...namedEvents(flags), ...metrics.flatMap((name) => (name === 'all' ? exactMetrics : name))];
  return {
    force: flags.forceOverwrite,
    deep: flags.analysisMetrics || sourceLevelAnalysis.some((name) => name !== 'pc_sampling'),
    metrics: [...new Set(wanted)],
    everyLaunch: wanted.length > 0,
    kernels: kernelFilter(flags.kernels),
    devices: flags.devices?.length ? flags.devices : undefined,
    samplingPeriod: pcSamplingPeriod === undefined ? undefined : 2 ** pcSamplingPeriod,
    // A summary needs no samples, and starts sooner without.
    sampling:
      flags.exportProfile !== undefined || sourceLevelAnalysis.length > 0 || flags.analysisMetrics ? undefined : false,
    awaitProfilerStart: flags.profileFromStart === 'off',
    concurrentKernels: flags.concurrentKernels !== 'off',
    unifiedMemory: flags.unifiedMemoryProfiling !== 'off',
    openacc: flags.openaccProfiling !== 'off',
    memory: flags.trackMemoryAllocations !== 'off',
    timeoutNs: flags.timeout === undefined ? undefined : flags.timeout * 1e9,
  };
}

export function printingOf(flags: Flags): NvprofPrinting {
  const { trace = ['gpu', 'api'] } = flags;
  const showsOnly = (part: string): boolean =>
    trace.length === 1 && trace[0] === part && !flags.printGpuTrace && !flags.printApiTrace;
  return {
    csv: flags.csv,
    timeUnit: flags.normalizedTimeUnit,
    demangling: flags.demangling !== 'off',
    gpuSummary: flags.printSummary || flags.printGpuSummary || showsOnly('gpu'),
    apiSummary: flags.printSummary || flags.printApiSummary || showsOnly('api'),
    summaryPerGpu: flags.printSummaryPerGpu,
    gpuTrace: flags.printGpuTrace,
    apiTrace: flags.printApiTrace,
    api: flags.profileApiTrace,
    events: namedEvents(flags),
  };
}
