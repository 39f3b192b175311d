/** How fast pinned memory crosses the link, for a run that has no such copy to go by. */
import type { DeviceInfo } from './device.ts';

/** Four fifths of sixteen lanes of PCIe 3. Ampere doubled that, and Hopper again. */
const PCIE_3_BYTES_PER_SECOND = 12.6e9;

export function usualLinkSpeed({ computeMajor = 0 }: Partial<DeviceInfo> = {}): number {
  return PCIE_3_BYTES_PER_SECOND * (computeMajor >= 9 ? 4 : computeMajor === 8 ? 2 : 1);
}
