/** What nvprof prints, plain or with --csv: summaries, traces, metrics and events. */

import { HotwarpError } from '../../base/errors.ts';
import { forEachLine, type Importer } from '../importer.ts';
import type { Line } from '../input-file.ts';
import { delimiterOf, Header, splitCells, TableText, unpadded } from '../text-table.ts';
import type { Trace } from '../trace.ts';
import { PrintedRows, type PrintedTable } from './printed-rows.ts';

const BANNER = /^(?:==(\d+)==|={8}) ?(.*)/;
const HEADER =
  /^[^\w\r\n]*(Type\W+)?Time\s?\(%\)\W+Time\W+Calls\b|^[^\w\r\n]*Start\W+Duration\W+(Grid|Name|Size|Device)|^[^\w\r\n]*(Device\W+Kernel\W+)?Invocations\W+(Metric|Event) Name|^[^\w\r\n]*(Device\W+)?Count\W+Avg Size/im;
const LEGEND = /^(Regs|SSMem|DSMem|SrcMemType|DstMemType): |^No (kernels|API activities|events\/metrics)|^Total CPU/;
const UNITS_ROW = /^(|%|[nmu]?s|[KMGT]?B(\/s)?)$/;

/** Plain columns are set apart by two spaces or more, and right-aligned but for the last. */
function plainSplitter(header: string): { names: string[]; split: (text: string) => string[] } {
  const names = header.trim().split(/\s{2,}/);
  const ends = [...header.matchAll(/\S+(?: \S+)*/g)].map((match) => match.index + match[0].length);
  const endsWithName = names.at(-1) === 'Name';
  const split = (text: string): string[] => {
    const cells = text.trim().split(/\s{2,}/);
    const lacksType = names[0] === 'Type' && !/^[A-Za-z]/.test(cells[0]);
    const withType = lacksType ? ['', ...cells] : cells;
    if (withType.length >= names.length)
      return endsWithName
        ? [...withType.slice(0, names.length - 1), withType.slice(names.length - 1).join('  ')]
        : withType;
    return ends.map((end, index) =>
      text.slice(ends[index - 1] ?? 0, index === ends.length - 1 ? undefined : end).trim(),
    );
  };
  return { names, split };
}

function groupUnder(banner: string): string {
  if (banner.startsWith('API')) return 'API calls';
  return /^(NVTX|OpenACC|OpenMP|System|Dependency|CPU)/.test(banner) ? 'other' : 'GPU activities';
}

class ReportReader {
  private readonly rows: PrintedRows;
  private table?: PrintedTable & { split: (line: Line) => string[] };
  private hasResult = false;
  /** Between a result's banner and its header, nothing is the program's own output. */
  private awaitsHeader = false;

  constructor(
    private readonly trace: Trace,
    private readonly head: string,
  ) {
    this.rows = new PrintedRows(trace);
  }

  read(line: Line): void {
    const text = unpadded(line.text);
    const [, pid, message] = BANNER.exec(text.replace(/^"/, '')) ?? [];
    if (message !== undefined) this.readBanner(Number(pid ?? 0), message);
    else if (HEADER.test(line.text.slice(0, 200))) this.readHeader(line.text);
    else if (LEGEND.test(text)) this.readLegend(text);
    else if (text && this.table && !this.rows.readHeading(text)) this.readRow(this.table, line);
    else if (text && this.awaitsHeader) this.trace.skip('line', `line ${line.number}`);
  }

  finish(): void {
    if (!this.hasResult)
      throw new HotwarpError(
        "It has nvprof's opening lines, but no results. The program may have failed, or the file is cut off",
      );
    this.rows.finish();
  }

  private readBanner(pid: number, message: string): void {
    const command = /^Profiling application: (.*)/.exec(message)?.[1];
    if (command) this.rows.process = this.trace.process(pid, { command: [command] });
    if (/^(Warning|Error):/.test(message)) this.trace.notice('import-warning', `nvprof said: ${message}`);
    if (/^Device "/.test(message)) this.rows.readHeading(message);
    this.awaitsHeader = /^(Profiling|Metric|Event) result:/.test(message);
    if (/result:|API calls:/.test(message)) {
      this.hasResult = true;
      this.table = undefined;
      this.rows.group = groupUnder(message);
    }
  }

  private readLegend(text: string): void {
    this.awaitsHeader = false;
    this.hasResult = true;
    this.table = undefined;
    const faults = /^Total CPU Page faults: (\d+)/.exec(text)?.[1];
    if (faults) this.rows.addCpuFaults(Number(faults));
  }

  private readHeader(text: string): void {
    this.awaitsHeader = false;
    this.hasResult = true;
    const delimiter = delimiterOf(text);
    if (!text.includes(delimiter)) {
      const { names, split } = plainSplitter(text);
      this.table = {
        header: new Header(names),
        numbers: new TableText(',', ''),
        units: [],
        split: (line) => split(line.text),
      };
      return;
    }
    const numbers = new TableText(delimiter, this.head);
    const names = splitCells(text, delimiter) ?? [];
    this.table = {
      header: new Header(names),
      numbers,
      units: [],
      split: (line) => splitCells(line.text, delimiter) ?? [],
    };
  }

  private readRow(table: NonNullable<ReportReader['table']>, line: Line): void {
    const cells = table.split(line);
    const words = cells.flatMap((cell) => cell.split(/\s+/));
    if (table.units.length === 0 && cells.length > 0 && words.every((word) => UNITS_ROW.test(word)))
      table.units = cells;
    else if (!this.rows.read(table, cells, line)) this.trace.skip('line', `line ${line.number}`);
  }
}

export const nvprofText: Importer = {
  detect: (head) =>
    /^"?(==\d+==|={8}) (NVPROF is profiling|Profiling (application|result))/m.test(head) ||
    HEADER.test(head.slice(0, 200_000).replace(/^.{2000,}$/gm, '')),
  async read({ file, head }, trace) {
    const reader = new ReportReader(trace, head);
    await forEachLine(file, trace, (line) => reader.read(line));
    reader.finish();
    return 'nvprof-text';
  },
};
