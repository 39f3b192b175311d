import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { causeInWords } from '../../../../analysis/attribution/causes.ts';
import type { LineCost } from '../../../../analysis/attribution/types.ts';
import { lineExplanation } from '../../../../analysis/kernels/wording.ts';
import { sumOf } from '../../../../base/collections.ts';
import { baseName, formatShare, type Place } from '../../../../base/format.ts';
import type { SourceText } from '../../../../profile/source-files.ts';
import { Code, highlighted, languageOf } from '../../parts/highlight.tsx';
import { Missing, profileWords } from '../../parts/missing.tsx';
import { amend } from '../../state/route.ts';
import { CodePane, type CodeRow } from './code-pane.tsx';
import { type CodeSelection, isAt, lineRoute } from './code-selection.ts';

const NOTED_SHARE = 0.05;

function FileChoice({
  sources,
  shown,
  lines,
}: {
  sources: SourceText[];
  shown: SourceText;
  lines: LineCost[];
}): JSX.Element {
  if (sources.length === 1)
    return (
      <h2 class="clip" title={shown.path}>
        {baseName(shown.path)}
      </h2>
    );
  const open = (file: string): void => amend(lineRoute(lines.find((line) => line.file === file) ?? { file, line: 1 }));
  return (
    <select
      aria-label="File"
      title={shown.path}
      value={shown.path}
      onChange={({ currentTarget }) => open(currentTarget.value)}
    >
      {sources.map(({ path }) => (
        <option key={path} value={path}>
          {baseName(path)} · {formatShare(sumOf(lines, ({ file, share }) => (file === path ? share : 0)))}
        </option>
      ))}
    </select>
  );
}

/** Stands in for a missing file, with the numbers of the lines that have time. */
function LinesWithoutSource({
  heading,
  path,
  lines,
  place,
}: {
  heading: JSX.Element;
  path: string;
  lines: LineCost[];
  place?: Place;
}): JSX.Element {
  const ordered = lines.toSorted((a, b) => a.line - b.line);
  const current = ordered.findIndex((line) => isAt(line, place));
  const rowAt = (index: number): CodeRow => {
    const line = ordered[index];
    return {
      label: String(line.line),
      content: <span class="dim">{lineExplanation(line).join(', ')}</span>,
      share: line.share,
      counts: line.counts,
    };
  };
  const command = `hotwarp view ${profileWords()} --source-root FOLDER`;
  return (
    <CodePane
      name="Source"
      heading={heading}
      notice={<Missing text={`The profile has no copy of ${path}. Say where it is now:`} command={command} />}
      count={ordered.length}
      rowAt={rowAt}
      heat={new Map(ordered.map(({ share }, index) => [index, share]))}
      hasCounts={lines.some(({ counts }) => counts)}
      isSelected={(index) => index === current}
      current={current < 0 ? undefined : current}
      onSelect={(index) => amend(lineRoute(ordered[index]))}
    />
  );
}

export function SourcePane({
  sources,
  lines,
  selection,
}: {
  sources: SourceText[];
  lines: LineCost[];
  selection: CodeSelection;
}): JSX.Element {
  const { place } = selection;
  const source = sources.find(({ path }) => path === place?.file) ?? sources[0];
  const pieces = useMemo(() => highlighted(source.lines, languageOf(source.path)), [source]);
  const costs = new Map(lines.filter(({ file }) => file === source.path).map((line) => [line.line - 1, line]));
  const heading = (
    <>
      <FileChoice sources={sources} shown={source} lines={lines} />
      {source.state === 'newer' && <span class="pill warning">changed since it was compiled</span>}
    </>
  );
  if (source.state === 'missing')
    return <LinesWithoutSource heading={heading} path={source.path} lines={[...costs.values()]} place={place} />;
  const cause =
    lines.find((line) => isAt(line, place) && line.feltAt) ?? lines.find(({ feltAt }) => isAt(feltAt, place));
  const felt = cause?.file === source.path && cause.feltAt?.file === source.path ? cause.feltAt : undefined;
  const rowAt = (index: number): CodeRow => {
    const cost = costs.get(index);
    let why: string | undefined;
    if (cost && cost.share >= NOTED_SHARE)
      why = cost.cause ? causeInWords(cost.cause, cost.confidence) : cost.stalls[0]?.meaning;
    return {
      label: String(index + 1),
      content: <Code pieces={pieces[index]} />,
      share: cost?.share,
      counts: cost?.counts,
      why,
    };
  };
  const current = place?.file === source.path ? place.line - 1 : undefined;
  return (
    <CodePane
      name="Source"
      heading={heading}
      count={Math.max(pieces.length, ...[...costs.keys()].map((index) => index + 1))}
      rowAt={rowAt}
      heat={new Map([...costs].map(([index, { share }]) => [index, share]))}
      hasCounts={lines.some(({ counts }) => counts)}
      isSelected={(index) => index === current}
      current={current}
      arrow={cause && felt ? [felt.line - 1, cause.line - 1] : undefined}
      onSelect={(index) => amend(lineRoute({ file: source.path, line: index + 1 }))}
    />
  );
}
