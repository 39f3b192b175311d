/** `diff` and `check`: two views of one comparison. */

import { type Command, InvalidArgumentError } from 'commander';
import type { CheckLimits, Comparison, Outcome } from '../../analysis/compare/types.ts';
import { printJson, printProgress, screenFor } from '../print.ts';
import { checkMarkdown, checkScreen } from '../screens/check.ts';
import { diffMarkdown, diffScreen } from '../screens/diff.ts';
import { architectureNumber } from './inspect.ts';
import { type FormatOptions, type ProfileOptions, withExamples, withFormats, withProfileOptions } from './options.ts';

type Options = ProfileOptions & FormatOptions & { arch?: number; whole?: boolean };

const EXIT_STATUS: Record<Outcome, number> = { pass: 0, regression: 1, inconclusive: 3 };

function percentage(text: string): number {
  const digits = /^(\d+\.?\d*|\.\d+)\s*%?$/.exec(text)?.[1];
  if (digits === undefined) throw new InvalidArgumentError('It must be a percentage, such as 5 or 2.5%.');
  return Number(digits) / 100;
}

async function comparisonOf(before: string, after: string, options: Options): Promise<Comparison> {
  const { compare } = await import('../../library/compare.ts');
  return compare(before, after, {
    ...options,
    sourceRoots: options.sourceRoot,
    architecture: options.arch,
    onProgress: printProgress,
  });
}

async function printDiff(before: string, after: string, options: Options): Promise<void> {
  const comparison = await comparisonOf(before, after, options);
  if (options.json) printJson(comparison);
  else if (options.markdown) process.stdout.write(diffMarkdown(comparison));
  else process.stdout.write(diffScreen(comparison, screenFor(process.stdout)));
}

async function printCheck(before: string, after: string, options: Options & Partial<CheckLimits>): Promise<void> {
  const { checkComparison } = await import('../../library/compare.ts');
  const { maxSlowdown, maxKernelSlowdown, minKernelShare, maxWallSlowdown, allowSpills, allowDebug } = options;
  const limits = { maxSlowdown, maxKernelSlowdown, minKernelShare, maxWallSlowdown, allowSpills, allowDebug };
  const result = checkComparison(await comparisonOf(before, after, options), limits);
  process.exitCode = EXIT_STATUS[result.outcome];
  if (options.json) printJson(result);
  else process.stdout.write(options.markdown ? checkMarkdown(result) : checkScreen(result, screenFor(process.stdout)));
}

function withSides(command: Command): Command {
  command
    .argument('<a>', 'the baseline: a profile, a folder of ranks, or a binary')
    .argument('<b>', 'what to compare with it')
    .option('--whole', 'compare the whole runs, and not equally many of their steps')
    .option(
      '--arch <architecture>',
      'for binaries, the GPU that they are to run on, such as sm_90',
      architectureNumber,
    );
  return withFormats(withProfileOptions(command), 'json', 'markdown');
}

export function addCompareCommand(program: Command): void {
  const diff = program.command('diff').description('print what changed between two runs or binaries, and why');
  withExamples(
    withSides(diff.action(printDiff)),
    'hotwarp diff app-1.hotwarp app-2.hotwarp',
    'hotwarp diff release/app debug/app',
  );

  const check = program
    .command('check')
    .summary('fail if B is slower than A, spills more, or is a debug build')
    .description('Judges B against A. It exits with 0 for a pass, 1 for a regression, and 3 if the runs cannot tell.')
    .option('--max-slowdown <percent>', 'of the whole run, start-up aside (default: 5)', percentage)
    .option('--max-kernel-slowdown <percent>', 'of each kernel (default: that of --max-slowdown)', percentage)
    .option('--min-kernel-share <percent>', 'judge only kernels with this much of the time (default: 1)', percentage)
    .option('--max-wall-slowdown <percent>', 'also judge the wall time, start-up included', percentage)
    .option('--allow-spills', 'do not fail on new register spills')
    .option('--allow-debug', 'do not fail on a debug build')
    .action(printCheck);
  withExamples(
    withSides(check),
    'hotwarp check main.hotwarp branch.hotwarp',
    'hotwarp check main.hotwarp branch.hotwarp --max-slowdown 10 --markdown > summary.md',
  );
}
