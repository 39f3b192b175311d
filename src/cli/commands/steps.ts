import type { Command } from 'commander';
import { printJson, printWarnings, screenFor } from '../print.ts';
import { listTable, stepsScreen } from '../screens/steps.ts';
import {
  type FormatOptions,
  type ProfileOptions,
  usingProfile,
  withExamples,
  withFormats,
  withProfileOptions,
} from './options.ts';

async function printSteps(
  paths: string[],
  options: ProfileOptions & FormatOptions & { list?: boolean },
): Promise<void> {
  const view = await usingProfile(paths, options, (profile) => profile.steps(options));
  if (options.json) printJson(view);
  else if (options.csv) {
    process.stdout.write(listTable(view.list).csv());
    printWarnings(view.warnings);
  } else process.stdout.write(stepsScreen(view, screenFor(process.stdout), options.list ?? false));
}

export function addStepsCommand(program: Command): void {
  const command = program
    .command('steps')
    .description('print the time of an iteration or token, what it is made of, and why some are slow')
    .argument('<profile...>', 'profiles, spools, or folders of them')
    .option('--list', 'list every step')
    .action(printSteps);
  withExamples(
    withFormats(withProfileOptions(command), 'json', 'csv'),
    'hotwarp steps train-1.hotwarp',
    'hotwarp steps trace.json.gz --list',
  );
}
