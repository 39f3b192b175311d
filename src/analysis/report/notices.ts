/** Gathers a report's notices: those on the recording as a whole, and those on the keys that the report has needed. */

import { findCudaTool } from '../../base/search-paths.ts';
import { hasDisassembly } from '../../profile/kept-disassembly.ts';
import type { Notice } from '../../profile/manifest.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { NO_NVDISASM } from '../attribution/disassembly.ts';
import { launchStatistics } from '../calls/launches.ts';
import { bufferedLaunches } from '../calls/opencl-extensions.ts';
import { callSummaries, failedCalls } from '../calls/summaries.ts';
import { deepNotices } from '../kernels/deep-notices.ts';
import { unknownGpuNotices } from '../kernels/gpu-notices.ts';
import { kernelSummaries } from '../kernels/summaries.ts';
import type { KernelReport } from '../kernels/types.ts';
import { rangeNames } from '../ranges/ranges.ts';
import { jobNotices, withProcessNames } from '../ranks/job.ts';
import { stuckNotice } from '../stuck/section.ts';
import { busyTimes } from '../utilization/devices.ts';
import { explainGaps, unseenWorkNotices } from '../utilization/gaps.ts';
import type { ReportAssembly } from './assemble.ts';
import { runNotices } from './run-notices.ts';
import { deviceNotices, triggerNotice } from './setting-notices.ts';
import { originNotices, windowNotices } from './window-notices.ts';

async function recordingNotices(assembly: ReportAssembly): Promise<Notice[]> {
  const { store } = assembly;
  const [kernels, calls, failures, launches, { spanNs }] = await Promise.all([
    kernelSummaries(store),
    callSummaries(store),
    failedCalls(store),
    assembly.chosenKernelsStore().then(launchStatistics),
    busyTimes(store),
  ]);
  const { facts } = store;
  const setAsideKernels = store.setAsideKernels + (await bufferedLaunches(store));
  return [
    ...runNotices({ facts, kernels, calls, failures, launches, hasTimeline: spanNs !== undefined, setAsideKernels }),
    ...unknownGpuNotices(facts.devices, kernels),
  ];
}

async function missedTriggerNotices(store: ProfileStore): Promise<Notice[]> {
  if (store.rowCount('calls') > 0) return [];
  const notice = triggerNotice(store.facts, await rangeNames(store));
  return notice ? [notice] : [];
}

function disassemblyNotices(store: ProfileStore, kernels: KernelReport[]): Notice[] {
  const showsInstructions = kernels.some(({ instructions, build }) => instructions && build);
  return showsInstructions && !findCudaTool('nvdisasm', process.env) && !hasDisassembly(store) ? [NO_NVDISASM] : [];
}

async function gapNotices(assembly: ReportAssembly): Promise<Notice[]> {
  if (!assembly.has('gaps') && !assembly.has('usage')) return [];
  if (!(await assembly.get('usage'))) return [];
  const { unseenNs } = await explainGaps(assembly);
  const { spanNs } = await busyTimes(assembly.store);
  return [...unseenWorkNotices(unseenNs, await assembly.get('devices'), spanNs)];
}

/** Call it once the report's own keys have been computed. */
export async function reportNotices(assembly: ReportAssembly): Promise<Notice[]> {
  const { store, part, get } = assembly;
  const { facts } = store;
  const isOfKernels = assembly.has('kernels');
  const kernels = isOfKernels ? await get('kernels') : [];
  const isOfChosenRanks = part.selection.narrowing.processes !== undefined;
  const stuck = await get('stuck');
  const showsOrigins = (['origins', 'operators', 'modules'] as const).some((key) => assembly.has(key));
  return [
    ...(stuck ? [stuckNotice(stuck)] : []),
    ...withProcessNames(facts),
    ...(await recordingNotices(assembly)),
    ...part.selection.notices,
    ...(assembly.isPartOfRun ? [] : await windowNotices(store)),
    ...(showsOrigins ? await originNotices(store) : []),
    ...(await missedTriggerNotices(store)),
    ...(await part.filteredKernels(assembly.askedFilter)).notices,
    ...disassemblyNotices(store, kernels),
    ...(await gapNotices(assembly)),
    ...(isOfChosenRanks ? [] : jobNotices(await get('job'), facts)),
    ...deviceNotices({ devices: await get('devices'), programs: await get('programs'), kernels }),
    ...(isOfKernels ? deepNotices(facts.deep, kernels) : []),
    ...(isOfKernels ? await part.codeNotices(kernels) : []),
  ];
}
