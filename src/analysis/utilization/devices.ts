/** How busy each GPU was, by its timeline and by NVML. */

import { type Table, table } from '../../base/table.ts';
import { type DeviceInfo, gpuLabel, gpuModel } from '../../gpu/device.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { durationColumn, shareColumn, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';
import { busyIntervals } from './busy-intervals.ts';

export interface BusyTimes {
  /** The span runs from the start of the first GPU work to the end of the last. */
  spanNs?: number;
  lastNs?: number;
  /** The busy time of each device that has any. */
  busy: { device: number; busyNs: number }[];
}

/** What NVML read while the program ran. */
export interface GpuState {
  readings: number;
  meanUtilization?: number;
  lowestSmClockMhz?: number;
  highestSmClockMhz?: number;
  meanPowerW?: number;
  highestPowerW?: number;
  highestCelsius?: number;
  /** The share of readings at which power or heat held the clock down, and the commonest reason. */
  throttledShare: number;
  throttledBy?: string;
}

export interface DeviceReport extends DeviceInfo {
  /** The time in which any kernel, memcpy, memset or graph ran. */
  busyNs?: number;
  /** The rest of `totals.windowNs`. */
  idleNs?: number;
  busyShare?: number;
  /** A selection leaves it out. It is listed because other parts refer to devices by index. */
  isLeftOut?: boolean;
  state?: GpuState;
}

export async function busyTimes(store: ProfileStore): Promise<BusyTimes> {
  const { devices } = await busyIntervals(store);
  if (devices.length === 0) return { busy: [] };
  const firstNs = Math.min(...devices.map((device) => device.firstNs));
  const lastNs = Math.max(...devices.map((device) => device.lastNs));
  const busy = devices.flatMap(({ device, busyNs }) => (device === undefined ? [] : [{ device, busyNs }]));
  return { spanNs: lastNs - firstNs, lastNs, busy };
}

export const gpuStates = derivedTable<(GpuState & { device: number })[]>('gpu-states', (store) =>
  store.rowsIfAny(
    'gpu_states',
    `
    SELECT device, count(*) AS readings, avg(busy_percent) / 100 AS meanUtilization,
      min(sm_clock_mhz) AS lowestSmClockMhz, max(sm_clock_mhz) AS highestSmClockMhz,
      avg(power_mw) / 1000 AS meanPowerW, max(power_mw) / 1000 AS highestPowerW, max(celsius) AS highestCelsius,
      count(throttling) / count(*) AS throttledShare, mode(throttling) AS throttledBy
    FROM gpu_states GROUP BY device`,
  ),
);

function devicesTable(report: Pick<Report, 'devices'>): Table {
  const devices = shownDevices(report);
  const hasHosts = devices.some(({ host }) => host !== devices[0].host);
  return table<ShownDevice>(
    [
      { title: 'Device', key: 'ordinal', value: (device) => device.ordinal },
      durationColumn('Busy', 'busy_ns', (device) => device.busyNs),
      shareColumn('Share', 'busy_share', (device) => device.busyShare),
      shareColumn('By NVML', 'utilization', ({ state }) => state?.meanUtilization),
      {
        title: 'Clock, MHz',
        value: ({ state }) => state?.lowestSmClockMhz && `${state.lowestSmClockMhz}–${state.highestSmClockMhz}`,
      },
      {
        title: 'Power',
        key: 'mean_power_w',
        value: ({ state }) => state?.meanPowerW,
        format: (watts) => `${Math.round(watts)} W`,
      },
      { title: '°C', key: 'highest_celsius', value: ({ state }) => state?.highestCelsius },
      shareColumn('Throttled', 'throttled_share', ({ state }) => state?.throttledShare),
      textColumn('Name', undefined, ({ name, host }) => (hasHosts ? `${host}: ${name}` : name)),
      { key: 'host', value: (device) => device.host },
      { key: 'name', value: (device) => device.name },
    ],
    devices,
  );
}

export interface ShownDevice extends DeviceReport {
  /** "GPU 3". */
  label: string;
  model?: string;
}

/** The devices that the selection leaves. */
export function shownDevices({ devices }: Pick<Report, 'devices'>): ShownDevice[] {
  return devices.flatMap((device, index) =>
    device.isLeftOut ? [] : [{ ...device, label: gpuLabel(devices, index), model: gpuModel(device) }],
  );
}

export const devicesSection = defineSection({
  heading: 'Devices',
  reads: ['devices'],
  tables: (report) => [devicesTable(report)],
  whenEmpty: 'No device was used.',
});
