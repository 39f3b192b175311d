/** A kernel's costliest lines, each a link into the source. */

import type { JSX } from 'preact';
import type { KernelReport } from '../../../analysis/kernels/types.ts';
import { lineExplanation, placeText } from '../../../analysis/kernels/wording.ts';
import { formatShare } from '../../../base/format.ts';
import { hrefTo } from '../state/route.ts';
import { CodeLine, languageOf } from './highlight.tsx';
import { sourceRoute } from './kernel-link.tsx';
import { NoLines } from './missing.tsx';

const NOTABLE_SHARE = 0.03;

interface Props {
  kernel: KernelReport;
  most?: number;
  /** False in the source view of a kernel that has no code to open. */
  isLinked?: boolean;
}

export function HotLines({ kernel, most = 3, isLinked = true }: Props): JSX.Element {
  const lines = kernel.lines?.filter(({ share }, index) => index === 0 || share >= NOTABLE_SHARE).slice(0, most) ?? [];
  if (lines.length === 0)
    return (
      <div>
        <NoLines kernel={kernel} />
        {isLinked && kernel.instructions?.length ? (
          <a href={hrefTo(sourceRoute(kernel.shortName))}>Its costliest instructions</a>
        ) : null}
      </div>
    );
  return (
    <div>
      {lines.map((line) => (
        <a
          class="hot-line"
          key={`${line.file}:${line.line}`}
          href={isLinked ? hrefTo(sourceRoute(kernel.shortName, line)) : undefined}
        >
          <strong class="number hot-text">{formatShare(line.share)}</strong>
          <span class="clip">
            <span class={isLinked ? 'link' : undefined}>{placeText(line)}</span>{' '}
            {line.text && <CodeLine text={line.text} language={languageOf(line.file)} />}
          </span>
          <span class="dim why">{lineExplanation(line).join(', ')}</span>
        </a>
      ))}
    </div>
  );
}
