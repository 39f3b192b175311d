/** Wherever a kernel is named, the name leads to its source. */

import type { JSX } from 'preact';
import type { Place } from '../../../base/format.ts';
import { colourOf } from '../state/colours.ts';
import { hrefTo, NO_CODE_SELECTION, type Route } from '../state/route.ts';

/** Without a place, the source opens at its hottest line. */
export function sourceRoute(kernel: string, place?: Partial<Place>): Route {
  const position = place?.file && place.line ? { file: place.file, line: String(place.line) } : {};
  return { view: 'source', kernel, ...NO_CODE_SELECTION, ...position };
}

/** Long names often differ only at their ends, so it is the middle that is cut. */
const TAIL_LENGTH = 10;

export function KernelLink({ name, place }: { name: string; place?: Place }): JSX.Element {
  const tailStart = name.length > 2 * TAIL_LENGTH ? name.length - TAIL_LENGTH : name.length;
  return (
    <a
      class="kernel-link"
      href={hrefTo(sourceRoute(name, place))}
      aria-label={name}
      title={`Open the source of ${name}`}
    >
      <span class="swatch" style={{ background: colourOf(name) }} />
      <span class="clip">{name.slice(0, tailStart)}</span>
      <span class="tail">{name.slice(tailStart)}</span>
    </a>
  );
}
