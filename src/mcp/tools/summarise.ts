import { z } from 'zod';
import { noAdviceText } from '../../analysis/advice/headroom.ts';
import { callSiteText } from '../../analysis/host/sites.ts';
import { type KernelRow, kernelRowsOf } from '../../analysis/kernels/variant-rows.ts';
import { copyKindText } from '../../analysis/memory/transfers.ts';
import { stragglerText } from '../../analysis/ranks/section.ts';
import { endingText, launchesTexts, selectionText } from '../../analysis/report/run-figures.ts';
import type { Report } from '../../analysis/report/types.ts';
import { savedStepText } from '../../analysis/steps/wording.ts';
import { stuckGroups } from '../../analysis/stuck/section.ts';
import { shownDevices } from '../../analysis/utilization/devices.ts';
import { activityText, notableIdle } from '../../analysis/utilization/gaps.ts';
import { isCapture } from '../../capture/manifest.ts';
import { briefFinding, firstOf, nameText, pathAndLine, warningsOf } from '../answer.ts';
import { jsonOf } from '../child.ts';
import { defineTool, profile, SELECTION, selectionOptions, top } from '../tool.ts';
import { captureFigures } from './capture.ts';

export const SUMMARISED_KERNELS = 5;
const SHOWN_DEVICES = 4;
const SHOWN_OTHERS = 3;

/** A kernel, or one variant of it, with its times and its limiter. */
export function kernelFigures(row: KernelRow): object {
  const { shortName, label, isSuperseded, totalNs, timing, share, launches, meanNs, bound, verdict, library } = row;
  return {
    name: nameText(shortName),
    variant: label,
    isSuperseded,
    totalNs,
    timing,
    share,
    launches,
    meanNs,
    [verdict?.basis === 'counters' ? 'limiter' : 'estimatedLimiter']: bound,
    library,
  };
}

function kernelSummary(row: KernelRow): object {
  const line = row.lines?.[0];
  const site = row.launchedFrom?.[0];
  return {
    ...kernelFigures(row),
    costliestLine: line && { at: pathAndLine(line), share: line.share, cause: line.cause },
    launchedFrom: line || !site ? undefined : callSiteText(site),
  };
}

/** What lies around the kernels. A filter on kernels does not narrow it. */
function restOfRun(report: Report): object {
  const { usage, steps, copies, api, memory, job } = report;
  return {
    busyShareWithoutStartUp: usage?.spanNs ? usage.busyNs / usage.spanNs : undefined,
    steps: steps && { count: steps.count, medianNs: steps.medianNs, maxNs: steps.maxNs },
    job: job && { processes: job.ranks.length, straggler: stragglerText(job) },
    ...firstOf('gpuIdle', notableIdle(report), SHOWN_OTHERS, ({ timeNs, cause }) => ({
      timeNs,
      hostWas: activityText(cause),
    })),
    ...firstOf('transfers', copies, SHOWN_OTHERS, (copy) => ({
      kind: copyKindText(copy),
      totalNs: copy.totalNs,
      bytes: copy.bytes,
    })),
    ...firstOf('apiCalls', api, SHOWN_OTHERS, ({ name, calls, totalNs }) => ({ name, calls, totalNs })),
    [memory.isPartial ? 'mostMemoryAdded' : 'peakMemory']: memory.use[0] && {
      kind: memory.use[0].kind,
      bytes: memory.use[0].peakBytes,
    },
  };
}

export function summaryOf(report: Report, count: number): object {
  const { totals, source, findings, operatorTotals } = report;
  const isOurs = source.format === 'hotwarp';
  const operators = (operatorTotals?.byName ?? report.operators).filter(({ kernelTimeNs }) => kernelTimeNs > 0);
  return {
    only: selectionText(report),
    importedFrom: isOurs ? undefined : source.format,
    ending: isOurs ? endingText(report.completeness) : undefined,
    window: report.window,
    stuck:
      report.stuck &&
      stuckGroups(report.stuck)
        .slice(0, SHOWN_DEVICES)
        .map(({ label, lines }) => `${label}: ${lines.join('; ')}`),
    slowStep: report.slowStep && savedStepText(report.slowStep),
    launches: launchesTexts(report).join(', '),
    wallNs: totals.wallNs,
    gpuSpanNs: totals.spanNs,
    kernelTimeNs: totals.kernelTimeNs,
    profilerOverheadNs: report.overhead?.totalNs,
    ...firstOf('devices', shownDevices(report), SHOWN_DEVICES, ({ ordinal, model, busyShare }) => ({
      ordinal,
      model,
      busyShare,
    })),
    ...firstOf('kernels', kernelRowsOf(report.kernels), count, kernelSummary),
    ...firstOf('operators', operators, count, ({ name, calls, kernelTimeNs, isEstimate, flopsPerSecond }) => ({
      name: nameText(name),
      calls,
      kernelTimeNs,
      isEstimate,
      flopsPerSecond,
    })),
    ...(report.kernelFilter === undefined ? restOfRun(report) : {}),
    ...firstOf('findings', findings, SHOWN_OTHERS, briefFinding),
    noFindings: findings.length === 0 ? noAdviceText(report) : undefined,
    ...warningsOf(report.warnings),
  };
}

export const summariseTool = defineTool({
  name: 'summarise',
  title: 'Summarise a profile',
  description:
    'Start here with a saved profile. Gives where the time went: how busy the GPU was, the costliest kernels with ' +
    'their limiters and costliest lines, framework operators, idle time, transfers, and the first findings. It also ' +
    'opens the files of Nsight Systems, Nsight Compute, nvprof, rocprofv3, Proton, and the profilers of PyTorch and JAX, and describes a capture.',
  inputSchema: z.strictObject({ profile, top: top(SUMMARISED_KERNELS, 'kernels and operators'), ...SELECTION }),
  async answer(input, signal) {
    if (isCapture(input.profile)) return captureFigures(input.profile);
    const options = selectionOptions(input);
    return summaryOf(await jsonOf({ command: 'report', options, operands: [input.profile], signal }), input.top);
  },
});
