// Synthetic spools of launches on an H100.
import { SpoolBuilder } from './spool-builder.js';

export const H100 = {
  kind: 'device',
  id: 0,
  api: 'cuda',
  name: 'Test GPU',
  computeMajor: 9,
  smCount: 132,
  clockKhz: 1_980_000,
  memoryClockKhz: 2_619_000,
  memoryBusBits: 5120,
  l2Bytes: 52_428_800,
  threadsPerSm: 2048,
  blocksPerSm: 32,
  registersPerSm: 65_536,
  sharedBytesPerSm: 233_472,
};

/** Launches one after another, each [name, duration, shape]. */
export function spoolOf(launches) {
  const spool = new SpoolBuilder({ gpus: 0 }).fact(H100);
  let nowNs = 0;
  for (const [index, [name, durationNs, shape]] of launches.entries()) {
    spool.call('cudaLaunchKernel', nowNs, nowNs + 1, { correlation: index + 1 });
    spool.kernel(name, nowNs + 1, nowNs + 1 + durationNs, { correlation: index + 1, ...shape });
    nowNs += durationNs + 2;
  }
  return spool;
}
