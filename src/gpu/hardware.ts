/** Sizes that all of NVIDIA's GPUs share. */

export const WARP_SIZE = 32;
export const SECTOR_BYTES = 32;
export const WAVEFRONT_BYTES = 128;
