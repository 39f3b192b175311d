/** Logs of the command-line profiler, for CUDA and OpenCL, as key-value pairs or CSV. */

import { HotwarpError } from '../../base/errors.ts';
import type { GpuApi } from '../../gpu/device.ts';
import { directionIn } from '../gpu-work.ts';
import { forEachLine, type Importer } from '../importer.ts';
import type { Line } from '../input-file.ts';
import { delimiterOf, dimensionsIn, Header, splitCells, TableText, unpadded } from '../text-table.ts';
import { type Interval, shapeOf, type Trace } from '../trace.ts';

type Values = Map<string, string>;

const COLUMN_LINE = /^(?=.*\bmethod\b)(?=.*\bgputime\b)[\w\s",;|]*$/im;
const PAIR = /(?<![\w.])([\w.]+)=\[(.*?)\](?=\s*(?:[\w.]+=\[|$))/g;
/** The columns that describe a launch or a copy. Every other one is a counter. */
const NOT_A_COUNTER =
  /^(method|gputime|(gpu\w+)?timestamp|streamid|(grid|ndrange|threadblock|(local)?workgroup)size\w*|(dyn|sta)[sp]memper\w+|reg\w*per\w+|mem(transfer)?\w*)$/;

class LogReader {
  private table?: TableText;
  private header?: Header;
  private api: GpuApi = 'cuda';
  private ordinal = 0;
  private context = 0;
  private rows = 0;
  private hasTimestamps = false;

  constructor(
    private readonly trace: Trace,
    private readonly head: string,
  ) {}

  read(line: Line): void {
    const text = unpadded(line.text);
    if (/^"?#/.test(text)) this.readComment(text.replaceAll('"', ''));
    else if (text.startsWith('NV_Warning')) this.trace.notice('import-warning', `The log says: ${text}`);
    else if (line.text.length < 5000 && COLUMN_LINE.test(line.text)) this.readColumns(line.text);
    else if (/\b(method|timestamp|gputime)=\[/.test(text)) this.readRow(this.pairsIn(text), line);
    else if (this.table && this.header && text)
      this.readCells(this.header, splitCells(line.text, this.table.delimiter) ?? [], line);
  }

  finish(): void {
    if (!this.header && this.rows === 0) throw new HotwarpError('The log ends before its line of column names');
    this.trace.device(this.ordinal);
    if (this.rows > 0 && !this.hasTimestamps)
      this.trace.notice(
        'no-timeline',
        'The log has no GPU timestamps, so there is no timeline. For one, add gpustarttimestamp to the config file.',
      );
  }

  private readComment(text: string): void {
    const [, api, key, number, name] = /^#\s*(CUDA|OPENCL)_(DEVICE|CONTEXT|PROFILE\w*)\s+(\d+)\s*(.*)/.exec(text) ?? [];
    if (!api) return;
    this.api = api === 'CUDA' ? 'cuda' : 'opencl';
    if (key === 'CONTEXT') this.context = Number(number);
    if (key !== 'DEVICE') return;
    this.ordinal = Number(number);
    this.trace.describeDevice(this.ordinal, { name: name || undefined, api: this.api });
  }

  private readColumns(text: string): void {
    const delimiter = delimiterOf(text);
    this.header = new Header((splitCells(text, delimiter) ?? []).map((name) => name.toLowerCase()));
    this.table ??= new TableText(delimiter, this.head.includes('method=[') ? '' : this.head);
  }

  private pairsIn(text: string): Values {
    this.table ??= new TableText(',', '');
    // A last pair without its bracket means that the line was cut.
    return new Map(
      text.endsWith(']') ? [...text.matchAll(PAIR)].map(([, key, value]) => [key.toLowerCase(), value.trim()]) : [],
    );
  }

  private readCells({ names }: Header, cells: string[], line: Line): void {
    // Rows are ragged, so a cut shows only where it falls before the last of the usual values.
    const isCut =
      line.isUnfinished &&
      cells.length <= Math.max(names.indexOf('gputime') + 1, names.indexOf('cputime')) &&
      cells.length < names.length;
    const isTooLong = cells.slice(names.length).some(Boolean);
    this.readRow(new Map(isCut || isTooLong ? [] : cells.map((cell, index) => [names[index], cell])), line);
  }

  private intervalOf(values: Values, durationNs: number, line: Line): Interval {
    const [start, end] = ['gpustarttimestamp', 'gpuendtimestamp'].map((key) => {
      const text = values.get(key)?.replace(/^0x/, '');
      if (!text) return undefined;
      if (/^[0-9a-f]+$/i.test(text)) return BigInt(`0x${text}`);
      throw new HotwarpError(
        `On line ${line.number}, ${key} is "${text}", which is not hexadecimal. A spreadsheet may have taken it for a number: use the original log`,
      );
    });
    if (start === 0n && durationNs === 0) return {};
    const startNs = start || (end ? end - BigInt(durationNs) : undefined);
    this.hasTimestamps ||= Boolean(startNs);
    return { start_ns: startNs ? this.trace.time(startNs) : undefined, duration_ns: durationNs };
  }

  private readRow(values: Values, line: Line): void {
    const { trace, table } = this;
    const method = values.get('method');
    const gpuUs = table?.number(values.get('gputime'), line);
    if (!table || !method || gpuUs === undefined || !(gpuUs >= 0)) {
      trace.skip('row', `line ${line.number}`);
      return;
    }
    const count = (...keys: string[]): number | undefined =>
      table.count(keys.map((key) => values.get(key)).find(Boolean), line);
    // A size is in one column or in one for each axis, by the profiler's version.
    const sizeTexts = (key: string): unknown[] => [
      values.get(key),
      values.get(`${key}3d`),
      ...['x', 'y', 'z'].map((axis) => count(key + axis)),
    ];
    const sizes = (...keys: string[]): ReturnType<typeof dimensionsIn> =>
      dimensionsIn(keys.flatMap(sizeTexts).join(' '));
    this.rows += 1;
    const work = {
      process: trace.process(),
      device: trace.device(this.ordinal),
      context: this.context,
      stream: count('streamid'),
      correlation: this.rows,
      ...this.intervalOf(values, Math.round(gpuUs * 1000), line),
    };
    if (/^mem(cpy|copy)([HDAP]to[HDAP])?(async)?$/i.test(method)) {
      const kind = directionIn(method);
      const hostMemory = ['pageable', 'pinned'][count('memtransferhostmemtype') ?? -1];
      trace.add('copies', {
        ...work,
        kind,
        bytes: count('memtransfersize'),
        [kind === 'HtoD' ? 'source_memory' : 'target_memory']: hostMemory,
      });
    } else if (/^memset\d*(_(aligned1D|pre|post|2D|3D))?$/.test(method)) {
      trace.add('fills', work);
    } else {
      trace.kernel(method, {
        ...work,
        ...shapeOf(sizes('gridsize', 'ndrangesize'), sizes('threadblocksize', 'workgroupsize', 'localworkgroupsize')),
        registers: count('regperthread', 'registerperthread', 'regperworkitem'),
        static_shared_bytes: count('stasmemperblock', 'stapmemperworkgroup'),
        dynamic_shared_bytes: count('dynsmemperblock'),
      });
      for (const [metric, text] of values) {
        const value = metric && !NOT_A_COUNTER.test(metric) ? table.number(text, line) : undefined;
        if (Number.isFinite(value))
          trace.add('counters', { process: work.process, correlation: work.correlation, metric, value });
      }
    }
  }
}

export const legacyLog: Importer = {
  title: 'a COMPUTE_PROFILE log',
  detect: (head) =>
    /^"?#\s*(CUDA|OPENCL)_PROFILE_LOG_VERSION|^method=\[.*gputime=\[/m.test(head) ||
    (/gputime/i.test(head) && head.split('\n', 2000).some((line) => line.length < 5000 && COLUMN_LINE.test(line))),
  async read({ file, head }, trace) {
    const reader = new LogReader(trace, head.slice(0, 500_000));
    await forEachLine(file, trace, (line) => reader.read(line));
    reader.finish();
    return 'legacy-log';
  },
};
