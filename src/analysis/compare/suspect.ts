import type { Place } from '../../base/format.ts';
import type { ChangeKind } from './types.ts';

/** A difference between the two forms of one kernel, which may be why its time changed. */
export interface Suspect {
  kind: ChangeKind;
  /** A sentence about the named kernels, without its full stop. Kernels that get the same one are reported together. */
  says(kernels: string): string;
  /** Gathers kernels whose sentences differ. The costliest speaks for all, or else the one that says most. */
  group?: string;
  /** This kernel's own figures. */
  detail?: string;
  evidence?: string[];
  /** For when it made things worse. */
  advice?: string;
  place?: Place;
  /** Set where the measurements speak against it, so that it is a difference but no cause. */
  isCleared?: boolean;
}
