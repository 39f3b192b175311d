/** How fast pinned memory crosses the link, for a run that has no such copy to go by. */
import type { DeviceInfo } from './device.ts';

/** Four fifths of sixteen lanes of PCIe 3. Ampere doubled that, and Hopper again. */
const PCIE_3_BYTES_PER_SECOND = 12.6e9;

export function usualLinkSpeed({ computeMajor = 0 }: Partial<DeviceInfo> = {}): number {
  if (computeMajor >= 9) return 4 * PCIE_3_BYTES_PER_SECOND;
  return computeMajor === 8 ? 2 * PCIE_3_BYTES_PER_SECOND : PCIE_3_BYTES_PER_SECOND;
}
