/** Reads rings as they lie on disk, with no word to their processes, which have mostly ended. */

import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isRecording } from '../spool/outliving.ts';
import { definitionsIn, lastSegmentIn, RingReader } from './ring-folder.ts';
import { endOf, WindowSpool } from './window-spool.ts';

/** The collector puts this empty file into the copy that it saves of a ring. */
const SLOW_STEP_MARK = 'slow-step';

/** The name differs from that of a spool which the process itself is writing. */
export function windowPathOf(ring: string, folder: string): string {
  return join(folder, `${basename(ring, '.ring')}.window.spool`);
}

/** Writes the ring as a spool in `folder`, and returns its path unless the ring is empty. */
function assembleRing(ring: string, folder: string): string[] {
  if (!existsSync(definitionsIn(ring))) return [];

  const isSlowStep = existsSync(join(ring, SLOW_STEP_MARK));
  const isLive = isSlowStep || isRecording(ring);
  // A saved ring shares `definitions` with the one that goes on, so that file tells of later times too.
  const last = isSlowStep ? lastSegmentIn(ring) : undefined;
  const endNs = last && endOf(last);
  const spool = new WindowSpool(windowPathOf(ring, folder), { cause: isSlowStep ? 'slow-step' : 'ring', endNs });
  for (const piece of new RingReader(ring).pieces()) spool.add(piece);
  if (isLive) spool.close(endNs);
  return existsSync(spool.path) ? [spool.path] : [];
}

export function assembleRings(rings: string[], folder: string): string[] {
  return rings.flatMap((ring) => assembleRing(ring, folder));
}
