import { statSync } from 'node:fs';
import type { Command } from 'commander';
import { HotwarpError } from '../../base/errors.ts';
import { type Column, table } from '../../base/table.ts';
import { paragraphs } from '../../base/terminal.ts';
import { InputFile } from '../../import/input-file.ts';
import type { SqlValue } from '../../profile/user-sql.ts';
import { printJson, screenFor } from '../print.ts';
import {
  type FormatOptions,
  type ProfileOptions,
  usingProfile,
  withExamples,
  withFormats,
  withProfileOptions,
} from './options.ts';

type Options = ProfileOptions & FormatOptions & { file?: string };

async function queryOf(text: string | undefined, file: string | undefined): Promise<string> {
  if (text !== undefined && file === undefined) return text;
  if (text !== undefined || file === undefined) throw new HotwarpError('sql needs either a query or --file.');
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw new HotwarpError(`There is no file ${file}.`);
  const lines: string[] = [];
  for await (const batch of new InputFile(file).lines()) for (const line of batch) lines.push(line.text);
  return lines.join('\n');
}

async function printQuery(path: string, text: string | undefined, options: Options): Promise<void> {
  const query = await queryOf(text, options.file);
  const { columns, rows } = await usingProfile(path, options, (profile) => profile.sql(query, options));
  if (options.json)
    return printJson(rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]]))));
  const described = columns.map(
    (name, index): Column<SqlValue[]> => ({
      title: name,
      key: name,
      value: (row) => row[index],
      align: rows.some((row) => typeof row[index] === 'string') ? 'left' : undefined,
    }),
  );
  const result = table(described, rows, { clipLast: false });
  if (options.csv) process.stdout.write(result.csv());
  else process.stdout.write(paragraphs(options.markdown ? result.markdown() : result.text(screenFor(process.stdout))));
}

export function addSqlCommand(program: Command): void {
  const command = program
    .command('sql')
    .description("run one SELECT over a profile's tables")
    .argument('<profile>', 'a profile, a spool, or a folder of them')
    .argument('[query]', "in DuckDB's SQL")
    .option('--file <file>', 'read the query from this file')
    .action(printQuery);
  withFormats(withProfileOptions(command), 'json', 'csv', 'markdown');
  withExamples(
    command,
    'hotwarp sql app-1.hotwarp "SHOW TABLES"',
    'hotwarp sql app-1.hotwarp "SELECT stream, sum(duration_ns) FROM kernels GROUP BY stream"',
    'hotwarp sql job --file sql/ranks.sql --csv',
  );
}
