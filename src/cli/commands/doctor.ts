import type { Command } from 'commander';
import { printable } from '../../base/escaping.ts';
import { paragraphs, type Screen, wrap } from '../../base/terminal.ts';
import { type Check, doctor } from '../../record/doctor.ts';
import { printJson, printProgress, screenFor } from '../print.ts';
import { type FormatOptions, withExamples, withFormats } from './options.ts';

const LEAD_WIDTH = 25;

function checkRows({ subject, status, detail }: Check, screen: Screen): string[] {
  const paint = { ok: screen.good, limited: screen.warning, missing: screen.hot }[status];
  const lead = paint(status.padEnd(9)) + screen.bold(subject.padEnd(LEAD_WIDTH - 9));
  const rows = detail.split('\n').flatMap((line) => wrap(printable(line), screen.width - LEAD_WIDTH));
  return rows.map((row, index) => (index === 0 ? lead : ' '.repeat(LEAD_WIDTH)) + row);
}

export function addDoctorCommand(program: Command): void {
  const command = program
    .command('doctor')
    .description('list what this machine can record, and how to fix the rest')
    .action(async ({ json }: FormatOptions) => {
      const checks = await doctor(process.env, printProgress);
      if (json) printJson({ checks });
      else process.stdout.write(paragraphs(checks.flatMap((check) => checkRows(check, screenFor(process.stdout)))));
    });
  withExamples(withFormats(command, 'json'), 'hotwarp doctor');
}
