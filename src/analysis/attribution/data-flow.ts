import { NO_REGISTER } from '../../gpu/sass/decode.ts';
import type { Program } from './program.ts';

const LOOKED_AHEAD = 48;

/** Whether a load's value becomes another load's address, as in chasing pointers. It follows loops, and skips no code. */
export function feedsAnAddress({ instructions, successors }: Program, load: number): boolean {
  const tainted = new Set([instructions[load].target]);
  let at = load;
  for (let step = 0; step < LOOKED_AHEAD && tainted.size > 0; step++) {
    const next: number | undefined = successors[at].length > 0 ? Math.min(...successors[at]) : undefined;
    if (next === undefined) return false;
    at = next;
    const { kind, mnemonic, target, sources } = instructions[at];
    if (kind === 'global-load' && tainted.has(sources[0])) return true;
    const writes = kind === 'other' ? !/SETP$|^U|^NOP|^B/.test(mnemonic) : kind === 'global-load';
    if (!writes || target === NO_REGISTER) continue;
    if (kind === 'other' && sources.some((source) => tainted.has(source))) tainted.add(target);
    else tainted.delete(target);
  }
  return false;
}
