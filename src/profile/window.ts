/** A profile that is a window of a longer run, as `attach` and the flight recorder save. */

import type { ProcessInfo, ProcessWindow, ProfileFacts, SlowStepMark, WindowCause } from './manifest.ts';

/** The windows of all processes as one. It starts at the profile's origin. */
export interface RunWindow {
  cause: WindowCause;
  durationNs: number;
  /** How long the oldest process had run when its window began. */
  ranBeforeNs: number;
}

export function windowOf({ processes }: Pick<ProfileFacts, 'processes'>): RunWindow | undefined {
  const windows = processes.flatMap(({ window }) => window ?? []);
  if (windows.length === 0) return undefined;
  return {
    cause: (windows.find(({ cause }) => cause === 'slow-step') ?? windows[0]).cause,
    durationNs: Math.max(...windows.map(({ endNs }) => endNs)),
    ranBeforeNs: Math.max(...windows.map(({ ranBeforeNs }) => ranBeforeNs)),
  };
}

/** Whether the program's start-up lies well before its window, so that nothing in it is warm-up. */
export function isLateWindow(facts: Pick<ProfileFacts, 'processes'>): boolean {
  const window = windowOf(facts);
  return window !== undefined && window.ranBeforeNs > window.durationNs;
}

/** Whether some process used its GPU unseen, so that what it allocated, captured and compiled then is unknown. */
export function lacksHistory({ processes }: Pick<ProfileFacts, 'processes'>): boolean {
  return processes.some(({ window, wasAsleep }) => window !== undefined || wasAsleep);
}

/** The slow step for which a process's ring was saved. Its window may hold earlier ones too. */
export function savedMarkOf(process?: ProcessInfo): SlowStepMark | undefined {
  return process?.window?.cause === 'slow-step' ? process.window.slowSteps.at(-1) : undefined;
}

export function shiftedWindow(window: ProcessWindow, shiftNs: number): ProcessWindow {
  const shifted = <Timed extends { startNs: number }>(timed: Timed): Timed => ({
    ...timed,
    startNs: timed.startNs + shiftNs,
  });
  const { endNs, gaps, slowSteps } = window;
  return { ...shifted(window), endNs: endNs + shiftNs, gaps: gaps.map(shifted), slowSteps: slowSteps.map(shifted) };
}
