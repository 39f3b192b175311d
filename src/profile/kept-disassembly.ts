/** What nvdisasm printed for a section where it was recorded. Each line has a PC, a tab and an instruction. */

import { existsSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { layout } from './layout.ts';
import { readPlainFile } from './plain-files.ts';
import type { ProfileStore } from './store.ts';

export function writeDisassembly(folder: string, module: string, symbol: string, texts: Map<number, string>): void {
  const path = layout.disassembly(folder, module, symbol);
  writeFileSync(`${path}.partial`, [...texts].map(([pc, text]) => `${pc}\t${text}\n`).join(''));
  renameSync(`${path}.partial`, path);
}

export function keptDisassembly(store: ProfileStore, module: string, symbol: string): Map<number, string> | undefined {
  const path = store.members.map(({ folder }) => layout.disassembly(folder, module, symbol)).find(existsSync);
  if (path === undefined) return undefined;
  return new Map([...readPlainFile(path).matchAll(/^(\d+)\t(.*)$/gm)].map(([, pc, text]) => [Number(pc), text]));
}

export function hasDisassembly({ members }: ProfileStore): boolean {
  const folders = members.map(({ folder }) => layout.codeFolder(folder)).filter(existsSync);
  return folders.some((folder) => readdirSync(folder).some((name) => name.endsWith('.sass')));
}
