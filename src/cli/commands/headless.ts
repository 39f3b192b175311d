/** `env` and `collector`: recording with no hotwarp around the program. */

import type { Command } from 'commander';
import { formatDuration, shellQuote } from '../../base/format.ts';
import {
  exportCollector,
  type HeadlessOptions,
  legacyEnvironment,
  recordingEnvironment,
} from '../../record/headless.ts';
import { refuseProfileOptions } from '../../record/record.ts';
import { sleepsOnStandby } from '../../record/standby-settings.ts';
import { printJson, printProgress } from '../print.ts';
import { type FormatOptions, withExamples, withFormats } from './options.ts';
import { withCollectorOptions } from './record.ts';

type Options = HeadlessOptions & FormatOptions & { output: string; legacy?: boolean };

function effectOf(options: Options): string {
  const report = `hotwarp report ${shellQuote(options.output)}`;
  if (options.legacy) return 'COMPUTE_PROFILE=1 ./app writes cuda_profile_0.log or opencl_profile_0.log.';
  if (options.keepLastNs)
    return `every GPU program keeps its last ${formatDuration(options.keepLastNs)}. Save it with hotwarp attach PID, or after its end read it with: ${report}`;
  return options.standby
    ? 'every GPU program is on standby. Record one with: hotwarp attach PID'
    : `every GPU program records. Read it with: ${report}`;
}

async function printEnvironment(options: Options, command: Command): Promise<void> {
  if (sleepsOnStandby(options) && command.getOptionValueSource('output') === 'cli')
    refuseProfileOptions({ output: options.output });
  const settings = { ...options, onProgress: printProgress };
  const variables = await (options.legacy
    ? legacyEnvironment(settings)
    : recordingEnvironment(options.output, settings));
  if (options.json) printJson(variables);
  else
    for (const [name, value] of Object.entries(variables))
      process.stdout.write(`export ${name}=${shellQuote(value)}\n`);
  printProgress(`With these set, ${effectOf(options)}`);
}

export function addHeadlessCommands(program: Command): void {
  const env = program
    .command('env')
    .description('print the variables that make any later process record')
    .option('-o, --output <folder>', 'where the processes write their spools', 'hotwarp-spools')
    .option('--legacy', 'record only under COMPUTE_PROFILE=1, and write its old logs')
    .action(printEnvironment);
  withExamples(
    withFormats(withCollectorOptions(env, ['children']), 'json'),
    'eval "$(hotwarp env -o runs)"; ./app; hotwarp report runs',
    'eval "$(hotwarp env --standby)"; ./server & sleep 60; hotwarp attach $! --duration 5s',
    'eval "$(hotwarp env --legacy)"; COMPUTE_PROFILE=1 ./app',
  );

  const collector = program
    .command('collector')
    .description('build a collector to take to a machine with no Node or compiler')
    .requiredOption('--out <folder>', 'the folder to fill')
    .action(async ({ out }: { out: string }) => {
      const script = await exportCollector(out, { onProgress: printProgress });
      printProgress(`Copy ${out} to the other machine, and run: ${shellQuote(script)} FOLDER ./app`);
    });
  withExamples(collector, 'hotwarp collector --out kit');
}
