/** What is selected in one pane, as it shows in all three. */
import type { InstructionCost, LineCost, Listing } from '../../../../analysis/attribution/types.ts';
import { maxBy } from '../../../../base/collections.ts';
import type { Place } from '../../../../base/format.ts';
import type { KernelCode } from '../../../protocol/queries.ts';
import { NO_CODE_SELECTION, type Route } from '../../state/route.ts';

/** A row of the SASS pane: an instruction, or the heading above the first of a routine. */
export interface SassRow {
  listing: Listing;
  instruction?: InstructionCost;
  heading?: string;
}

/** An index into the result of `sassRows`. */
export type SassRowIndex = number;

export interface CodeSelection {
  /** The pane in which the selection was made. */
  origin: 'source' | 'ptx' | 'sass';
  place?: Place;
  /** The selected SASS rows, and the costliest of them. */
  rows: Set<SassRowIndex>;
  mainRow?: SassRowIndex;
}

export const isAt = (a: Place | undefined, b: Place | undefined): boolean =>
  a !== undefined && a.file === b?.file && a.line === b.line;

export function sassRows(listings: Listing[]): SassRow[] {
  return listings.flatMap((listing) =>
    listing.instructions.flatMap((instruction): SassRow[] => [
      ...(instruction.routine ? [{ listing, heading: instruction.routine }] : []),
      { listing, instruction },
    ]),
  );
}

export function selectionIn(
  { file, line, ptx, sass }: Route,
  rows: SassRow[],
  lines: LineCost[],
  code: KernelCode,
): CodeSelection {
  const selecting = (
    origin: CodeSelection['origin'],
    isSelected: (instruction: InstructionCost, row: SassRowIndex) => boolean,
    place?: Place,
  ): CodeSelection => {
    const chosen = rows.flatMap(({ instruction }, row) => (instruction && isSelected(instruction, row) ? [row] : []));
    const mainRow = maxBy(chosen, (row) => rows[row].instruction?.share ?? 0);
    return { origin, place: place ?? rows[mainRow ?? -1]?.instruction?.place, rows: new Set(chosen), mainRow };
  };
  if (sass) return selecting('sass', (_, row) => row === Number(sass));
  if (ptx) return selecting('ptx', (instruction) => instruction.ptx?.line === Number(ptx));
  // The flame graph also names lines in the toolkit's headers, whose time is charged to the user's own.
  const isShown = [...code.sources.map(({ path }) => path), ...lines.map((cost) => cost.file)].includes(file ?? '');
  const place = file && isShown && Number(line) > 0 ? { file, line: Number(line) } : (lines[0] ?? code.definedAt);
  if (place) return selecting('source', (instruction) => isAt(instruction.place, place), place);
  const hottest = maxBy(rows, ({ instruction }) => instruction?.share ?? -1);
  return selecting('sass', (instruction) => instruction === hottest?.instruction);
}

export const lineRoute = ({ file, line }: Place): Route => ({ ...NO_CODE_SELECTION, file, line: String(line) });
export const ptxRoute = (line: number): Route => ({ ...NO_CODE_SELECTION, ptx: String(line) });
export const sassRoute = (row: SassRowIndex): Route => ({ ...NO_CODE_SELECTION, sass: String(row) });
