import { Command, CommanderError } from 'commander';
import { HotwarpError, messageOf } from '../base/errors.ts';
import { packageVersion } from '../base/package-files.ts';
import { addAdviseCommand } from './commands/advise.ts';
import { addAttachCommand } from './commands/attach.ts';
import { addCaptureCommand } from './commands/capture.ts';
import { addCodeCommands } from './commands/code.ts';
import { addCompareCommand } from './commands/compare.ts';
import { addCompletionCommand } from './commands/completion.ts';
import { addDoctorCommand } from './commands/doctor.ts';
import { addHeadlessCommands } from './commands/headless.ts';
import { addInspectCommand } from './commands/inspect.ts';
import { addLegacyLogCommand } from './commands/legacy-log.ts';
import { addLspCommand } from './commands/lsp.ts';
import { addMcpCommand } from './commands/mcp.ts';
import { addMetricsCommand } from './commands/metrics.ts';
import { addNvprofCommand } from './commands/nvprof.ts';
import { withExamples } from './commands/options.ts';
import { addRecordCommand } from './commands/record.ts';
import { addReportCommand } from './commands/report.ts';
import { addSqlCommand } from './commands/sql.ts';
import { addStepsCommand } from './commands/steps.ts';
import { addTopCommand } from './commands/top.ts';
import { addTransferCommands } from './commands/transfer.ts';
import { addTryCommand } from './commands/try.ts';
import { addViewCommand } from './commands/view.ts';
import { addWhatifCommand } from './commands/whatif.ts';
import { OUR_ERROR_STATUS, printError } from './print.ts';
import { ignoreInheritedSignals } from './stand-in.ts';

export function buildProgram(): Command {
  const version = packageVersion();
  const program = new Command('hotwarp')
    .description('A GPU profiler: one run, from the timeline to the source line that costs.')
    .usage('[record options] PROGRAM...\n       hotwarp COMMAND [options]')
    .version(version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text) => printError(text.replace(/^error: /, '').trim()) });
  for (const add of [
    addRecordCommand,
    addAttachCommand,
    addTopCommand,
    addReportCommand,
    addCodeCommands,
    addAdviseCommand,
    addStepsCommand,
    addViewCommand,
    addCompareCommand,
    addWhatifCommand,
    addCaptureCommand,
    addTryCommand,
    addInspectCommand,
    addMetricsCommand,
    addSqlCommand,
    addTransferCommands,
    addNvprofCommand,
    addLegacyLogCommand,
    addHeadlessCommands,
    addLspCommand,
    addMcpCommand,
    addDoctorCommand,
    addCompletionCommand,
  ])
    add(program);
  return withExamples(program, 'hotwarp ./app', 'hotwarp lines app-1.hotwarp');
}

function explain(error: unknown): string {
  const isFromTheSystem = error instanceof Error && 'syscall' in error;
  if (error instanceof HotwarpError || isFromTheSystem) return messageOf(error);
  const detail = process.env.HOTWARP_DEBUG && error instanceof Error ? error.stack : messageOf(error);
  return `${detail}\nThe input may be damaged, or this is a bug in hotwarp. HOTWARP_DEBUG=1 shows where it happened.`;
}

export async function main(args: string[]): Promise<void> {
  ignoreInheritedSignals();
  const program = buildProgram();
  // Readers such as `head` close the pipe early.
  const ignoreClosedPipe = (error: NodeJS.ErrnoException): void => {
    if (error.code !== 'EPIPE') throw error;
  };
  process.on('uncaughtException', ignoreClosedPipe);
  try {
    await program.parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) printError(explain(error));
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : OUR_ERROR_STATUS;
  }
}
