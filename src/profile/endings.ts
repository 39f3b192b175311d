import type { Ending, ProfileFacts } from './manifest.ts';

export function isCleanExit(ending: Ending): boolean {
  return ending.how === 'exited' && ending.status === 0;
}

/** Neither an error nor a signal ended it, and it did not vanish. */
export function isHealthy(ending: Ending): boolean {
  return ending.how === 'running' || isCleanExit(ending);
}

export function describeEnding(ending: Ending): string {
  if (ending.how === 'running') return 'kept running';
  if (ending.how === 'unknown') return 'ended without notice';
  return ending.how === 'exited' ? `exited with status ${ending.status}` : `was killed by ${ending.signal}`;
}

/** How the command ended, or where nobody saw that, the worst of how its processes did. */
export function overallEnding({ run, processes }: ProfileFacts): Ending {
  if (run && run.ending.how !== 'unknown') return run.ending;
  const users = processes.filter(({ usesGpu }) => usesGpu);
  const endings = (users.length > 0 ? users : processes).map(({ ending }) => ending);
  const worst =
    endings.find(({ how }) => how === 'signal') ??
    endings.find((ending) => !isHealthy(ending)) ??
    endings.find(({ how }) => how === 'running');
  return worst ?? endings[0] ?? { how: 'unknown' };
}
