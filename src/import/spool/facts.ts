/** The rare records of a spool, which are JSON. */

import { hostname } from 'node:os';
import {
  hasShape,
  isAmount,
  isInt,
  isLongText,
  isText,
  isWhole,
  oneOf,
  optional,
  type Shape,
} from '../../base/shape.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import type { WindowCause } from '../../profile/manifest.ts';
import { DEVICE_DETAILS_SHAPE, isWindowCause } from '../../profile/manifest-shape.ts';
import { Fact as FactRecord, RecordType } from './records.generated.ts';
import { type RecordBody, SpoolFile } from './spool-file.ts';

export interface ProcessFact {
  kind: 'process';
  host: string;
  pid: number;
  parentPid: number;
  /** The command line. Each argument ends with a NUL. */
  arguments: string;
  /** When the preloaded stub was loaded. It is equal in the spools of one program in one process. */
  loadedNs?: string;
  /** The spool's times plus this offset are Unix times. */
  epochOffsetNs: string;
}

export interface ProblemFact {
  kind: 'problem';
  what: string;
  call?: string;
  code?: number;
  detail?: string;
  device?: number;
  /** That of a GPU which CUPTI does not support, such as 70. */
  architecture?: number;
  /** 1 if the sampler had given samples before it failed. */
  isPartial?: number;
  periodLog2?: number;
}

export interface CuptiFact {
  kind: 'cupti';
  path: string;
  major: number;
  driverVersion: number;
  /** 1 if libnvperf_host.so or libnvperf_target.so is not beside it. */
  lacksHelpers?: number;
  isWsl?: number;
}

/** What COMPUTE_PROFILE's variables and config file said. */
export interface LegacyFact {
  kind: 'legacy';
  csv: string;
  log: string;
  configPath: string;
  config: string;
  configError: string;
}

/** Follows the process fact in a spool that was assembled from a ring. Its time is the window's start. */
export interface WindowFact {
  kind: 'window';
  cause: WindowCause;
}

export type Fact =
  | ProcessFact
  | WindowFact
  | ProblemFact
  | CuptiFact
  | LegacyFact
  | ({ kind: 'device'; id: number } & Omit<DeviceInfo, 'host'>)
  | { kind: 'sampling'; device: number; periodLog2: number }
  | { kind: 'thread'; thread: number; name: string }
  | { kind: 'dropped'; count: number }
  | { kind: 'rank'; rank: number; size: number }
  | { kind: 'object'; path: string; buildId: string }
  | {
      kind: 'program';
      durationNs: number;
      error: number;
      options: string;
      source: string;
      log?: string;
      kernels?: string;
    }
  | { kind: 'deep'; passes: string; asked: string }
  | { kind: 'passes'; count: number; chip: string }
  | { kind: 'refused-metric'; name: string }
  | { kind: 'unmeasured'; symbol: string; reason: string }
  | { kind: 'probing'; stream?: number }
  | { kind: 'original'; correlation: number; registers: number; localBytes: number }
  | { kind: 'disturbance'; durationNs: number }
  | { kind: 'not-sampled-from-outside' }
  | { kind: 'awake' }
  | { kind: 'asleep' }
  | { kind: 'late-start'; isDeep?: number }
  | { kind: 'gap'; durationNs?: number }
  | { kind: 'window-end' }
  | { kind: 'slow-step'; symbol: string; startNs: string; gapNs: number; usualNs: number }
  | { kind: 'end'; status?: number; signal?: number };

const SHAPES: Record<Fact['kind'], Shape> = {
  process: {
    host: isText,
    pid: isWhole,
    'parentPid?': isWhole,
    arguments: isText,
    'loadedNs?': isText,
    epochOffsetNs: isLongText,
  },
  problem: { what: isText, ...optional(isText, 'call', 'detail'), ...optional(isWhole, 'code', 'device') },
  cupti: { path: isText, major: isWhole, driverVersion: isWhole },
  legacy: { csv: isText, log: isText, configPath: isText, config: isText, configError: isText },
  device: { id: isWhole, name: isText, api: oneOf('cuda', 'opencl'), 'ordinal?': isWhole, ...DEVICE_DETAILS_SHAPE },
  sampling: {},
  thread: { thread: isWhole, name: isText },
  dropped: { count: isWhole },
  rank: { rank: isInt, 'size?': isInt },
  object: { path: isText, buildId: isText },
  program: { durationNs: isAmount, 'error?': isWhole, ...optional(isText, 'options', 'source', 'log', 'kernels') },
  deep: optional(isText, 'passes', 'asked'),
  passes: { count: isWhole },
  'refused-metric': { name: isText },
  unmeasured: { symbol: isText, reason: isText },
  probing: { 'stream?': isWhole },
  original: { correlation: isWhole, registers: isWhole, localBytes: isWhole },
  disturbance: { durationNs: isAmount },
  'not-sampled-from-outside': {},
  window: { cause: isWindowCause },
  awake: {},
  asleep: {},
  'late-start': { 'isDeep?': isWhole },
  gap: { 'durationNs?': isAmount },
  'window-end': {},
  'slow-step': { symbol: isText, startNs: isLongText, gapNs: isAmount, usualNs: isAmount },
  end: optional(isInt, 'status', 'signal'),
};

/** Undefined unless the record is a sound fact. A kind of fact that a later collector added comes unchecked. */
export function parseFact(body: RecordBody): Fact | undefined {
  if (body.type !== RecordType.fact) return undefined;
  try {
    const fact: Fact = JSON.parse(body.tail(FactRecord.SIZE).toString());
    const isSound = isText(fact.kind) && (!Object.hasOwn(SHAPES, fact.kind) || hasShape(fact, SHAPES[fact.kind]));
    return isSound ? fact : undefined;
  } catch {
    return undefined;
  }
}

export function isThisHost(host: string): boolean {
  return host === hostname();
}

export function processFactOf(path: string): ProcessFact | undefined {
  const file = new SpoolFile(path);
  let fact: Fact | undefined;
  try {
    file.scanFirst((body) => {
      fact = parseFact(body);
    });
    return fact?.kind === 'process' ? fact : undefined;
  } finally {
    file.close();
  }
}

/** A spool that does not name its process is not read, so it names no files either. */
export function wasRecordedHere(path: string): boolean {
  const process = processFactOf(path);
  return process === undefined || isThisHost(process.host);
}

export function readFacts(path: string): Fact[] {
  const file = new SpoolFile(path);
  const facts: Fact[] = [];
  const keepFact = (body: RecordBody): void => {
    const fact = parseFact(body);
    if (fact) facts.push(fact);
  };
  try {
    Array.from(file.scan(keepFact));
  } finally {
    file.close();
  }
  return facts;
}
