import { type Command, InvalidArgumentError } from 'commander';
import { findingRows } from '../../analysis/advice/finding-rows.ts';
import { type Inspection, inspect } from '../../analysis/build/inspect.ts';
import { textColumn } from '../../analysis/report/columns.ts';
import { formatBytes } from '../../base/format.ts';
import { table } from '../../base/table.ts';
import { paragraphs, type Screen, wrap } from '../../base/terminal.ts';
import type { InspectedKernel } from '../../gpu/code/build.ts';
import { printJson, printProgress, screenFor } from '../print.ts';
import { type FormatOptions, withExamples, withFormats } from './options.ts';

const SHOWN_KERNELS = 30;
const SHOWN_TARGETS = 2;

export function architectureNumber(text: string): number {
  const digits = /^(?:sm_?|compute_)?(\d+)\.?(\d)[af]?$/.exec(text);
  if (!digits) throw new InvalidArgumentError('It must be an architecture, such as sm_90 or 8.6.');
  return Number(digits[1] + digits[2]);
}

function buildText({ debug, optimisation, lineInfo, registerLimit }: InspectedKernel): string {
  const level = optimisation === undefined ? 'release' : `-O${optimisation}`;
  const words = [debug ? '-G' : level];
  if (lineInfo && !debug) words.push('lines');
  if (registerLimit) words.push(`≤${registerLimit} regs`);
  return words.join(', ');
}

function mathsText({ fastMath, flushToZero, preciseDivision, fp64InFp32 }: InspectedKernel): string | undefined {
  const words: string[] = [];
  if (fastMath) words.push('fast');
  else if (flushToZero) words.push('ftz');
  if (preciseDivision) words.push('exact div');
  if (fp64InFp32) words.push('fp64');
  return words.join(', ') || (flushToZero === false ? 'no ftz' : undefined);
}

function inspectionScreen({ kernels, host, findings }: Inspection, screen: Screen): string {
  const targets = ({ architectures: all }: InspectedKernel): string =>
    all.length > SHOWN_TARGETS ? `${all[0]} +${all.length - 1}` : all.join(' ');
  const rows = table<InspectedKernel>(
    [
      textColumn('Code for', undefined, targets),
      textColumn('Build', undefined, buildText),
      { title: 'Regs', value: (kernel) => kernel.registers },
      { title: 'Stack', value: (kernel) => kernel.stackBytes, format: formatBytes },
      { title: 'Spills', value: (kernel) => kernel.spills },
      textColumn('Maths', undefined, mathsText),
      textColumn('Kernel', undefined, (kernel) => kernel.shortName),
    ],
    kernels,
    { shownRows: SHOWN_KERNELS },
  );
  const hostText = host ? ` Host code: ${host.optimised ? 'optimised' : 'not optimised'} (${host.basis}).` : '';
  return paragraphs(
    rows.text(screen),
    wrap(
      `Maths is inferred from the instructions; the other columns are read from the compiler's notes.${hostText}`,
      screen.width,
    ).map(screen.dim),
    findings.length > 0 ? findingRows(findings, screen).flat() : [screen.good('Nothing in this build looks wrong.')],
  );
}

export function addInspectCommand(program: Command): void {
  const command = program
    .command('inspect')
    .description('print how each kernel of a file was built; needs no GPU')
    .argument('<binary>', 'an executable, library, object, fat binary, cubin or PTX')
    .option('--arch <architecture>', 'the GPU that it is to run on, such as sm_90', architectureNumber)
    .option('--kernels <filter>', 'only kernels whose name or source file has this text, or matches this /regex/')
    .action(async (path: string, { arch, kernels, json }: FormatOptions & { arch?: number; kernels?: string }) => {
      const inspection = await inspect(path, { architecture: arch, kernels, onProgress: printProgress });
      if (json) printJson(inspection);
      else process.stdout.write(inspectionScreen(inspection, screenFor(process.stdout)));
    });
  withExamples(withFormats(command, 'json'), 'hotwarp inspect ./app', 'hotwarp inspect libsolver.so --arch sm_90');
}
