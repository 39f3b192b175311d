/** Joins the host's stacks to the device's: from main to a kernel's line. */

import { getOrCreate, groupBy, sumOf } from '../../base/collections.ts';
import { baseName } from '../../base/format.ts';
import { operatorOf, ownerOfFrame } from '../../profile/host-code.ts';
import type { AnalysedKernel } from '../kernels/kernel-report.ts';
import { shortName } from '../kernels/names.ts';

type Shares = { frames: NamedFrame[]; share: number }[];

function deviceStacks({ report, attribution }: AnalysedKernel): Shares {
  const kernel = { name: report.shortName, ...report.definedAt };
  const stacks = (attribution?.stacks() ?? []).map(({ frames, share }) => {
    const called = frames
      .slice(Number(frames[0].name === report.name))
      .map(({ name, file }) => ({ name: shortName(name), file }));
    const { file, line } = frames[frames.length - 1];
    return {
      frames: [kernel, ...called, ...(file && line ? [{ name: `${baseName(file)}:${line}`, file, line }] : [])],
      share,
    };
  });
  const merged = [...groupBy(stacks, ({ frames }) => JSON.stringify(frames)).values()];
  return merged.length > 0
    ? merged.map((sameFrames) => ({ ...sameFrames[0], share: sumOf(sameFrames, ({ share }) => share) }))
    : [{ frames: [kernel], share: 1 }];
}

/**
 * Samples do not say which launch they are of, so every caller gets the same lines. The times add up to the kernels'
 * exactly.
 */
export function flameStacks(kernels: AnalysedKernel[], hostStacks: Map<string, Shares>): WeightedStack[] {
  return kernels.flatMap((kernel) => {
    const { name, totalNs = 0 } = kernel.report;
    const deviceShares = deviceStacks(kernel);
    let exactNs = 0;
    let givenNs = 0;
    return (hostStacks.get(name) ?? [{ frames: [], share: 1 }]).flatMap((host) =>
      deviceShares.flatMap((device) => {
        exactNs += totalNs * host.share * device.share;
        const timeNs = Math.round(exactNs) - givenNs;
        givenNs += timeNs;
        return timeNs > 0 ? [{ frames: [...host.frames, ...device.frames], timeNs }] : [];
      }),
    );
  });
}

/** A node with less than this share of all kernel time is left out: no screen could show it. */
const LEAST_NODE_SHARE = 2e-5;

type Frame = Omit<FlameNode, 'timeNs' | 'children'>;

function deviceFrameKind({ line }: NamedFrame, depth: number): FlameNode['kind'] {
  if (depth === 0) return 'kernel';
  return line ? 'line' : 'function';
}

function withRoles(frames: NamedFrame[]): Frame[] {
  const outermost = frames.find(({ name }) => operatorOf(name));
  return frames.map((frame) => {
    const { name, file, line, object } = frame;
    if (frame === outermost) return { kind: 'host', name: operatorOf(name) ?? name, role: 'operator' };
    return { kind: 'host', name, file, line, role: ownerOfFrame(name, file, object) === 'user' ? 'user' : undefined };
  });
}

/** The stacks of `flameStacks` as a tree, costliest first. */
export function flameTree(kernels: AnalysedKernel[], hostStacks: Map<string, Shares>): FlameNode[] {
  const root: FlameNode = { name: '', kind: 'host', timeNs: 0, children: [] };
  const childrenOf = new Map<FlameNode, Map<string, FlameNode>>();
  const add = (parent: FlameNode, frame: Frame, timeNs: number): FlameNode => {
    const siblings = getOrCreate(childrenOf, parent, () => new Map());
    const node = getOrCreate(siblings, `${frame.kind}:${frame.name}:${frame.file}`, () => ({
      ...frame,
      timeNs: 0,
      children: [],
    }));
    node.timeNs += timeNs;
    return node;
  };
  const leastNs = LEAST_NODE_SHARE * sumOf(kernels, ({ report }) => report.totalNs ?? 0);
  for (const analysed of kernels) {
    const { name, shortName: kernel, totalNs = 0 } = analysed.report;
    const deviceShares = deviceStacks(analysed);
    for (const host of hostStacks.get(name) ?? [{ frames: [], share: 1 }]) {
      const launchedNs = totalNs * host.share;
      let launcher = root;
      for (const frame of withRoles(host.frames)) launcher = add(launcher, frame, launchedNs);
      for (const { frames, share } of deviceShares) {
        let node = launcher;
        for (const [depth, frame] of frames.entries())
          node = add(node, { ...frame, kind: deviceFrameKind(frame, depth), kernel }, launchedNs * share);
      }
    }
  }
  const finished = (parent: FlameNode): FlameNode[] =>
    [...(childrenOf.get(parent)?.values() ?? [])]
      .filter(({ timeNs }) => timeNs > leastNs)
      .sort((a, b) => b.timeNs - a.timeNs)
      .map((node) => ({ ...node, timeNs: Math.round(node.timeNs), children: finished(node) }));
  return finished(root);
}

export interface FlameNode extends NamedFrame {
  kind: 'host' | 'kernel' | 'function' | 'line';
  /** Set on the user's own host frames, and on the outermost operator of a framework. */
  role?: 'user' | 'operator';
  timeNs: number;
  /** The short name of the kernel that it is, or is in. */
  kernel?: string;
  children: FlameNode[];
}

export interface NamedFrame {
  name: string;
  file?: string;
  line?: number;
  /** The executable or library of a native frame. */
  object?: string;
}

/** Outermost first: the host's frames, the kernel, its device functions, and a line. */
export interface WeightedStack {
  frames: NamedFrame[];
  timeNs: number;
}
