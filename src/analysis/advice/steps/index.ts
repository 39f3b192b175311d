/** The list of the rules on a framework's steps. Some have the id of the rule on the timeline that they replace. */

import type { Rule } from '../rule.ts';
import { hiddenWaits } from './hidden-waits.ts';
import { allocatingSteps, hostBoundSteps, launchBoundSteps } from './host-bound.ts';
import { dataLoader, exposedUploads, pageableUploads } from './input.ts';
import { memoryLeak } from './memory-leak.ts';
import { recompilation } from './recompilation.ts';
import { unfusedOptimizer } from './unfused-optimizer.ts';

export const STEP_RULES: readonly Rule[] = [
  dataLoader,
  recompilation,
  memoryLeak,
  hiddenWaits,
  unfusedOptimizer,
  launchBoundSteps,
  hostBoundSteps,
  allocatingSteps,
  pageableUploads,
  exposedUploads,
];
