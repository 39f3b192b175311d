import { NO_REGISTER } from '../../gpu/sass/decode.ts';
import type { InstructionIndex, Program } from './program.ts';

const LOOKAHEAD_INSTRUCTIONS = 48;

/**
 * Whether a load's value becomes another load's address, as in chasing pointers. It follows loops, and skips no code.
 */
export function chasesPointer({ instructions, successors }: Program, load: InstructionIndex): boolean {
  const tainted = new Set([instructions[load].target]);
  let instruction = load;
  for (let step = 0; step < LOOKAHEAD_INSTRUCTIONS && tainted.size > 0; step++) {
    const next: InstructionIndex | undefined =
      successors[instruction].length > 0 ? Math.min(...successors[instruction]) : undefined;
    if (next === undefined) return false;
    instruction = next;
    const { kind, mnemonic, target, sources } = instructions[instruction];
    if (kind === 'global-load' && tainted.has(sources[0])) return true;
    const writes = kind === 'other' ? !/SETP$|^U|^NOP|^B/.test(mnemonic) : kind === 'global-load';
    if (!writes || target === NO_REGISTER) continue;
    if (kind === 'other' && sources.some((source) => tainted.has(source))) tainted.add(target);
    else tainted.delete(target);
  }
  return false;
}
