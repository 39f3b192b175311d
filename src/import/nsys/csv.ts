/** What `nsys stats --format csv` prints: traces and summaries of kernels, copies, calls and ranges. */

import { HotwarpError } from '../../base/errors.ts';
import { addTotal, addWork, memoryKindIn } from '../gpu-work.ts';
import { forEachLine, type Importer } from '../importer.ts';
import type { Line } from '../input-file.ts';
import {
  delimiterOf,
  dimensionsIn,
  Header,
  nanosecondsIn,
  scaleOfPrefix,
  splitCells,
  TableText,
  unpadded,
} from '../text-table.ts';
import { shapeOf, type Trace } from '../trace.ts';

const TIME_COLUMN = /(^|[,;\t|]) *"?(Start|Total Time)\s*\((ns|us|ms|s|[nmu]?sec)\)/im;
const WITH_UNIT = /^([^(]*)\((.*)\)$/;

function bytesIn(unit = ''): number | undefined {
  return /^([KMGT]i?)?(B|bytes?)$/i.test(unit) ? scaleOfPrefix(unit) : undefined;
}

class StatsTable {
  private readonly header: Header;
  private readonly units: (string | undefined)[];
  readonly table: TableText;

  constructor(
    private readonly trace: Trace,
    headerText: string,
    head: string,
  ) {
    this.table = new TableText(delimiterOf(headerText), head);
    const names = splitCells(headerText, this.table.delimiter) ?? [];
    this.header = new Header(names.map((name) => WITH_UNIT.exec(name)?.[1].trimEnd() ?? name));
    this.units = names.map((name) => WITH_UNIT.exec(name)?.[2].replace(/sec$/, 's'));
  }

  /** Ranges and system calls look much like kernels, but for these columns. */
  get isOfGpuOrApi(): boolean {
    const { header } = this;
    return header.has('Name', 'Operation') && !header.has('Style', 'Range', 'Lvl', 'RangeId', 'API Start');
  }

  read(cells: string[], line: Line): void {
    const { header, table, trace } = this;
    const cell = header.cellsOf(cells);
    // A cell's own unit, as in "4.194 MB", goes before its column's.
    const scaled = (scaleOf: (unit?: string) => number | undefined, ...names: string[]): number | undefined => {
      const quantity = table.quantity(cell(...names), line);
      if (!quantity) return undefined;
      const columnScale = scaleOf(this.units[header.indexOf(...names)]) ?? 1;
      return Math.round(quantity.value * (quantity.unit ? (scaleOf(quantity.unit) ?? NaN) : columnScale));
    };
    const size = (name: string): number | undefined => {
      const bytes = scaled(bytesIn, name);
      if (Number.isNaN(bytes)) trace.skip('size', `line ${line.number}`);
      return bytes;
    };
    const ns = (...names: string[]): number | undefined => scaled(nanosecondsIn, ...names);
    const count = (...names: string[]): number | undefined => table.count(cell(...names), line);
    const name = cell('Name', 'Operation')?.replace(/^'(?=\s*[=+\-@])/, '');
    const durationNs = ns('Duration', 'Total Time');
    const fitsHeader =
      cells.length > header.names.findLastIndex(Boolean) && !cells.slice(header.names.length).some(Boolean);
    const calls = header.has('Start') ? 1 : count('Instances', 'Num Calls', 'Count', 'Operations', 'Calls');
    if (!name || !fitsHeader || !(Number(durationNs) >= 0) || !(Number(calls) > 0) || Number.isNaN(ns('Start'))) {
      trace.skip('row', `line ${line.number}`);
    } else if (header.has('Start')) {
      const startNs = ns('Start');
      const event = {
        process: trace.process(count('Pid')),
        correlation: count('CorrId') || undefined,
        ...(startNs === 0 && durationNs === 0 ? {} : { start_ns: startNs, duration_ns: durationNs }),
      };
      if (!header.has('Strm', 'Device')) trace.call(name, { ...event, thread: count('Tid') });
      else
        addWork(trace, name, {
          ...event,
          ...shapeOf([count('GrdX'), count('GrdY'), count('GrdZ')], [count('BlkX'), count('BlkY'), count('BlkZ')]),
          device: trace.labelledDevice(cell('Device')) ?? trace.device(),
          context: count('Ctx'),
          stream: count('Strm'),
          registers: count('Reg/Trd'),
          static_shared_bytes: size('StcSMem'),
          dynamic_shared_bytes: size('DymSMem'),
          // Three decimals of a megabyte make a small copy read as nothing.
          bytes: size('Bytes') || undefined,
          source_memory: memoryKindIn(cell('SrcMemKd')),
          target_memory: memoryKindIn(cell('DstMemKd')),
        });
    } else {
      const total = {
        process: trace.process(),
        count: calls,
        total_ns: durationNs,
        median_ns: ns('Med'),
        min_ns: ns('Min', 'Minimum'),
        max_ns: ns('Max', 'Maximum'),
        stddev_ns: ns('StdDev'),
        ...shapeOf(dimensionsIn(cell('GridXYZ')), dimensionsIn(cell('BlockXYZ'))),
      };
      if (header.has('Num Calls') || cell('Category') === 'CUDA_API')
        trace.add('totals', { ...total, of: 'calls', name });
      else addTotal(trace, name, total);
    }
  }
}

export const nsysCsv: Importer = {
  detect: (head) => TIME_COLUMN.test(head),
  async read({ file, head }, trace) {
    let report: StatsTable | undefined;
    let hasTable = false;
    await forEachLine(file, trace, (line) => {
      if (TIME_COLUMN.test(line.text)) {
        report = new StatsTable(trace, line.text, head);
        hasTable ||= report.isOfGpuOrApi;
        if (!report.isOfGpuOrApi)
          trace.notice(
            'import-skipped',
            `${file.path}: the table at line ${line.number} is not of GPU work or API calls, and was skipped.`,
          );
      } else if (/^(Processing|Generating|Running|Using|SKIPPED|NOTICE|\*\*) /.test(unpadded(line.text))) {
        report = undefined;
      } else if (report?.isOfGpuOrApi) {
        const cells = report.table.cells(line);
        if (cells) report.read(cells, line);
      }
    });
    if (!hasTable)
      throw new HotwarpError(
        'It has no table of kernels, copies or calls. Try: nsys stats --format csv --report cuda_gpu_trace',
      );
    return 'nsys-csv';
  },
};
