/** Several profiles, such as the ranks of one job, as one. */

import { deviceIndexIn } from '../gpu/device.ts';
import { isHealthy } from './endings.ts';
import type { Manifest, ProfileFacts, RunInfo } from './manifest.ts';
import { NoticeGroup } from './notices.ts';
import type { DeviceIndex, ProcessIndex } from './tables.ts';
import { shiftedWindow } from './window.ts';

export interface StoredProfile {
  folder: string;
  manifest: Manifest;
}

/** How to renumber one profile's rows so that they fit among the others'. */
export interface Member extends StoredProfile {
  firstProcess: ProcessIndex;
  /** For each of its own devices, that device's index among all. */
  deviceIndices: DeviceIndex[];
  shiftNs: number;
}

function mergeRuns(members: Member[]): RunInfo | undefined {
  const runs = members.flatMap(({ manifest: { run }, shiftNs }) => (run ? [{ ...run, shiftNs }] : []));
  if (runs.length === 0) return undefined;
  const worst = runs.find(({ ending }) => !isHealthy(ending)) ?? runs[0];
  const ends = runs.flatMap(({ wallNs, shiftNs }) => (wallNs === undefined ? [] : [wallNs + shiftNs]));
  return { command: runs[0].command, ending: worst.ending, wallNs: ends.length ? Math.max(...ends) : undefined };
}

export function mergeProfiles(profiles: StoredProfile[]): { facts: ProfileFacts; members: Member[] } {
  const origins = profiles.flatMap(({ manifest }) => (manifest.originEpochNs ? [BigInt(manifest.originEpochNs)] : []));
  const [origin] = origins.sort((a, b) => Number(a - b));
  const {
    format: _format,
    version: _version,
    tables: _tables,
    modules: _modules,
    sources: _sources,
    ...first
  } = profiles[0].manifest;
  const facts: ProfileFacts = {
    ...first,
    originEpochNs: origin?.toString(),
    sampled: profiles.some(({ manifest }) => manifest.sampled),
    deep: profiles.find(({ manifest }) => manifest.deep)?.manifest.deep,
    processes: [],
    devices: [],
    notices: [],
  };
  const members = profiles.map((profile): Member => {
    const { processes, devices, notices, originEpochNs } = profile.manifest;
    const firstProcess = facts.processes.length;
    const shiftNs = originEpochNs ? Number(BigInt(originEpochNs) - origin) : 0;
    for (const { shiftNs: _, ...process } of processes)
      facts.processes.push(process.window ? { ...process, window: shiftedWindow(process.window, shiftNs) } : process);
    facts.notices.push(...notices.filter(({ text }) => !facts.notices.some((known) => known.text === text)));
    const deviceIndices = devices.map((device) =>
      profiles.length > 1 ? deviceIndexIn(facts.devices, device) : facts.devices.push(device) - 1,
    );
    return { ...profile, firstProcess, deviceIndices, shiftNs };
  });
  const hasLateWork =
    profiles.length > 1 && profiles.some(({ manifest }) => !manifest.run && manifest.devices.length > 0);
  const notices = facts.notices.filter(({ code }) => !(hasLateWork && NoticeGroup.saysNoGpuWasUsed.has(code)));
  return { facts: { ...facts, notices, run: mergeRuns(members) }, members };
}
