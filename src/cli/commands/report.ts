import { type Command, Option } from 'commander';
import { SECTIONS, type Section } from '../../analysis/report/sections.ts';
import type { Report } from '../../analysis/report/types.ts';
import { printable } from '../../base/escaping.ts';
import { markdownText, type Table } from '../../base/table.ts';
import { paragraphs, warningLines } from '../../base/terminal.ts';
import { printJson, printWarnings, screenFor } from '../print.ts';
import { firstScreen, headline } from '../screens/first-screen.ts';
import {
  type FormatOptions,
  type ProfileOptions,
  usingProfile,
  withExamples,
  withFormats,
  withProfileOptions,
} from './options.ts';

type Options = ProfileOptions & FormatOptions & { section?: string };

function filledTables(section: Section, report: Report): Table[] {
  return section.tables(report).filter(({ rowCount }) => rowCount > 0);
}

function sectionScreen(section: Section, report: Report): string {
  const screen = screenFor(process.stdout);
  const tables = filledTables(section, report).map((table) => table.text(screen));
  const note = tables.length > 0 ? section.footnote?.(report) : section.whenEmpty;
  return paragraphs(...tables, note ? note.split('\n').map(printable) : [], warningLines(report.warnings, screen));
}

function markdownReport(sections: Section[], report: Report): string {
  const groups = sections.flatMap((section) => {
    const tables = filledTables(section, report).map((table) => table.markdown());
    const footnote = section.footnote?.(report);
    return tables.length > 0
      ? [
          [`## ${section.heading}`],
          ...tables,
          footnote ? footnote.split('\n').map((line) => markdownText(printable(line))) : [],
        ]
      : [];
  });
  const warnings = report.warnings.map((warning) => `- ${markdownText(printable(warning))}`);
  return paragraphs([`**${markdownText(headline(report))}**`], warnings, ...groups);
}

async function printReport(paths: string[], options: Options): Promise<void> {
  const report = await usingProfile(paths, options, (profile) => profile.report(options));
  const section = options.section === undefined ? undefined : SECTIONS[options.section];
  if (options.json) printJson(report);
  else if (options.markdown)
    process.stdout.write(markdownReport(section ? [section] : Object.values(SECTIONS), report));
  else if (options.csv) {
    process.stdout.write((section ?? SECTIONS.kernels).tables(report)[0]?.csv() ?? '');
    printWarnings(report.warnings);
  } else
    process.stdout.write(section ? sectionScreen(section, report) : firstScreen(report, screenFor(process.stdout)));
}

export function addReportCommand(program: Command): void {
  const section = new Option('--section <name>', 'one table in full').choices(Object.keys(SECTIONS));
  const checkChoice = section.parseArg;
  section.argParser((name: string) => checkChoice?.(name.toLowerCase(), undefined));
  const command = program
    .command('report')
    .description('print where the time went')
    .argument('<profile...>', 'profiles, spools, or folders of them')
    .addOption(section)
    .action(printReport);
  withFormats(withProfileOptions(command), 'json', 'csv', 'markdown');
  withExamples(command, 'hotwarp report app-1.hotwarp', 'hotwarp report app-1.hotwarp --section api --csv');
}
