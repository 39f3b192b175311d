/**
 * The list of the rules on kernels. A new one is a file in this folder and a line here.
 *
 * Each rule proposes a change to the model of a launch (kernel-rule.ts). The model says what the change saves
 * (opportunities.ts), and what saves enough of all kernels' time becomes a finding (findings.ts).
 */

import { accidentalFp64 } from './accidental-fp64.ts';
import { atomicContention } from './atomic-contention.ts';
import { bankConflict } from './bank-conflict.ts';
import { barrierImbalance } from './barrier-imbalance.ts';
import { compute } from './compute.ts';
import { divergence } from './divergence.ts';
import { divergentConstants } from './divergent-constants.ts';
import { excessBarriers } from './excess-barriers.ts';
import { integerDivision } from './integer-division.ts';
import type { KernelRule } from './kernel-rule.ts';
import { latency } from './latency.ts';
import { lowOccupancy } from './low-occupancy.ts';
import { lowReuse } from './low-reuse.ts';
import { memoryBandwidth } from './memory-bandwidth.ts';
import { narrowAccess } from './narrow-access.ts';
import { preciseDivision } from './precise-division.ts';
import { redundantAccess } from './redundant-access.ts';
import { registerSpill } from './register-spill.ts';
import { smImbalance } from './sm-imbalance.ts';
import { smallGrid } from './small-grid.ts';
import { uncoalescedAccess } from './uncoalesced-access.ts';
import { workGroupSize } from './work-group-size.ts';

export const KERNEL_RULES: readonly KernelRule[] = [
  preciseDivision,
  accidentalFp64,
  registerSpill,
  uncoalescedAccess,
  bankConflict,
  divergentConstants,
  atomicContention,
  integerDivision,
  redundantAccess,
  lowReuse,
  narrowAccess,
  divergence,
  barrierImbalance,
  excessBarriers,
  workGroupSize,
  smallGrid,
  lowOccupancy,
  smImbalance,
  memoryBandwidth,
  compute,
  latency,
];
