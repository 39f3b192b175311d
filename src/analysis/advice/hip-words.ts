import type { DeviceInfo } from '../../gpu/device.ts';

/** CUDA's names that HIP does not spell with another prefix alone. */
const IRREGULAR: Record<string, string> = {
  cudaMallocHost: 'hipHostMalloc',
  CUDA_LAUNCH_BLOCKING: 'HIP_LAUNCH_BLOCKING',
  'CUDA graph': 'HIP graph',
};

/** Advice is written in CUDA's words. This gives it in HIP's where the GPUs are AMD's. */
export function inVendorWords(advice: string, devices: readonly DeviceInfo[]): string {
  if (!devices.some(({ isAmd }) => isAmd)) return advice;
  return advice.replace(
    /\b(?:cuda[A-Z]\w+|CUDA_LAUNCH_BLOCKING|CUDA graph)\b/g,
    (name) => IRREGULAR[name] ?? name.replace('cuda', 'hip'),
  );
}
