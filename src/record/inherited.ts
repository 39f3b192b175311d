/** What this process was started with, before Node changed it. The first stage, bin/hotwarp, notes most of it. */
import { constants, existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';

export interface Inherited {
  /** Arguments and variables are bytes, since they need not be UTF-8. */
  arguments: Buffer[];
  variables: Buffer[];
  /** A bit for each signal, from signal 1 up. */
  ignoredSignals: bigint;
  blockedSignals: bigint;
  descriptorLimit?: number;
  descriptors: number[];
  nonBlockingDescriptors: number[];
}

export const STANDARD_DESCRIPTORS = [0, 1, 2];
const NOTE_PREFIX = 'HOTWARP_INHERITED_';

function nulTerminated(bytes: Buffer): Buffer[] {
  const words = bytes.toString('latin1').split('\0').slice(0, -1);
  return words.map((word) => Buffer.from(word, 'latin1'));
}

/** Takes the first stage's notes out of the environment, so that no child mistakes them for its own. */
function takeNotes(): Map<string, string> {
  const notes = new Map<string, string>();
  for (const [name, value = ''] of Object.entries(process.env).filter(([key]) => key.startsWith(NOTE_PREFIX))) {
    notes.set(name.slice(NOTE_PREFIX.length), value);
    delete process.env[name];
  }
  return notes;
}

function variablesOf(notes: Map<string, string>): Buffer[] {
  let encoded = '';
  for (let part = 1; notes.has(`VARIABLES_${part}`); part++) encoded += notes.get(`VARIABLES_${part}`);
  if (notes.get('VARIABLES') === 'copied') return nulTerminated(Buffer.from(encoded, 'base64'));
  return nulTerminated(readFileSync('/proc/self/environ')).filter((entry) => !entry.toString().startsWith(NOTE_PREFIX));
}

function descriptorTargets(pid: number): Map<number, string> {
  const targets = new Map<number, string>();
  try {
    for (const name of readdirSync(`/proc/${pid}/fd`).filter((entry) => existsSync(`/proc/${pid}/fd/${entry}`)))
      targets.set(Number(name), readlinkSync(`/proc/${pid}/fd/${name}`));
  } catch {
    // The parent may be another user's, or may close one meanwhile.
  }
  return targets;
}

/**
 * Guesses the inherited descriptors where the first stage has not listed them.
 * Node's own are anonymous, or are pipes with both ends here that our parent lacks.
 */
function likelyDescriptors(): number[] {
  const targets = descriptorTargets(process.pid);
  const ourTargets = [...targets.values()];
  const parentTargets = [...descriptorTargets(process.ppid).values()];
  const isNodesPipe = (target: string): boolean =>
    target.startsWith('pipe:') &&
    ourTargets.indexOf(target) !== ourTargets.lastIndexOf(target) &&
    !parentTargets.includes(target);
  const isNodes = (target: string): boolean => target.startsWith('anon_inode:') || isNodesPipe(target);
  return [...targets].filter(([descriptor, target]) => descriptor <= 2 || !isNodes(target)).map(([number]) => number);
}

function isNonBlocking(descriptor: number): boolean {
  const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${descriptor}`, 'utf8'))?.[1] ?? '0';
  return (Number.parseInt(flags, 8) & constants.O_NONBLOCK) !== 0;
}

function readInherited(): Inherited {
  const notes = takeNotes();
  const state = notes.get('STATE') ?? '';
  const mask = (name: string): bigint => BigInt(`0x${new RegExp(`^${name}:\\s*(\\w+)`, 'm').exec(state)?.[1] ?? 0}`);
  const limit = /^Max open files\s+(\d+)/m.exec(state)?.[1];
  const listed = notes.get('DESCRIPTORS');
  return {
    arguments: nulTerminated(readFileSync('/proc/self/cmdline')),
    variables: variablesOf(notes),
    ignoredSignals: mask('SigIgn'),
    blockedSignals: mask('SigBlk'),
    descriptorLimit: limit === undefined ? undefined : Number(limit),
    descriptors: listed === undefined ? likelyDescriptors() : (listed.match(/\d+/g) ?? []).map(Number),
    nonBlockingDescriptors: STANDARD_DESCRIPTORS.filter(isNonBlocking),
  };
}

let inherited: Inherited | undefined;

/** The first call must precede any opening or printing. Undefined where there is no /proc, and so no recording. */
export function inheritedState(): Inherited | undefined {
  inherited ??= existsSync('/proc/self/fdinfo') ? readInherited() : undefined;
  return inherited;
}
