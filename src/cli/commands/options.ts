/** Options that several commands share. */

import { type Command, InvalidArgumentError, Option } from 'commander';
import type { CodeSelection } from '../../analysis/report/profile-part.ts';
import { parseDuration } from '../../base/format.ts';
import { numberList, repeatable } from '../../base/option-values.ts';
import { Profile } from '../../library/profile.ts';
import { printProgress } from '../print.ts';

export interface ProfileOptions extends CodeSelection {
  sourceRoot?: string[];
}

export interface FormatOptions {
  json?: boolean;
  csv?: boolean;
  markdown?: boolean;
}

/** An option such as `--delay <time>`, whose value is kept as `delayNs`. */
export function timeOption(flags: string, description: string): Option {
  const option = new Option(flags, description).argParser((text: string): number => {
    const ns = parseDuration(text);
    if (ns === undefined) throw new InvalidArgumentError('It must be a time, such as 1.5s or 200ms.');
    return ns;
  });
  const name = `${option.attributeName()}Ns`;
  option.attributeName = (): string => name;
  return option;
}

/** Adds the filters that apply to recording as well as to reading. */
export function withFilterOptions(command: Command): Command {
  return command
    .option('--kernels <filter>', 'only kernels whose name or source file has this text, or matches this /regex/')
    .option('--devices <numbers>', 'only these GPUs, such as 0,2', numberList)
    .option('--source-root <folder>', 'look here for source files that have moved (may be repeated)', repeatable);
}

export function withProfileOptions(command: Command): Command {
  return withFilterOptions(command)
    .option('--ranks <numbers>', 'only these ranks of a job, such as 0,2', numberList)
    .addOption(timeOption('--from <time>', 'only what starts this long after the run did, such as 1.5s'))
    .addOption(timeOption('--to <time>', 'only what starts before this time'))
    .option('--range <name>', 'only work launched inside NVTX ranges of this name')
    .option('--steady', 'only the steady state, without start-up, compilation and warm-up');
}

export function withFormats(command: Command, ...formats: (keyof FormatOptions)[]): Command {
  const names = { json: 'JSON', csv: 'CSV', markdown: 'Markdown' };
  for (const format of formats) {
    const others = formats.filter((other) => other !== format);
    command.addOption(new Option(`--${format}`, `print ${names[format]}`).conflicts(others));
  }
  return command;
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

export async function usingProfile<Result>(
  paths: string | string[],
  options: ProfileOptions,
  use: (profile: Profile) => Promise<Result>,
): Promise<Result> {
  const profile = await Profile.open(paths, { sourceRoots: options.sourceRoot, onProgress: printProgress });
  try {
    return await use(profile);
  } finally {
    profile.close();
  }
}
