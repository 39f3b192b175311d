/** Whether an executable's or library's own code was optimised. */

import type { Elf } from './elf.ts';

/** Any optimiser inlines these functions, so their presence shows that some file had none. */
const ALWAYS_INLINED = ['_ZN4dim3C2Ejjj', '_ZSt4moveI', '_ZSt7forwardI', '_ZSt11__addressofI'];
/** On x86-64: set up a frame, then store the first argument in it. */
const UNOPTIMISED_ENTRY = /^(f30f1efa)?554889e5(..){0,24}?89(7d|bd)/;
const ENTRY_BYTES = 40;
const MAX_TABLE_BYTES = 64 * 2 ** 20;

function textOf(elf: Elf, name: string): string {
  const section = elf.section(name);
  return section && section.size <= MAX_TABLE_BYTES ? Buffer.from(section.bytes).toString('latin1') : '';
}

function mainLooksUnoptimised(elf: Elf): boolean {
  const main = elf.symbols.find(({ name, isFunction }) => isFunction && name === 'main');
  const section = main && elf.sections[main.section];
  if (!main || !section) return false;
  const start = main.value - section.address;
  return UNOPTIMISED_ENTRY.test(Buffer.from(section.bytes.subarray(start, start + ENTRY_BYTES)).toString('hex'));
}

export function hostBuildOf(path: string, elf: Elf): HostBuild | undefined {
  // GCC notes its options for each file that has debug information. The C library's start-up files do not count.
  const producers = textOf(elf, '.debug_str').match(/\bGNU (C\+\+|C|Fortran)\d* \d[^\0]* -[^\0]*/g);
  if (producers) return { path, optimised: producers.every((options) => / -O(?!0)/.test(options)), basis: 'read' };
  const names = textOf(elf, '.strtab');
  if (!names) return undefined;
  const optimised = !ALWAYS_INLINED.some((symbol) => names.includes(symbol)) && !mainLooksUnoptimised(elf);
  return { path, optimised, basis: 'inferred' };
}

export interface HostBuild {
  path: string;
  optimised: boolean;
  /** Read from debug information, or inferred from the code. */
  basis: 'read' | 'inferred';
}
