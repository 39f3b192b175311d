/** What the collector is told for `--standby` and `--keep-last`. */

import { HotwarpError } from '../base/errors.ts';
import { Setting } from '../base/settings.generated.ts';
import type { CollectorSettings } from './collector-settings.ts';

export const DEFAULT_SLOW_STEP_SAVES = 3;

export function isOnStandby({ standby, keepLastNs }: CollectorSettings): boolean {
  return Boolean(standby) || keepLastNs !== undefined;
}

/** It then writes nothing by itself, and needs no folder. */
export function sleepsOnStandby({ standby, keepLastNs }: CollectorSettings): boolean {
  return Boolean(standby) && keepLastNs === undefined;
}

export function slowStepSavesOf({ keepLastNs, slowStepSaves = DEFAULT_SLOW_STEP_SAVES }: CollectorSettings): number {
  return keepLastNs === undefined ? 0 : slowStepSaves;
}

/** Throws for the first of the flags that is given. */
export function refuseFlags(flags: Record<string, unknown>, explain: (flag: string) => string): void {
  const given = Object.keys(flags).find((flag) => flags[flag] !== undefined && flags[flag] !== false);
  if (given) throw new HotwarpError(explain(given));
}

export function checkStandby(settings: CollectorSettings): void {
  const { keepLastNs, ringBytes, slowStepSaves } = settings;
  if (keepLastNs === undefined)
    refuseFlags(
      { '--ring-size': ringBytes, '--slow-step-saves': slowStepSaves },
      (flag) => `${flag} is about the ring, which only --keep-last has. Add, for example, --keep-last 30s.`,
    );
  for (const [flag, amount = 1] of Object.entries({ '--keep-last': keepLastNs, '--ring-size': ringBytes }))
    if (!(amount >= 1 && amount < 2 ** 60)) throw new HotwarpError(`${flag} must be more than 0, and not endless.`);
  if (!isOnStandby(settings)) return;
  const mode = keepLastNs === undefined ? '--standby' : '--keep-last';
  refuseFlags(
    { '--deep': settings.deep, '--instrument': settings.instrument, '--metrics': settings.metrics?.[0] },
    (flag) =>
      `${flag} cannot be used with ${mode}: it slows or replays launches, and must see the program from its start. Use it in a run of its own.`,
  );
  refuseFlags(
    {
      '--delay': settings.delayNs,
      '--duration': settings.durationNs,
      '--range': settings.range,
      '--await-profiler-start': settings.awaitProfilerStart,
    },
    (flag) => `${flag} cannot be used with ${mode}, where attach chooses the time: hotwarp attach PID --duration 5s`,
  );
  refuseFlags(
    { '--host-from-inside': settings.hostFromInside },
    (flag) =>
      `${flag} cannot be used with ${mode}, which samples only the processes that use a GPU, and always from inside.`,
  );
}

/** Without standby they are all empty, which hides an outer hotwarp's. The caller adds where slow steps go. */
export function standbyVariables(settings: CollectorSettings): Record<string, string> {
  const whole = (amount?: number): string => (amount ? String(Math.round(amount)) : '');
  return {
    [Setting.standby]: isOnStandby(settings) ? '1' : '',
    [Setting.keepLastNs]: whole(settings.keepLastNs),
    [Setting.ringBytes]: whole(settings.ringBytes),
    [Setting.slowStepSaves]: whole(slowStepSavesOf(settings)),
    [Setting.slowStepPrefix]: '',
  };
}
