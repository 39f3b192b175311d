/**
 * Where a kernel finds its launch's shape and arguments. The offsets are read off nvdisasm's output for each
 * architecture.
 */

/** Offsets into constant bank 0. */
export interface ConstantBankLayout {
  block: number;
  grid: number;
  stackTop: number;
  arguments: number;
}

export function constantBankOf(architecture: number): ConstantBankLayout {
  if (architecture >= 100) return { block: 0x360, grid: 0x370, stackTop: 0x37c, arguments: 0x380 };
  return { block: 0, grid: 0xc, stackTop: 0x28, arguments: architecture >= 90 ? 0x210 : 0x160 };
}

/** The numbers of the special registers. Those of indices are followed by y's and z's. */
export const SpecialRegister = {
  lane: 0,
  threadX: 0x21,
  blockX: 0x25,
  /** The lanes that are equal to this one, and then those less, less or equal, greater, and greater or equal. */
  equalLanes: 0x38,
  blockInCluster: 0x88,
} as const;
