/** `lines`, `functions` and `sass`: three views of the same attribution. */

import type { Command } from 'commander';
import { linesTable } from '../../analysis/attribution/lines-section.ts';
import type { CodeSelection } from '../../analysis/report/profile-part.ts';
import { wholeNumber } from '../../base/option-values.ts';
import type { Profile } from '../../library/profile.ts';
import { printJson, printWarnings, screenFor } from '../print.ts';
import { functionsScreen } from '../screens/functions.ts';
import { linesScreen } from '../screens/lines.ts';
import { sassScreen } from '../screens/sass.ts';
import {
  type FormatOptions,
  type ProfileOptions,
  usingProfile,
  withExamples,
  withFormats,
  withProfileOptions,
} from './options.ts';

type Options = ProfileOptions & FormatOptions & { all?: boolean };
type Printer = (profile: Profile, selection: CodeSelection, options: Options) => Promise<void>;

const printLines: Printer = async (profile, selection, { json, csv }) => {
  const view = await profile.lines(selection);
  if (json) printJson(view);
  else if (csv) {
    process.stdout.write(linesTable(view.kernels).csv());
    printWarnings(view.warnings);
  } else process.stdout.write(linesScreen(view, (path) => profile.source(path), screenFor(process.stdout)));
};

const printFunctions: Printer = async (profile, selection, { json }) => {
  const view = await profile.functions(selection);
  if (json) printJson(view);
  else process.stdout.write(functionsScreen(view, screenFor(process.stdout)));
};

const printSass: Printer = async (profile, selection, { json }) => {
  const view = await profile.sass(selection);
  if (json) printJson(view);
  else process.stdout.write(sassScreen(view, (path) => profile.source(path), screenFor(process.stdout)));
};

function addCodeCommand(
  program: Command,
  name: string,
  description: string,
  defaultTop: number,
  print: Printer,
): Command {
  const command = program
    .command(name)
    .description(description)
    .argument('<profile...>', 'profiles, spools, or folders of them')
    .option('--top <count>', `how many of the costliest kernels to show (default: ${defaultTop})`, wholeNumber)
    .option('--all', 'show every kernel, as JSON, CSV and --kernels do')
    .action((paths: string[], options: Options) => {
      const showsAll = options.all || options.json || options.csv || options.kernels !== undefined;
      const selection = { ...options, top: options.top ?? (showsAll ? undefined : defaultTop) };
      return usingProfile(paths, options, (profile) => print(profile, selection, options));
    });
  return withExamples(
    withProfileOptions(command),
    `hotwarp ${name} app-1.hotwarp`,
    `hotwarp ${name} app-1.hotwarp --kernels gather`,
  );
}

export function addCodeCommands(program: Command): void {
  withFormats(
    addCodeCommand(program, 'lines', 'print source lines with the time that each causes', 10, printLines),
    'json',
    'csv',
  );
  withFormats(
    addCodeCommand(program, 'functions', 'print the tree of inlined and called device functions', 10, printFunctions),
    'json',
  );
  withFormats(addCodeCommand(program, 'sass', 'print source with its PTX and SASS', 1, printSass), 'json');
}
