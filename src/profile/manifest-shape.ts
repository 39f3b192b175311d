/** The types of manifest.ts, as checks. Its numbers go into SQL, so nothing else may stand in their place. */
import {
  hasShape,
  isAmount,
  isBoolean,
  isCount,
  isInt,
  isLongText,
  isText,
  isWhole,
  oneOf,
  optional,
  type Shape,
} from '../base/shape.ts';

const ENDINGS: Shape[] = [
  { how: oneOf('exited'), status: isInt },
  { how: oneOf('signal'), signal: isText },
  { how: oneOf('running', 'unknown') },
];
const isEnding = (value: unknown): boolean => ENDINGS.some((ending) => hasShape(value, ending));

export const NOTICE_SHAPE = { code: isText, text: isText };
export const RUN_SHAPE = { command: [isText], 'wallNs?': isAmount, ending: isEnding } as const;

export const FILTERS_SHAPE = {
  'kernelFilter?': isText,
  'deviceFilter?': [isWhole],
  'trigger?': { ...optional(isAmount, 'delayNs', 'durationNs'), 'range?': isText, 'awaitProfilerStart?': isBoolean },
} as const;

/** What a device may say of itself. */
export const DEVICE_DETAILS_SHAPE = {
  'uuid?': isText,
  ...optional(isInt, 'computeMajor', 'computeMinor', 'smCount', 'memoryBusBits', 'copyEngines'),
  ...optional(
    isInt,
    'threadsPerSm',
    'blocksPerSm',
    'registersPerSm',
    'sharedBytesPerSm',
    'reservedSharedBytesPerBlock',
  ),
  ...optional(
    isAmount,
    'clockKhz',
    'memoryBytes',
    'memoryClockKhz',
    'memoryBytesPerSecond',
    'l2Bytes',
    'singleToDoubleRatio',
  ),
};

export const DEVICE_SHAPE = {
  host: isText,
  name: isText,
  api: oneOf('cuda', 'opencl'),
  ordinal: isAmount,
  ...optional(isBoolean, 'isGpu', 'isAmd', 'isIntegrated', 'usesHostPageTables'),
  'rank?': isInt,
  ...DEVICE_DETAILS_SHAPE,
};

export const isWindowCause = oneOf('attach', 'ring', 'slow-step');

const WINDOW_SHAPE = {
  cause: isWindowCause,
  startNs: isAmount,
  endNs: isAmount,
  ranBeforeNs: isAmount,
  gaps: [{ startNs: isAmount, durationNs: isAmount }],
  slowSteps: [{ kernel: isText, startNs: isAmount, durationNs: isAmount, usualNs: isAmount }],
} as const;

export const PROCESS_SHAPE = {
  host: isText,
  ...optional(isAmount, 'pid', 'parentPid', 'shiftNs'),
  command: [isText],
  ending: isEnding,
  dropped: isAmount,
  threadNames: { '*': isText },
  'usesGpu?': isBoolean,
  ...optional(isInt, 'rank', 'worldSize'),
  'problems?': [isText],
  'window?': WINDOW_SHAPE,
  'wasAsleep?': isBoolean,
  'sleptDeeply?': isBoolean,
} as const;

export const MANIFEST_SHAPE: Shape = {
  version: isCount,
  source: { format: isText },
  'originEpochNs?': isLongText,
  'run?': RUN_SHAPE,
  processes: [PROCESS_SHAPE],
  devices: [DEVICE_SHAPE],
  notices: [NOTICE_SHAPE],
  'sampled?': isBoolean,
  ...FILTERS_SHAPE,
  'deep?': {
    askedMetrics: [isText],
    refusedMetrics: [isText],
    ...optional(isBoolean, 'isInstrumented', 'hasFailed'),
    'counterPasses?': isAmount,
    skipped: [{ name: isText, reason: isText }],
  },
  'hostBuilds?': [{ path: isText, optimised: isBoolean, basis: isText }],
  'spoolBytes?': isCount,
  tables: { '*': { rows: isCount, parts: isCount, columns: [isText] } },
  modules: [isText],
  sources: [
    {
      path: isText,
      ...optional(Number.isFinite, 'compiledBytes', 'compiledModifiedS'),
      state: oneOf('current', 'newer', 'missing'),
    },
  ],
};
