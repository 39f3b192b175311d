/** Findings in the form of GCC's warnings, which the console of any IDE turns into links. */

import { placedFindings } from '../../analysis/advice/finding-places.ts';
import type { Report } from '../../analysis/report/types.ts';
import { printable } from '../../base/escaping.ts';

export function compilerLines(report: Report): string {
  return placedFindings(report)
    .map(
      ({ rule, message, place }) =>
        `${place ? `${place.file}:${place.line}` : 'hotwarp'}: warning: ${message} [${rule}]`,
    )
    .map((line) => `${printable(line)}\n`)
    .join('');
}
