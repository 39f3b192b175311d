/** .nsys-rep and .ncu-rep have no published format, so NVIDIA's own tools export them for us. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { HotwarpError } from '../base/errors.ts';
import { shellQuote } from '../base/format.ts';
import { absolutePath } from '../base/paths.ts';
import { findCudaTool } from '../base/search-paths.ts';
import type { Importer } from './importer.ts';
import { InputFile } from './input-file.ts';
import { ncuMetrics } from './ncu/metrics.ts';
import { nsysDatabase } from './nsys/database.ts';
import { inScratchFolder, readDatabase } from './sqlite.ts';

const NSYS_START = /^NVIDIA Tegra Profiler Report/;
const NCU_START = /^NV(R|RP|P)\0/;

const nsysArguments = (input: string, output: string): string[] => [
  'export',
  '--type',
  'sqlite',
  '--output',
  output,
  input,
];
const ncuArguments = (input: string): string[] => ['--import', input, '--csv', '--page', 'raw'];

async function runExporter(tool: string, args: string[], printed: string): Promise<void> {
  const output = openSync(printed, 'w');
  const child = spawn(tool, args, { stdio: ['ignore', output, 'pipe'] });
  closeSync(output);
  let errorTail = '';
  child.stderr?.on('data', (text) => {
    errorTail = (errorTail + text).slice(-500);
  });
  const [status] = await once(child, 'close');
  if (status !== 0)
    throw new HotwarpError(`${tool} could not export it: ${errorTail.trim() || `it exited with ${status}`}`);
}

export const vendorReport: Importer = {
  detect: (head) => NSYS_START.test(head) || NCU_START.test(head),
  read({ file: { path }, head }, trace) {
    const isNsys = NSYS_START.test(head);
    const tool = findCudaTool(isNsys ? 'nsys' : 'ncu', process.env);
    if (!tool) {
      const stem = path.replace(/\.[\w-]+$/, '');
      const command = isNsys
        ? ['nsys', ...nsysArguments(path, `${stem}.sqlite`)].map(shellQuote).join(' ')
        : `${['ncu', ...ncuArguments(path)].map(shellQuote).join(' ')} > ${shellQuote(`${stem}.csv`)}`;
      throw new HotwarpError(
        `Only Nsight ${isNsys ? 'Systems' : 'Compute'} can read it, and that is not installed here. Where it is, run this and open the result:\n  ${command}`,
      );
    }
    return inScratchFolder(async (folder) => {
      const database = join(folder, 'report.sqlite');
      const printed = join(folder, 'printed');
      await runExporter(
        tool,
        isNsys ? nsysArguments(absolutePath(path), database) : ncuArguments(absolutePath(path)),
        printed,
      );
      if (isNsys) return readDatabase(database, [nsysDatabase], trace);
      const file = new InputFile(printed);
      return ncuMetrics.read({ file, head: await file.head() }, trace);
    });
  },
};
