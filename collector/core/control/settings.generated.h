// Generated from collector/schema/settings.js by `npm run generate`. Do not edit.
// clang-format off
#pragma once

namespace hotwarp::env {
// The folder to record into. Without it the collector does nothing.
constexpr char kSpool[] = "HOTWARP_SPOOL";
// The features that are switched off, with commas between them.
constexpr char kOff[] = "HOTWARP_OFF";
// The paths of CUPTI to try, best first, with colons between them.
constexpr char kCuptiLibraries[] = "HOTWARP_CUPTI_LIBRARIES";
// A copy of the user's own OCL_ICD_FILENAMES, which a loader may cut short.
constexpr char kOpenClVendors[] = "HOTWARP_OPENCL_VENDORS";
// The collector's path, if the preloaded stub is to load it at once.
constexpr char kLoadAtStart[] = "HOTWARP_LOAD_AT_START";
// A process id. Only its direct children record.
constexpr char kOnlyChildOf[] = "HOTWARP_ONLY_CHILD_OF";
// The ordinals of the GPUs to sample and measure, with commas between them.
constexpr char kDevices[] = "HOTWARP_DEVICES";
// A fixed period of PC sampling, as the log2 of GPU cycles.
constexpr char kSamplingPeriodLog2[] = "HOTWARP_SAMPLING_PERIOD_LOG2";
// When the run began on the monotonic clock, so that all processes share one window.
constexpr char kStartNs[] = "HOTWARP_START_NS";
// How long after the start the recording window opens.
constexpr char kDelayNs[] = "HOTWARP_DELAY_NS";
// How long the recording window stays open.
constexpr char kDurationNs[] = "HOTWARP_DURATION_NS";
// The name of an NVTX range. The window is open only within it.
constexpr char kRange[] = "HOTWARP_RANGE";
// 1 to open the window only from cudaProfilerStart to cudaProfilerStop.
constexpr char kProfilerApi[] = "HOTWARP_PROFILER_API";
// 1 to sleep until `attach` or `top` asks for a window.
constexpr char kStandby[] = "HOTWARP_STANDBY";
// Where processes on standby have their sockets, in place of /tmp/hotwarp-UID. Only a user sets it.
constexpr char kStandbyFolder[] = "HOTWARP_STANDBY_FOLDER";
// On standby: never sleep, and keep this much of the past in the ring.
constexpr char kKeepLastNs[] = "HOTWARP_KEEP_LAST_NS";
// The most that the segments of one process's ring may take.
constexpr char kRingBytes[] = "HOTWARP_RING_BYTES";
// With a number after it, the folder in which a slow step is saved.
constexpr char kSlowStepPrefix[] = "HOTWARP_SLOW_STEP_PREFIX";
// How many such folders there may be.
constexpr char kSlowStepSaves[] = "HOTWARP_SLOW_STEP_SAVES";
// "probes", or a list of "counts" (SASS metrics) and "counters". A final * repeats the last for every launch.
constexpr char kPasses[] = "HOTWARP_PASSES";
// The hardware counters to read, by CUPTI's names, with commas between them.
constexpr char kMetrics[] = "HOTWARP_METRICS";
// Further counters, for kernels that have tensor core instructions.
constexpr char kTensorMetrics[] = "HOTWARP_MATRIX_METRICS";
// The metrics as the user named them. They are only copied into the spool.
constexpr char kAskedMetrics[] = "HOTWARP_ASKED_METRICS";
// A POSIX extended pattern. Only kernels whose name or source file matches are measured.
constexpr char kKernels[] = "HOTWARP_KERNELS";
// 1 if the pattern of kernels ignores case.
constexpr char kKernelsAnyCase[] = "HOTWARP_KERNELS_ANY_CASE";
// The socket on which `hotwarp capture` is to be offered launches.
constexpr char kCapture[] = "HOTWARP_CAPTURE";
// The Node that runs the PTX rewriter.
constexpr char kNode[] = "HOTWARP_NODE";
// The PTX rewriter's script.
constexpr char kRewriter[] = "HOTWARP_REWRITER";
// The PTX rewriter's LD_LIBRARY_PATH.
constexpr char kRewriterLibraries[] = "HOTWARP_REWRITER_LIBRARIES";
// How long the PTX rewriter may take over one kernel. Only a user sets it.
constexpr char kRewriteMs[] = "HOTWARP_REWRITE_MS";
// hotwarp's cache folder, which the collector passes on to the PTX rewriter.
constexpr char kCache[] = "HOTWARP_CACHE";
// The text of --kernels, which the collector passes on to the PTX rewriter.
constexpr char kFilter[] = "HOTWARP_FILTER";
// A file that gives the counters of each name in COMPUTE_PROFILE's config.
constexpr char kLegacyCounters[] = "HOTWARP_LEGACY_COUNTERS";
// The Node that turns a spool into COMPUTE_PROFILE's log.
constexpr char kLegacyNode[] = "HOTWARP_LEGACY_NODE";
// hotwarp's own script, for that Node to run.
constexpr char kLegacyScript[] = "HOTWARP_LEGACY_SCRIPT";
}  // namespace hotwarp::env

namespace hotwarp::feature {
constexpr char kSampling[] = "sampling";
constexpr char kArguments[] = "arguments";
constexpr char kHost[] = "host";
constexpr char kCallSites[] = "call-sites";
constexpr char kOperators[] = "operators";
constexpr char kMemory[] = "memory";
constexpr char kUnifiedMemory[] = "unified-memory";
constexpr char kPeerCopies[] = "peer-copies";
constexpr char kGraphOrigins[] = "graph-origins";
constexpr char kOpenacc[] = "openacc";
constexpr char kCollectives[] = "collectives";
constexpr char kGpuState[] = "gpu-state";
constexpr char kConcurrentKernels[] = "concurrent-kernels";
constexpr char kWaitCheck[] = "wait-check";
constexpr char kDeepSleep[] = "deep-sleep";
constexpr char kChildren[] = "children";
constexpr char kPreload[] = "preload";
constexpr char kCuda[] = "cuda";
constexpr char kPerfEvents[] = "perf-events";
constexpr char kSamplingClaim[] = "sampling-claim";
}  // namespace hotwarp::feature
