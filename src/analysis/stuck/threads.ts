/** Where the host's threads were during a stretch of time. A call that has not returned shows only in their samples. */

import { groupBy, maxBy, sumOf } from '../../base/collections.ts';
import { baseName } from '../../base/format.ts';
import { callKindOf, plainCallName } from '../../profile/api-calls.ts';
import { sqlNumber } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { CallKind, ProcessIndex } from '../../profile/tables.ts';
import { siteKey } from '../host/origins.ts';
import type { Site } from '../host/sites.ts';
import type { ProcessProgress, ThreadPlace } from './types.ts';

const GPU_FUNCTION = /^(?:PO)?((?:cuda|cu|cl)[A-Z]\w*)$/;
const GPU_LIBRARY = /^lib(cuda|cudart|OpenCL|pocl[\w-]*|nvidia-opencl)\./;
const PEER_FUNCTION = /^(P?MPI_|p?nccl[A-Z]|nvshmem|gloo::|c10d::)/;
/** A launch waits for room in the queue, and a release for the work before it. */
const WAITING_CALLS: readonly CallKind[] = ['wait', 'copy', 'launch', 'graph-launch', 'release'];
/** No recorded stack is deeper, so only a damaged profile's frames go round in a circle. */
const DEEPEST_STACK = 1000;

export interface Stretch {
  process: ProcessIndex;
  fromNs: number;
  toNs: number;
}

export type HostPlaces = Pick<ProcessProgress, 'threads' | 'otherThreads'>;

/** The time of one thread in one stack. `functions` and `objects` are its frames, outermost first. */
interface SampledStack extends Site {
  process: ProcessIndex;
  thread: number;
  threadName?: string;
  systemCall?: string;
  isUsers?: boolean;
  isLauncher: boolean;
  activity?: string;
  functions?: string[];
  objects?: string[];
  timeNs: number;
}

function sampledStacks(store: ProfileStore, stretches: Stretch[]): Promise<SampledStack[]> {
  const tuples = stretches.map(({ process, fromNs, toNs }) => `(${[process, fromNs, toNs].map(sqlNumber).join(', ')})`);
  return store.rowsIfAny(
    'host_samples',
    `
    WITH RECURSIVE sampled AS (
      SELECT process, thread, stack, if(state = 'blocked', coalesce(system_call, 'a system call'), NULL) AS systemCall,
        sum(least(start_ns + duration_ns, to_ns) - greatest(start_ns, from_ns)) AS timeNs
      FROM whole.host_samples JOIN (VALUES ${tuples.join(', ')}) AS stretches(process, from_ns, to_ns) USING (process)
      WHERE start_ns < to_ns AND start_ns + duration_ns > from_ns GROUP BY ALL
    ), walked AS (
      SELECT process, stack, frame, 0 AS depth FROM whole.stacks SEMI JOIN sampled USING (process, stack) UNION ALL
      SELECT process, stack, caller, depth + 1 FROM walked JOIN whole.frames USING (process, frame) WHERE depth < ${DEEPEST_STACK}
    ), chains AS (
      SELECT process, stack, list(coalesce(function, '') ORDER BY depth DESC) AS functions, list(coalesce(object, '') ORDER BY depth DESC) AS objects
      FROM walked JOIN whole.frames USING (process, frame) GROUP BY ALL
    )
    SELECT process, thread, threads.name AS threadName, systemCall, timeNs, function, file, line, is_users AS isUsers, activity,
      functions, objects, launchers.thread IS NOT NULL AS isLauncher
    FROM sampled LEFT JOIN whole.stacks USING (process, stack) LEFT JOIN chains USING (process, stack)
    LEFT JOIN whole.threads USING (process, thread)
    LEFT JOIN (SELECT DISTINCT process, thread FROM whole.calls WHERE kind IN ('launch', 'graph-launch')) AS launchers USING (process, thread)
    ORDER BY process, thread, timeNs DESC, stack`,
  );
}

/** The outermost call into the GPU's API is the one that the program made. Only frames below the user's own count. */
function callIn(stack: SampledStack): Pick<ThreadPlace, 'call' | 'waitsFor'> {
  const { functions: all = [], objects: allObjects = [], isUsers, activity } = stack;
  const below = isUsers ? all.lastIndexOf(stack.function ?? '') + 1 : 0;
  const functions = all.slice(below);
  const named = functions.map((name) => GPU_FUNCTION.exec(name)?.[1]).find(Boolean);
  if (named) {
    const call = plainCallName(named);
    return { call, waitsFor: WAITING_CALLS.includes(callKindOf(call)) ? 'gpu' : undefined };
  }
  // A driver's own threads are inside it all their lives.
  const driver = allObjects
    .slice(below)
    .map(baseName)
    .find((name) => GPU_LIBRARY.test(name));
  if (driver && (isUsers || stack.isLauncher))
    return { call: driver.startsWith('libcuda') ? 'CUDA' : 'OpenCL', waitsFor: 'gpu' };
  if (activity !== 'communication') return {};
  return { call: functions.find((name) => PEER_FUNCTION.test(name)), waitsFor: 'peers' };
}

export function placeKey(place: ThreadPlace): string {
  return JSON.stringify([place.call, place.systemCall, siteKey(place)]);
}

/** Where one thread spent most of the stretch, unless it is only a library's. */
function placeOf(stacks: SampledStack[], pid: number): ThreadPlace | undefined {
  const isMain = stacks[0].thread === pid;
  const placed = stacks.map((stack) => {
    const { function: name, file, line, systemCall, threadName } = stack;
    const place = {
      threads: 1,
      name: isMain ? 'main' : threadName,
      ...callIn(stack),
      systemCall,
      function: name,
      file,
      line,
    };
    return { stack, place };
  });
  const timeOf = (some: typeof placed): number => sumOf(some, ({ stack }) => stack.timeNs);
  // A thread that computes is sampled all over its function, and those lines compete as one.
  const alike = groupBy(placed, ({ place }) => placeKey({ ...place, line: undefined }));
  const [{ stack, place }] = maxBy(alike.values(), timeOf) ?? placed;
  return isMain || stack.isUsers || stack.isLauncher || place.waitsFor === 'gpu' ? place : undefined;
}

function placesOf(stacks: SampledStack[], pid: number): HostPlaces {
  const places = [...groupBy(stacks, ({ thread }) => thread).values()].map((ofThread) => placeOf(ofThread, pid));
  const mattering = places.flatMap((place) => place ?? []);
  const rankOf = ({ name, waitsFor }: ThreadPlace): number => 2 * Number(waitsFor === 'gpu') + Number(name === 'main');
  const threads = [...groupBy(mattering, placeKey).values()].map((alike) => ({ ...alike[0], threads: alike.length }));
  return { threads: threads.sort((a, b) => rankOf(b) - rankOf(a)), otherThreads: places.length - mattering.length };
}

/** The places of each stretch's threads. A process may have only one stretch. */
export async function hostPlaces(store: ProfileStore, stretches: Stretch[]): Promise<HostPlaces[]> {
  if (stretches.length === 0) return [];
  const byProcess = groupBy(await sampledStacks(store, stretches), ({ process }) => process);
  return stretches.map(({ process }) => placesOf(byProcess.get(process) ?? [], store.facts.processes[process].pid));
}
