/** Words the problems that the collector met: what happened, and who can change what. */

import type { Notice } from '../../profile/manifest.ts';
import type { CuptiFact, ProblemFact } from './facts.ts';

const CuptiError = {
  notInitialized: 15,
  hardwareBusy: 26,
  insufficientPrivileges: 35,
  multipleSubscribers: 39,
  virtualizedInsufficientPrivileges: 40,
} as const;

export const INSTALL_CUPTI =
  'Install CUPTI 12 or 13 (the CUDA toolkit; pip: nvidia-cuda-cupti-cu12 or nvidia-cuda-cupti; conda: cuda-cupti), or set HOTWARP_CUPTI to its folder.';
export const INSTALL_HEADERS =
  "This collector was compiled here, so it also needs CUPTI's headers (the CUDA toolkit; pip: nvidia-cuda-cupti and nvidia-cuda-runtime; conda: cuda-cupti-dev and cuda-cudart-dev).";
const ALLOW_COUNTERS_IN_WINDOWS =
  'Under WSL2, Windows decides that: as an administrator, open the NVIDIA Control Panel, and under Developer, Manage GPU Performance Counters, allow all users.';
export const ALLOW_COUNTERS =
  'Run as root or with CAP_PERFMON (a container needs --cap-add=SYS_ADMIN), or have the machine\'s administrator put "options nvidia NVreg_RestrictProfilingToAdminUsers=0" in /etc/modprobe.d and reboot.';

const OFFER_PROBES = 'For lines without counters, record with --instrument.';

/** Formats the driver's version number: 13000 is "13.0". */
export function cudaVersionText(version: number): string {
  return `${Math.floor(version / 1000)}.${Math.floor((version % 1000) / 10)}`;
}

/** By what cuptiComputeCapabilitySupported answers in each release. */
function cuptiFor(architecture: number): string {
  if (architecture < 75) return 'CUPTI 12 (pip: nvidia-cuda-cupti-cu12; conda: cuda-cupti=12)';
  if ([100, 101, 120].includes(architecture))
    return 'CUPTI 12.8 or later (pip: nvidia-cuda-cupti-cu12; conda: cuda-cupti)';
  return 'the newest CUPTI (pip: nvidia-cuda-cupti; conda: cuda-cupti)';
}

function tracingNotice({ call, code, detail, architecture }: ProblemFact, cupti?: CuptiFact): Notice {
  if (code === CuptiError.multipleSubscribers) {
    return {
      code: 'another-profiler',
      text: 'Nothing was traced: another profiler or debugger is attached (Nsight, cuda-gdb or a CUPTI client in the program), and CUDA allows one. Run without it.',
    };
  }
  if (cupti && cupti.driverVersion > 0 && cupti.driverVersion < cupti.major * 1000) {
    return {
      code: 'driver-too-old',
      text: `Nothing was traced: the driver is too old. It supports CUDA ${cudaVersionText(cupti.driverVersion)}, and ${cupti.path} needs ${cupti.major}.0. Update the driver, or install an older CUPTI.`,
    };
  }
  if (architecture !== undefined) {
    return {
      code: 'cupti-unsuitable',
      text: `No kernel was traced: ${cupti?.path ?? 'this CUPTI'} does not support this GPU (sm_${architecture}). Install ${cuptiFor(architecture)}, or set HOTWARP_CUPTI to its folder. A program that loads a CUPTI itself, as PyTorch does, needs a build that brings that one.`,
    };
  }
  const hint = code === CuptiError.notInitialized ? ' The driver or the GPU may be too old for this CUPTI.' : '';
  return { code: 'tracing-failed', text: `Nothing was traced: ${call} failed with ${detail}.${hint}` };
}

const LACKING: Record<string, string> = {
  sampling: 'source lines',
  counts: 'instruction counts',
  counters: 'hardware counters',
};

function leadFor(lacking: string, { isPartial }: ProblemFact): string {
  return `The timeline is whole, but ${isPartial ? `${lacking} cover only the first part of the run` : `there are no ${lacking}`}:`;
}

function countersNotice(problem: ProblemFact, cupti?: CuptiFact): Notice {
  const { what, call, code, detail } = problem;
  const lead = leadFor(LACKING[what], problem);
  if (call === 'version')
    return { code: `${what}-failed`, text: `${lead} this CUPTI is too old for them. Install 12.6 or later.` };
  if (call === 'no-range')
    return {
      code: `${what}-failed`,
      text: `${lead} CUPTI measured nothing of a launch that ran. Another version of it may do better.`,
    };
  if (call === 'headers')
    return { code: `${what}-failed`, text: `${lead} they need CUPTI 12.6 or later, with its headers.` };
  if (code === CuptiError.insufficientPrivileges) {
    const cure = cupti?.isWsl ? ALLOW_COUNTERS_IN_WINDOWS : ALLOW_COUNTERS;
    return { code: 'counters-denied', text: `${lead} this user may not read GPU counters. ${cure}` };
  }
  if (code === CuptiError.virtualizedInsufficientPrivileges) {
    return {
      code: 'counters-denied',
      text: `${lead} this virtual GPU's counters are denied. Only its host's administrator can allow them (enable_profiling=1).`,
    };
  }
  if (code === CuptiError.hardwareBusy) {
    return {
      code: 'counters-busy',
      text: `${lead} another process or context holds this GPU's counters. If it is DCGM, run "dcgmi profile --pause".`,
    };
  }
  const hint = cupti?.lacksHelpers
    ? ` That needs libnvperf_host.so and libnvperf_target.so, which are not both beside ${cupti.path}. Set HOTWARP_CUPTI to a whole CUPTI.`
    : '';
  return {
    code: `${what}-failed`,
    text: `${lead} this GPU could not be ${what === 'sampling' ? 'sampled' : 'measured'} (${call}: ${detail}).${hint}`,
  };
}

const PLAIN_PROBLEMS: Record<string, string> = {
  'sampling-overflow':
    'Samples came faster than they could be read, and some were lost. Record with a longer --sampling-period.',
  'sampling-taken':
    'The timeline is whole, but there are no source lines: one process at a time can sample a GPU, and another came first.',
  'gpu-busy':
    "Tracing had not started when the window opened, because the GPU's queue had not emptied. Launches from before that are not recorded. --no-deep-sleep and --keep-last do not wait for it.",
  'sampling-waits':
    'There are no source lines: the sampler could not start before earlier GPU work, or the capture of a graph, had ended.',
  'conditional-graph':
    'A graph has conditional nodes. CUPTI may not report the kernels inside them, so launch counts and busy time may be incomplete.',
  // Spools from before the collector gave way have this one.
  'own-profiler':
    "The program's own profiler (such as torch.profiler) gets no GPU events: CUDA allows one, and hotwarp is attached. For its trace, run without hotwarp.",
  'thread-not-sampled':
    'Some threads have no CPU samples: perf_event_open is refused here, and they block or handle SIGURG, which the fallback needs. Allow perf events (kernel.perf_event_paranoid=2).',
  'host-unsupported':
    'The host is not sampled: that needs an x86-64 or aarch64 processor. GPU calls still have their stacks.',
};

export const NOT_SAMPLED_FROM_OUTSIDE: Notice = {
  code: 'host-not-sampled',
  text: 'There are no CPU samples of native code: perf_event_open is refused here, and the fallback starts with the first GPU call. Record with --host-from-inside.',
};

export function noticeForProblem(problem: ProblemFact, cupti?: CuptiFact): Notice {
  const { what, call, detail = '' } = problem;
  if (Object.hasOwn(PLAIN_PROBLEMS, what)) return { code: what, text: PLAIN_PROBLEMS[what] };
  switch (what) {
    case 'tracing':
      return tracingNotice(problem, cupti);
    case 'shut-down':
      return {
        code: 'tracing-failed',
        text: `GPU work is missing: CUPTI shut down${detail && ` with ${detail}`}. It does so when another profiler, perhaps in another container, is sampling this GPU. To keep the timeline then, record with --no-sampling.`,
      };
    case 'sampling': {
      const { code, text } = countersNotice(problem, cupti);
      return { code, text: `${text} ${OFFER_PROBES}` };
    }
    case 'sampling-silent':
      return {
        code: 'sampling-failed',
        text: `${leadFor(LACKING.sampling, problem)} kernels ran, and the GPU's sampler gave nothing. Another tool (DCGM, Nsight Compute) may hold its counters. ${OFFER_PROBES}`,
      };
    case 'sampling-gap':
      return {
        code: 'sampling-failed',
        text: "The timeline is whole, but source lines lack a part of the run: the GPU's sampler gave nothing until it was restarted.",
      };
    case 'sampling-period':
      return {
        code: 'sampling-failed',
        text: `This GPU could not be sampled at the --sampling-period that was asked for, so CUPTI's own is used: ${2 ** (problem.periodLog2 ?? 0)} cycles.`,
      };
    case 'counts':
    case 'counters':
      return countersNotice(problem, cupti);
    case 'no-cupti': {
      // Only a collector that has the CUDA backend says what it tried.
      const advice = problem.detail === undefined ? `${INSTALL_CUPTI} ${INSTALL_HEADERS}` : INSTALL_CUPTI;
      return { code: what, text: `The program uses CUDA, but CUPTI was not found. ${detail}${advice}` };
    }
    // Only spools of earlier releases have this one.
    case 'sampling-headers':
      return {
        code: what,
        text: `No source lines: ${detail} and the headers that the collector was built with lie on either side of CUPTI 12.4. Set HOTWARP_CUPTI to that library's folder. ${OFFER_PROBES}`,
      };
    case 'gave-way':
      return {
        code: 'own-profiler',
        text: 'The program started its own profiler (such as torch.profiler), and CUDA allows one, so hotwarp gave way. Later GPU work is not here but in that trace, which hotwarp report opens too.',
      };
    case 'lost-thread':
      return {
        code: 'shared-correlation-ids',
        text: 'CUPTI has lost track of a thread, and gave all its later calls one correlation id. Their kernels are recorded, but not tied to calls or ranges.',
      };
    case 'pytorch-version':
      return {
        code: what,
        text: `No shapes or modules: hotwarp knows PyTorch 2.7 to 2.14, and this ${detail ? `is ${detail}` : 'one does not give its version'}. A trace from torch.profiler with record_shapes=True has them, and hotwarp report opens it.`,
      };
    case 'opencl-vendor':
      return {
        code: what,
        text: `OpenCL calls to ${detail} are not recorded: it could not be hooked. Use a loader with layers (ocl-icd 2.3 or later).`,
      };
    default:
      return { code: what, text: `Not everything was recorded: ${call ?? what} failed${detail && ` with ${detail}`}.` };
  }
}
