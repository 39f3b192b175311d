import type { Command } from 'commander';
import { parseKernelFilter } from '../../analysis/kernels/filter.ts';
import { counted, formatDuration } from '../../base/format.ts';
import { wholeNumber } from '../../base/option-values.ts';
import { type AttachOptions, attach } from '../../standby/attach.ts';
import { printProgress } from '../print.ts';
import { type ProfileOptions, timeOption, withExamples, withFilterOptions } from './options.ts';
import { printFirstScreen, withOutputOptions } from './record.ts';

type Options = ProfileOptions & AttachOptions & { quiet?: boolean };

const CLOSING_SIGNALS = ['SIGINT', 'SIGTERM'] as const;

function describeWindow(pids: number[], hasRing: boolean, durationNs?: number): string {
  const who = pids.length === 1 ? `process ${pids[0]}` : counted(pids.length, 'process', 'processes');
  if (hasRing && !durationNs) return `Saving the recent past of ${who}.`;
  if (durationNs === undefined) return `Recording ${who} until Ctrl-C.`;
  return `Recording ${who} for ${formatDuration(durationNs)}${hasRing ? ', after its recent past' : ''}. Ctrl-C ends it sooner.`;
}

async function attachAndReport(pids: number[], options: Options): Promise<void> {
  if (options.kernels !== undefined) parseKernelFilter(options.kernels);
  const closing = new AbortController();
  // A second signal ends us, and the spools stay for a later report.
  const close = (): void => {
    for (const signal of CLOSING_SIGNALS) process.off(signal, close);
    closing.abort();
  };
  await attach(pids, {
    ...options,
    sourceRoots: options.sourceRoot,
    signal: closing.signal,
    onProgress: printProgress,
    onAwake(awake) {
      for (const signal of CLOSING_SIGNALS) process.on(signal, close);
      printProgress(describeWindow(awake.pids, awake.hasRing, options.durationNs));
    },
    onReadable: options.quiet ? undefined : ({ path }) => printFirstScreen(path, options),
  });
}

export function addAttachCommand(program: Command): void {
  const command = program
    .command('attach')
    .description('record a program that is on standby, or save its ring, and let it run on')
    .argument('<pid...>', 'a process, such as one rank or what started them all', (text, earlier: number[] = []) => [
      ...earlier,
      wholeNumber(text),
    ])
    .addOption(
      timeOption('--duration <time>', 'record for this long (default: until Ctrl-C, but a ring is saved at once)'),
    );
  withFilterOptions(withOutputOptions(command))
    .option('--keep-spool', 'keep the raw recording inside the profile')
    .action(attachAndReport);
  withExamples(command, 'hotwarp attach 4242 --duration 5s', 'hotwarp attach $(pgrep -f train.py) -o hang.hotwarp');
}
