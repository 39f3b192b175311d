/** Runs nvdisasm on one section's machine code. */

import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { BuildNotes } from '../code/module.ts';

const MAX_OUTPUT_BYTES = 512 * 2 ** 20;

/** The text of each instruction, by its PC. */
export async function disassemble(nvdisasm: string, code: Uint8Array, build: BuildNotes): Promise<Map<number, string>> {
  const { architecture, compilerOptions = '' } = build;
  const target = `SM${Number(architecture)}${/sm_\d+a\b/.test(compilerOptions) || architecture === 90 ? 'a' : ''}`;
  const folder = mkdtempSync(join(tmpdir(), 'hotwarp-sass-'));
  try {
    const path = join(folder, 'code');
    writeFileSync(path, code);
    const { stdout } = await promisify(execFile)(nvdisasm, ['--binary', target, path], { maxBuffer: MAX_OUTPUT_BYTES });
    const lines = stdout.matchAll(/^\s*\/\*([0-9a-f]+)\*\/\s+(.*?)\s*;/gm);
    return new Map([...lines].map(([, pc, text]) => [Number.parseInt(pc, 16), text.replace(/\s+/g, ' ')]));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
