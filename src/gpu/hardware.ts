/** Sizes that all of NVIDIA's GPUs share, and the types that name a warp's threads. */

export const WARP_SIZE = 32;
export const SECTOR_BYTES = 32;
export const WAVEFRONT_BYTES = 128;

/** A thread's position in its warp, from 0 to 31. */
export type Lane = number;

/** A set of lanes, with a bit for each, as a signed 32-bit integer. */
export type LaneMask = number;

export const ALL_LANES: LaneMask = -1;

export const lowestLane = (lanes: LaneMask): Lane => 31 - Math.clz32(lanes & -lanes);
