import { type Command, Option } from 'commander';
import { kernelPriorities } from '../../analysis/advice/headroom.ts';
import { printJson, printWarnings, screenFor } from '../print.ts';
import { adviceScreen, compilerLines } from '../screens/advice.ts';
import {
  type FormatOptions,
  type ProfileOptions,
  usingProfile,
  withExamples,
  withFormats,
  withProfileOptions,
} from './options.ts';

async function printAdvice(
  paths: string[],
  options: ProfileOptions & FormatOptions & { format?: 'gcc' },
): Promise<void> {
  const report = await usingProfile(paths, options, (profile) => profile.report(options));
  const { usage, findings, skippedRules, warnings } = report;
  if (options.json) printJson({ usage, kernels: kernelPriorities(report), findings, skippedRules, warnings });
  else if (options.format === 'gcc') {
    process.stdout.write(compilerLines(report));
    printWarnings(warnings);
  } else process.stdout.write(adviceScreen(report, screenFor(process.stdout)));
}

export function addAdviseCommand(program: Command): void {
  const command = program
    .command('advise')
    .description("print each kernel's limiter, what to change, and what that would save")
    .argument('<profile...>', 'profiles, spools, or folders of them')
    .addOption(
      new Option('--format <name>', "gcc: file:line: warning: lines, for an IDE's console")
        .choices(['gcc'])
        .conflicts('json'),
    )
    .action(printAdvice);
  withExamples(
    withFormats(withProfileOptions(command), 'json'),
    'hotwarp advise app-1.hotwarp',
    'hotwarp advise app-1.hotwarp --kernels gather',
  );
}
