import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { EventKey, SearchResult, Slice } from '../../../../analysis/timeline/types.ts';
import { messageOf } from '../../../../base/errors.ts';
import { counted, formatCount } from '../../../../base/format.ts';
import { useCommands } from '../../state/commands.ts';
import { queries } from '../../state/profile.ts';
import { amend, route } from '../../state/route.ts';

const TYPING_PAUSE_MS = 200;

function resultText({ total, position }: SearchResult): string {
  return position ? `${formatCount(position)} of ${formatCount(total)}` : counted(total, 'match', 'matches');
}

interface Props {
  from?: EventKey;
  onKernels: (shortNames?: string[]) => void;
  onMatch: (match: Slice) => void;
}

export function SearchBox({ from, onKernels, onMatch }: Props): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  const timer = useRef(0);
  /** The searches under way, which resolve to the last match. Each step starts where the one before it ended. */
  const pending = useRef<Promise<EventKey | undefined> | undefined>(undefined);
  const [status, setStatus] = useState('');
  const text = route.value.find ?? '';
  const step = async (start: EventKey | undefined, direction?: 1 | -1): Promise<EventKey | undefined> => {
    try {
      const result = await queries.value.search({ text, from: start, backwards: direction === -1 });
      if (text !== route.peek().find) return undefined;
      setStatus(resultText(direction ? result : { total: result.total }));
      onKernels(result.kernels);
      if (!direction || !result.match) return start;
      onMatch(result.match);
      return { lane: result.match.lane, startNs: result.match.startNs };
    } catch (error) {
      setStatus(messageOf(error));
      return start;
    }
  };
  /** Steps to the next or previous match. Without a direction it only counts the matches. */
  const search = async (direction?: 1 | -1): Promise<void> => {
    clearTimeout(timer.current);
    if (!text) return setStatus('');
    const thisSearch = (pending.current ?? Promise.resolve(from)).then((start) => step(start, direction));
    pending.current = thisSearch;
    await thisSearch;
    if (pending.current === thisSearch) pending.current = undefined;
  };
  useLayoutEffect(() => {
    timer.current = window.setTimeout(search, TYPING_PAUSE_MS);
    return () => clearTimeout(timer.current);
  }, [text]);
  useCommands([
    { title: 'Search the timeline', key: '/', run: () => field.current?.select() },
    { title: 'Next match', key: 'N', run: () => search(1) },
    { title: 'Previous match', key: 'Shift+N', run: () => search(-1) },
  ]);
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === 'Enter') search(event.shiftKey ? -1 : 1);
    if (event.key === 'Escape') field.current?.blur();
  };
  return (
    <>
      <input
        ref={field}
        type="search"
        aria-label="Search the timeline"
        placeholder="Search, then Enter"
        value={text}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget }) => amend({ find: currentTarget.value || undefined })}
      />
      <span class="dim clip" role="status">
        {text && status}
      </span>
    </>
  );
}
