/** Arranges lanes and series into rows, under their process and their GPU or thread. */

import { DEVICE_FAMILIES, type Lane, type Series } from '../../../../analysis/timeline/types.ts';
import { getOrCreate, sumOf } from '../../../../base/collections.ts';
import { baseName, counted } from '../../../../base/format.ts';
import type { DeviceIndex, LaneIndex, ProcessIndex, ProfileSummary } from '../../../protocol/queries.ts';

export interface Track {
  title: string;
  heightPx: number;
  lane?: LaneIndex;
  series?: Series;
  /** The device whose gaps it shows. */
  gapsOfDevice?: DeviceIndex;
}

interface Group {
  key: string;
  title: string;
  note?: string;
  process: ProcessIndex;
  order: number;
  isClosed?: boolean;
  tracks: Track[];
}

export interface Row extends Track {
  topPx: number;
  /** Set on a group's heading. */
  group?: { key: string; note?: string; isOpen: boolean; lanes: LaneIndex[] };
}

const HEIGHT_PX = { heading: 26, stream: 28, lane: 20, series: 30 };
/** A timeline with few lanes has higher rows. */
const FEW_LANES = 16;
const STRETCH = 1.5;
/** The order of a process's groups. */
const GroupOrder = { device: 0, thread: 1, process: 2, figures: 3, otherThreads: 4 };
const HOST_TITLES: Partial<Record<Lane['family'], string>> = { call: 'API calls', file: 'Files', sample: 'CPU' };

function threadTitle({ owner, threadName }: Lane): string {
  const name = threadName ?? 'Thread';
  return owner > 0 ? `${name} ${owner}`.trimStart() : name;
}

function laneTitle({ family, slot, variant }: Lane, isOpenCl: boolean): string {
  if (family === 'stream') return `${isOpenCl ? 'Queue' : 'Stream'} ${slot}`;
  if (family === 'migration') return `Unified: ${variant.replace(/^(Host|Device)/, (word) => word.toLowerCase())}`;
  if (family === 'range' && slot > 0) return '';
  if (family === 'range') return variant ? `Ranges: ${variant}` : 'Ranges';
  return HOST_TITLES[family] ?? variant;
}

function groupsOf(lanes: Lane[], series: Series[], { processes, devices }: ProfileSummary): Group[] {
  const groups = new Map<string, Group>();
  const hasSeveral = lanes.some(({ process }) => process !== lanes[0].process);
  const processName = (process: ProcessIndex): string => {
    const { rank, pid, command } = processes[process] ?? {};
    return rank === undefined ? `${baseName(command?.[0] ?? 'Process')} ${pid ?? ''}` : `Rank ${rank}`;
  };
  const tracksOf = (process: ProcessIndex, order: number, owner: number, title: string, note?: string): Track[] => {
    const key = `${process}:${order}:${owner}`;
    const whole = hasSeveral ? `${processName(process)} · ${title}` : title;
    return getOrCreate(groups, key, () => ({
      key,
      process,
      order,
      title: whole,
      note: note === title ? undefined : note,
      isClosed: order === GroupOrder.otherThreads,
      tracks: [],
    })).tracks;
  };
  const onDevice = (process: ProcessIndex, device: DeviceIndex, order = GroupOrder.device): Track[] => {
    // Some events, such as a page fault of the CPU, have no device.
    if (!devices[device]) return tracksOf(process, order, device, 'Not on one GPU');
    const { ordinal, name, isGpu = true } = devices[device];
    return tracksOf(
      process,
      order,
      device,
      `${isGpu ? 'GPU' : 'Device'} ${ordinal}`,
      order === GroupOrder.device ? name : 'memory and clocks',
    );
  };
  const callers = new Set(
    lanes
      .filter(({ family }) => family === 'call' || family === 'range')
      .map(({ process, owner }) => `${process}:${owner}`),
  );
  const firstProcessOf = new Map<DeviceIndex, ProcessIndex>();
  for (const [index, lane] of lanes.entries()) {
    const { process, family, owner } = lane;
    const track = {
      title: laneTitle(lane, devices[owner]?.api === 'opencl'),
      heightPx: family === 'stream' ? HEIGHT_PX.stream : HEIGHT_PX.lane,
      lane: index,
    };
    if (DEVICE_FAMILIES.some((deviceFamily) => deviceFamily === family)) {
      onDevice(process, owner).push(track);
      if (family === 'stream') getOrCreate(firstProcessOf, owner, () => process);
    } else if (family === 'build') tracksOf(process, GroupOrder.process, 0, 'Process').push(track);
    else if (callers.has(`${process}:${owner}`) || owner === processes[process]?.pid)
      tracksOf(process, GroupOrder.thread, owner, `Thread ${owner >= 0 ? owner : ''}`, lane.threadName).push(track);
    else
      tracksOf(process, GroupOrder.otherThreads, 0, 'Other threads').push({
        ...track,
        title: `${threadTitle(lane)}${family === 'file' ? ': files' : ''}`,
      });
  }
  for (const [device, process] of firstProcessOf)
    if (device >= 0)
      onDevice(process, device).push({ title: 'Gaps of 1 ms or more', heightPx: HEIGHT_PX.lane, gapsOfDevice: device });
  for (const oneSeries of series) {
    const process = oneSeries.process ?? firstProcessOf.get(oneSeries.device ?? -1);
    if (process === undefined) continue;
    const tracks =
      oneSeries.device === undefined
        ? tracksOf(process, GroupOrder.process, 0, 'Process')
        : onDevice(process, oneSeries.device, GroupOrder.figures);
    tracks.push({ title: oneSeries.name, heightPx: HEIGHT_PX.series, series: oneSeries });
  }
  const gpuProcesses = new Set(lanes.filter(({ family }) => family === 'stream').map(({ process }) => process));
  return [...groups.values()].sort(
    (a, b) =>
      Number(gpuProcesses.has(b.process)) - Number(gpuProcesses.has(a.process)) ||
      a.process - b.process ||
      a.order - b.order,
  );
}

/** `toggled` are the keys of the groups that the user has opened or closed. */
export function layOut(lanes: Lane[], series: Series[], summary: ProfileSummary, toggled: ReadonlySet<string>): Row[] {
  const stretch = lanes.length <= FEW_LANES ? STRETCH : 1;
  let nextPx = 0;
  const placed = (row: Omit<Row, 'topPx'>): Row => {
    nextPx += row.heightPx;
    return { ...row, topPx: nextPx - row.heightPx };
  };
  return groupsOf(lanes, series, summary).flatMap(({ key, title, note, isClosed, tracks }) => {
    const isOpen = Boolean(isClosed) === toggled.has(key);
    const group = {
      key,
      isOpen,
      lanes: tracks.flatMap(({ lane }) => lane ?? []),
      note: isOpen ? note : counted(tracks.length, 'row'),
    };
    return [
      placed({ title, heightPx: HEIGHT_PX.heading, group }),
      ...(isOpen ? tracks.map((track) => placed({ ...track, heightPx: track.heightPx * stretch })) : []),
    ];
  });
}

export const heightOf = (rows: Row[]): number => sumOf(rows, ({ heightPx }) => heightPx);
