/** The source page of Nsight Compute's --csv: SASS, source lines, or the one under the other. */

import { getOrCreate, maxBy, Tally } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { originOf } from '../../profile/source-origin.ts';
import { forEachLine, type Importer } from '../importer.ts';
import type { Line } from '../input-file.ts';
import { instructionAt, ListedCode, type ListedInstruction, type ListedLaunch } from '../listed-code.ts';
import { Header, type TableText } from '../text-table.ts';
import type { Trace } from '../trace.ts';
import { ncuTableText } from './csv-format.ts';

const HEADER = /^[^\w\r\n]*(Address|Line No|#)\W+(Address\W+)?Source\W.*(Samples|Instructions Executed)/m;
const STALL_COLUMN = /^stall_(\w+?)( \(Not Issued\)|_not_issued)?$/;
const STALLS: Record<string, string> = {
  dispatch: 'dispatch_stall',
  imc: 'imc_miss',
  lg: 'lg_throttle',
  long_sb: 'long_scoreboard',
  math: 'math_pipe_throttle',
  mio: 'mio_throttle',
  no_inst: 'no_instructions',
  short_sb: 'short_scoreboard',
  sleep: 'sleeping',
  tex: 'tex_throttle',
};
const COUNT_COLUMNS = {
  executed: 'Instructions Executed',
  threads: 'Thread Instructions Executed',
  threads_on: 'Predicated-On Thread Instructions Executed',
  divergent: 'Divergent Branches',
  global_sectors: 'L2 Theoretical Sectors Global',
  ideal_global_sectors: 'L2 Theoretical Sectors Global Ideal',
  local_sectors: 'L2 Theoretical Sectors Local',
  shared_wavefronts: 'L1 Wavefronts Shared',
  ideal_shared_wavefronts: 'L1 Wavefronts Shared Ideal',
} as const;
const MOST_SOURCE_LINES = 1_000_000;

/** What the page lists of one launch. */
interface KernelListing extends ListedLaunch {
  files: Set<string>;
  /** An inlined instruction is listed under every line that leads to it. */
  places: Map<number, Place[]>;
  /** Source lines, which stand in for instructions where the page lists none. */
  lines: ListedInstruction[];
}

class SourceReader {
  private readonly code: ListedCode;
  private readonly sources = new Map<string, string[]>();
  private readonly listings: KernelListing[] = [];
  private header?: Header;
  private listing?: KernelListing;
  private file = '';
  private place?: Place;

  constructor(
    private readonly trace: Trace,
    private readonly table: TableText,
  ) {
    this.code = new ListedCode(trace);
  }

  read(line: Line): void {
    const isHeader = HEADER.test(line.text.slice(0, 2000));
    const isHeading = /^\W*(Kernel Name|Function Name|File Path|File Name)\W/.test(line.text);
    const cells = this.header || isHeader || isHeading ? this.table.cells(line) : undefined;
    if (!cells) return;
    if (isHeader) this.header = new Header(cells);
    else if (isHeading && cells.length < 2) this.trace.skip('row', `line ${line.number}`);
    else if (isHeading && cells[0].startsWith('File')) this.file = cells[1];
    else if (isHeading) this.open(cells[1], cells[0] === 'Kernel Name');
    else if (this.header && cells.length < this.header.names.findLastIndex(Boolean))
      this.trace.skip('row', `line ${line.number}`);
    else if (this.header) this.readRow(this.header, cells, line);
  }

  finish(): void {
    for (const [path, lines] of this.sources)
      this.trace.sink.addSource({ path }, Array.from(lines, (text) => text ?? '').join('\n'));
    for (const listing of this.listings) {
      const uses = new Tally<Place>();
      for (const places of listing.places.values()) for (const place of places) uses.add(place, 1);
      // The innermost line has the fewest instructions.
      for (const [address, places] of listing.places)
        instructionAt(listing, address).place = maxBy(
          places,
          (place) => -originOf(place.file) * 2 ** 32 - (uses.get(place) ?? 0),
        );
      const { symbol, process, device, correlation } = listing;
      this.trace.kernel(symbol, { process, device, correlation });
      this.code.add(
        listing.instructions.size > 0 ? listing : { ...listing, instructions: new Map(listing.lines.entries()) },
      );
    }
  }

  /** With source, a kernel has one part for each of its files. */
  private open(symbol: string, isNewLaunch: boolean): KernelListing {
    const { trace } = this;
    const earlier = isNewLaunch ? undefined : this.listings.findLast((listing) => listing.symbol === symbol);
    this.listing = earlier?.files.has(this.file) ? undefined : earlier;
    if (!this.listing) {
      this.listing = {
        symbol,
        process: trace.process(),
        device: trace.device(),
        correlation: this.listings.length + 1,
        instructions: new Map(),
        files: new Set(),
        places: new Map(),
        lines: [],
      };
      this.listings.push(this.listing);
    }
    this.listing.files.add(this.file);
    this.place = undefined;
    return this.listing;
  }

  private readRow(header: Header, cells: string[], line: Line): void {
    const listing = this.listing ?? this.open('(unnamed)', true);
    const cell = header.cellsOf(cells);
    const address = /^(0x)?[0-9a-f]+$/i.test(cell('Address') ?? '')
      ? Number.parseInt(cell('Address') ?? '', 16)
      : undefined;
    const lineNumber = address === undefined ? this.table.count(cell('Line No', '#'), line) : undefined;
    if (lineNumber && lineNumber <= MOST_SOURCE_LINES) {
      this.place = { file: this.file || 'source', line: lineNumber };
      getOrCreate(this.sources, this.place.file, () => [])[lineNumber - 1] = cell('Source') ?? '';
      listing.lines.push({ text: '', place: this.place, ...this.figuresIn(header, cells, line) });
    } else if (address !== undefined) {
      Object.assign(instructionAt(listing, address), {
        text: cells[header.names.lastIndexOf('Source')],
        ...this.figuresIn(header, cells, line),
      });
      const places = getOrCreate(listing.places, address, () => []);
      if (this.place && !places.includes(this.place)) places.push(this.place);
    }
  }

  private figuresIn(header: Header, cells: string[], line: Line): Pick<ListedInstruction, 'counts' | 'samples'> {
    const count = (name: string): number | undefined =>
      this.table.count(cells[header.indexOf(name)], line) || undefined;
    const samples: ListedInstruction['samples'] = new Map();
    for (const [index, name] of header.names.entries()) {
      const [, stall, notIssued] = cells[index] === '0' ? [] : (STALL_COLUMN.exec(name) ?? []);
      if (stall)
        getOrCreate(samples, STALLS[stall] ?? stall, () => [0, 0])[notIssued ? 1 : 0] =
          this.table.count(cells[index], line) || 0;
    }
    const total = count('# Samples');
    if (samples.size === 0 && total) samples.set('unknown', [total, total]);
    return {
      counts: Object.fromEntries(Object.entries(COUNT_COLUMNS).map(([key, column]) => [key, count(column)])),
      samples,
    };
  }
}

export const ncuSource: Importer = {
  detect: (head) => HEADER.test(head),
  async read({ file, head }, trace) {
    const reader = new SourceReader(trace, ncuTableText(head, HEADER));
    await forEachLine(file, trace, (line) => reader.read(line));
    reader.finish();
    return 'ncu-csv';
  },
};
