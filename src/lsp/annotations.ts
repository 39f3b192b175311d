/** The hints, diagnostics and hovers of one open file. */

import { type Diagnostic, DiagnosticSeverity, type InlayHint, type Range } from 'vscode-languageserver';
import { causeInWords } from '../analysis/attribution/causes.ts';
import { functionText } from '../analysis/attribution/stacks.ts';
import type { LineNumber } from '../analysis/compare/line-map.ts';
import { accessSentence } from '../analysis/kernels/access-wording.ts';
import type { KernelReport } from '../analysis/kernels/types.ts';
import { mainVariantOf } from '../analysis/kernels/variant-rows.ts';
import { codeShareText } from '../analysis/kernels/wording.ts';
import { maxBy } from '../base/collections.ts';
import { printable } from '../base/escaping.ts';
import { baseName, counted, formatDuration, formatShare } from '../base/format.ts';
import type { OpenFile } from './open-file.ts';
import type { KernelLine } from './profiled-files.ts';

const HINTED_SHARE = 0.01;
const EXPLAINED_SHARE = 0.1;
const SHOWN_KERNELS = 3;

/** Escapes users' text, where the client reads Markdown. */
export interface Markup {
  text(words: string): string;
  bold(words: string): string;
}

function rangeOf({ lines }: OpenFile, line: LineNumber): Range {
  const text = lines[line - 1];
  return {
    start: { line: line - 1, character: Math.max(0, text.search(/\S/)) },
    end: { line: line - 1, character: text.length },
  };
}

/** VS Code cuts a line's hints off at about 40 characters, so they get the brief form. */
function kernelText({ totalNs, share, launches, bound, timing }: KernelReport, isBrief: boolean): string {
  const parts: string[] = [];
  if (totalNs !== undefined) parts.push(`${timing ? '~' : ''}${formatDuration(totalNs)}`);
  if (share !== undefined) parts.push(`${formatShare(share)} of ${isBrief ? 'all' : 'kernel time'}`);
  if (!isBrief) parts.push(counted(launches, 'launch', 'launches'));
  if (bound) parts.push(bound === 'balanced' ? bound : `${bound}-bound`);
  return parts.join(' · ');
}

function lineHint(costs: KernelLine[]): string | undefined {
  const notable = costs.filter(({ cost }) => cost.share >= HINTED_SHARE);
  const main = maxBy(notable, ({ kernel, cost }) => cost.share * (kernel.totalNs ?? 1));
  if (!main) return undefined;
  const { kernel, cost } = main;
  // In a kernel's own body it is plain whose share it is.
  const whose = cost.function || notable.length > 1 ? ` of ${kernel.shortName}` : '';
  const others = notable.length > 1 ? ` (+${notable.length - 1})` : '';
  const why = cost.cause && cost.share >= EXPLAINED_SHARE ? ` · ${causeInWords(cost.cause, cost.confidence)}` : '';
  return `${codeShareText(kernel, cost.share)}${whose}${others}${why}`;
}

function headingHint([first, ...others]: KernelReport[]): string {
  const text = kernelText(first, true);
  return others.length > 0 ? `${first.shortName} (+${others.length}): ${text}` : text;
}

export function inlayHints(file: OpenFile, range: Range): InlayHint[] {
  const { headings, costs } = file.profiled;
  const labels = [
    ...[...headings].map(([line, kernels]) => ({ line, label: headingHint(kernels) })),
    ...[...costs].map(([line, lineCosts]) => ({ line, label: lineHint(lineCosts) })),
  ];
  return labels
    .flatMap(({ line, label }): InlayHint[] => {
      const currentLine = file.lineNow(line);
      return currentLine && label
        ? [{ position: rangeOf(file, currentLine).end, label: printable(label), paddingLeft: true }]
        : [];
    })
    .filter(({ position }) => position.line >= range.start.line && position.line <= range.end.line)
    .sort((a, b) => a.position.line - b.position.line);
}

function stalenessText({ firstEdit, profiled }: OpenFile, profileName: string): string | undefined {
  if (profiled.source.state === 'newer')
    return `This file changed after the program of ${profileName} was built, so figures may be on the wrong lines. Build and profile again.`;
  return firstEdit === undefined
    ? undefined
    : `This file has changed since ${profileName} was recorded. Figures follow lines that moved, and edited lines have none. Profile again.`;
}

export function diagnostics(file: OpenFile, profileName: string): Diagnostic[] {
  const diagnosticAt = (
    line: LineNumber | undefined,
    severity: DiagnosticSeverity,
    code: string,
    message: string | undefined,
  ): Diagnostic[] =>
    line && message
      ? [{ range: rangeOf(file, line), severity, source: 'hotwarp', code, message: printable(message) }]
      : [];
  return [
    ...file.profiled.findings.flatMap(({ rule, message, place }) =>
      diagnosticAt(file.lineNow(place.line), DiagnosticSeverity.Warning, rule, message),
    ),
    ...diagnosticAt(
      file.firstEdit ?? 1,
      DiagnosticSeverity.Information,
      'source-changed',
      stalenessText(file, profileName),
    ),
  ];
}

function costParagraphs(file: OpenFile, { kernel, cost }: KernelLine, { text, bold }: Markup): string[] {
  const { share, feltShare, feltAt, stalls, cause, confidence, within } = cost;
  const { totalNs } = mainVariantOf(kernel);
  const time = totalNs === undefined ? '' : ` (${formatDuration(share * totalNs)})`;
  const feltLine = feltAt?.file === cost.file ? file.lineNow(feltAt.line) : undefined;
  const notes: string[] = [];
  if (within) notes.push(`Most of it is inside ${functionText(within)}.`);
  if (feltLine) notes.push(`It is felt at line ${feltLine}.`);
  else if (feltAt) notes.push(`It is felt at ${baseName(feltAt.file)}:${feltAt.line}.`);
  if (feltShare - share >= EXPLAINED_SHARE)
    notes.push(`Warps spend ${formatShare(feltShare)} of the kernel here, waiting for other lines.`);
  notes.push(
    kernel.sharesFromCounts ? 'Estimated from instruction counts.' : `From ${counted(cost.samples, 'sample')}.`,
  );
  return [
    bold(`Causes ${formatShare(share)} of ${kernel.shortName}`) +
      text(`${time}${cause ? `: ${causeInWords(cause, confidence)}` : ''}`),
    stalls
      .filter((stall) => stall.share >= Math.min(HINTED_SHARE, share / 10))
      .map(({ share: part, meaning, stall }) => `- ${text(`${formatShare(part)} ${meaning} (${stall})`)}`)
      .join('\n'),
    (cost.accesses ?? []).map((pattern) => `- ${text(accessSentence(pattern))}`).join('\n'),
    text(notes.join(' ')),
  ];
}

export function hoverText(file: OpenFile, line: LineNumber, profileName: string, markup: Markup): string | undefined {
  const itemsOnLine = <Item>(byLine: Map<LineNumber, Item[]>): Item[] =>
    [...byLine].find(([profiled]) => file.lineNow(profiled) === line)?.[1].slice(0, SHOWN_KERNELS) ?? [];
  const paragraphs = [
    ...itemsOnLine(file.profiled.headings).map(
      (kernel) => markup.bold(kernel.shortName) + markup.text(` · ${kernelText(kernel, false)}`),
    ),
    ...itemsOnLine(file.profiled.costs).flatMap((cost) => costParagraphs(file, cost, markup)),
  ].filter(Boolean);
  if (paragraphs.length === 0) return undefined;
  return [...paragraphs, markup.text(stalenessText(file, profileName) ?? `Profile: ${profileName}`)].join('\n\n');
}
