/** Gathers what nvprof prints for each process. */

import { callSummaries } from '../../analysis/calls/summaries.ts';
import { kernelMetrics } from '../../analysis/kernels/metric-queries.ts';
import { kernelIdentities, kernelSummaries } from '../../analysis/kernels/summaries.ts';
import { copySummaries } from '../../analysis/memory/transfers.ts';
import { migrationSizes } from '../../analysis/memory/unified.ts';
import { rangeSummaries } from '../../analysis/ranges/ranges.ts';
import { pooled } from '../../analysis/report/durations.ts';
import { getOrCreate, groupBy, unique } from '../../base/collections.ts';
import { printable } from '../../base/escaping.ts';
import { busyPairs, eventsOf } from '../../export/event-source.ts';
import type { CallEvent } from '../../export/events.ts';
import { deviceLabel, nameOfWork } from '../../import/gpu-work.ts';
import { processConditions } from '../../profile/narrowing.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { type NvprofPrinting, nvprofName } from './print-format.ts';
import { metricsText, migrationsText, type SummaryRow, summaryText } from './print-summary.ts';
import { apiTraceText, gpuTraceText } from './print-trace.ts';

type Naming = (name: string) => string;

function isShownCall({ name = '' }: { name?: string }, { api = 'all' }: NvprofPrinting): boolean {
  return api === 'all' || api === (/^cu[A-Z]/.test(name) ? 'driver' : 'runtime');
}

async function activities(store: ProfileStore, nameOf: Naming): Promise<SummaryRow[]> {
  const [kernels, copies] = await Promise.all([kernelSummaries(store), copySummaries(store)]);
  const named = copies.map((copy) => ({
    ...copy,
    name: nameOfWork({ of: copy.kind === 'fill' ? 'fills' : 'copies', kind: copy.kind }),
  }));
  return [
    ...kernels.map((kernel) => ({ ...kernel, name: nameOf(kernel.name), count: kernel.launches })),
    ...[...groupBy(named, ({ name }) => name).values()].map(pooled),
  ];
}

async function* summaries(
  store: ProfileStore,
  process: number,
  banner: string,
  nameOf: Naming,
  options: NvprofPrinting,
): AsyncGenerator<string> {
  const { gpuSummary, apiSummary, summaryPerGpu } = options;
  const gpuRows = gpuSummary ? await activities(store, nameOf) : [];
  const calls = apiSummary
    ? (await callSummaries(store))
        .filter((call) => isShownCall(call, options))
        .map((call) => ({ ...call, count: call.calls }))
    : [];
  if (gpuSummary && gpuRows.every(({ name }) => name.startsWith('['))) yield 'No kernels were profiled.\n';
  for (const { device } of summaryPerGpu ? await busyPairs(store) : []) {
    if (device === undefined) continue;
    const deviceStore = await store.narrowed(processConditions(process, device));
    const rows = await activities(deviceStore, nameOf).finally(() => deviceStore.close());
    yield `\n${banner} Device "${printable(deviceLabel(store.facts.devices[device]) ?? '')}"\n${summaryText({ 'GPU activities': rows }, options)}`;
  }
  yield summaryText({ 'GPU activities': summaryPerGpu ? [] : gpuRows, 'API calls': calls }, options);
  if (apiSummary && calls.length === 0) yield 'No API activities were profiled.\n';

  const ranges = gpuSummary ? (await rangeSummaries(store)).filter(({ domain }) => domain !== 'operator') : [];
  if (ranges.length > 0) yield `\n${banner} NVTX result:\n${summaryText({ Range: ranges }, options)}`;
  const migrations = (gpuSummary ? await migrationSizes(store) : []).map((sizes) => ({
    ...sizes,
    device: deviceLabel(store.facts.devices[sizes.device ?? 0]),
  }));
  if (migrations.length > 0)
    yield `\n${banner} Unified Memory profiling result:\n${migrationsText(migrations, options)}`;
}

async function* metricResults(
  store: ProfileStore,
  banner: string,
  nameOf: Naming,
  options: NvprofPrinting,
): AsyncGenerator<string> {
  const [kernels, metrics] = await Promise.all([kernelSummaries(store), kernelMetrics(store)]);
  const rows = kernels.flatMap(({ name, device }) =>
    (metrics.get(name) ?? []).map((value) => ({
      ...value,
      kernel: nameOf(name),
      device: deviceLabel(store.facts.devices[device ?? 0]) ?? '',
    })),
  );
  const byKind = groupBy(rows, ({ metric }) => options.events?.includes(metric) ?? false);
  if (rows.length === 0) yield 'No events/metrics were profiled.\n';
  for (const areEvents of [true, false]) {
    const kindRows = byKind.get(areEvents);
    if (kindRows)
      yield `${banner} ${areEvents ? 'Event' : 'Metric'} result:\n${metricsText(kindRows, areEvents, options)}`;
  }
}

async function* processText(store: ProfileStore, process: number, asked: NvprofPrinting): AsyncGenerator<string> {
  const { pid = 0, command = [] } = store.facts.processes[process] ?? {};
  const banner = asked.isLive ? `==${pid}==` : '========';
  const hasMetrics = Boolean(store.facts.deep?.askedMetrics.length) || store.rowCount('metric_totals') > 0;
  const choosesTables = asked.gpuSummary || asked.apiSummary || asked.gpuTrace || asked.apiTrace;
  const options =
    choosesTables || hasMetrics ? asked : { ...asked, gpuSummary: true, apiSummary: asked.api !== 'none' };
  const printedNames = new Map(
    options.demangling === false ? (await kernelIdentities(store)).map(({ name, symbol }) => [name, symbol]) : [],
  );
  const nameOf: Naming = (name) => getOrCreate(printedNames, name, () => nvprofName(name));
  const events = eventsOf(store);
  async function* shownCalls(): AsyncGenerator<CallEvent[]> {
    for await (const batch of events.calls({ withKernels: true }))
      yield batch.filter((call) => isShownCall(call, options));
  }

  if (options.isLive) yield `${banner} Profiling application: ${printable(command.join(' '))}\n`;
  yield `${banner} Profiling result:\n`;
  yield* summaries(store, process, banner, nameOf, options);
  if (options.gpuTrace)
    yield* gpuTraceText(
      () => events.work({ withUnifiedMemory: true }),
      store.facts.devices,
      ({ name = '' }) => nameOf(name),
      options,
    );
  if (options.gpuTrace && options.apiTrace) yield '\n';
  if (options.apiTrace) yield* apiTraceText(shownCalls, nameOf, options);
  if (hasMetrics) yield* metricResults(store, banner, nameOf, options);
}

export async function* nvprofText(store: ProfileStore, options: NvprofPrinting): AsyncGenerator<string> {
  const processes = unique((await busyPairs(store)).map(({ process }) => process));
  if (processes.length === 0 && options.isLive) yield '======== Warning: No CUDA application was profiled, exiting\n';
  else if (processes.length <= 1) yield* processText(store, processes[0] ?? 0, options);
  else
    for (const process of processes) {
      const processStore = await store.narrowed(processConditions(process));
      try {
        yield* processText(processStore, process, options);
      } finally {
        processStore.close();
      }
    }
}
