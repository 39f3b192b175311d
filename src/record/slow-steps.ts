/** The folders in which the collector saves slow steps: app-1.slow-step-1 and so on, beside app-1.hotwarp. */

import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { HotwarpError } from '../base/errors.ts';
import { ownerOf } from '../import/ring/ring-folder.ts';

export const SLOW_STEP_NAME = 'slow-step-';

function nameStartOf(profile: string): string {
  return `${basename(profile, '.hotwarp')}.${SLOW_STEP_NAME}`;
}

/** For the collector. It is bytes, since the folders above may have any name. */
export function slowStepPrefixOf(profile: string): Buffer {
  return Buffer.concat([realpathSync.native(dirname(profile), 'buffer'), Buffer.from(`/${nameStartOf(profile)}`)]);
}

export function slowStepsBeside(profile: string): string[] {
  const [folder, start] = [dirname(profile), nameStartOf(profile)];
  const endings = existsSync(folder)
    ? readdirSync(folder).flatMap((name) => (name.startsWith(start) ? name.slice(start.length) : []))
    : [];
  const numbers = endings.filter((ending) => /^[1-9]\d*$/.test(ending)).map(Number);
  return numbers.sort((a, b) => a - b).map((number) => join(folder, start + number));
}

/** An earlier run's slow steps, which would be taken for the next one's. Throws unless they may be removed. */
export function replaceableSlowSteps(profile: string, force = false): string[] {
  const earlier = slowStepsBeside(profile);
  const foreign = earlier.find((path) => !statSync(path).isDirectory() || !readdirSync(path).every(ownerOf));
  if (foreign)
    throw new HotwarpError(
      `${foreign} exists and is not a slow step, or holds other files too. Name a new profile with -o.`,
    );
  if (earlier.length > 0 && !force)
    throw new HotwarpError(
      `${earlier[0]} is an earlier run's slow step. Add --force to remove it, or name a new profile with -o.`,
    );
  return earlier;
}
