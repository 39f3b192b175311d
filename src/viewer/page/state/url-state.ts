/** State that the URL holds, so that Back, a reload and a shared link keep it. Declare its key in `fragment.ts`. */

import { useMemo } from 'preact/hooks';
import type { RouteKey } from './fragment.ts';
import { amend, type Route, route } from './route.ts';

/** Turns a value into a key's text and back. The default value has no text, which keeps its key out of the URL. */
export interface Codec<Value> {
  read: (text: string | undefined) => Value;
  write: (value: Value) => string | undefined;
}

export const AS_TEXT: Codec<string> = {
  read: (text) => text ?? '',
  write: (value) => value || undefined,
};

export const AS_NUMBER: Codec<number | undefined> = {
  read: (text) => (text === undefined ? undefined : Number(text)),
  write: (value) => value?.toString(),
};

export const AS_SET: Codec<ReadonlySet<string>> = {
  read: (text) => new Set(text?.split(',')),
  write: (words) => [...words].join(',') || undefined,
};

/** Works like `useState`. Back skips a change, unless `change` is `navigate`. */
export function useUrlState<Value>(
  key: RouteKey,
  codec: Codec<Value>,
  change: (route: Route) => void = amend,
): [Value, (value: Value) => void] {
  const text = route.value[key];
  const value = useMemo(() => codec.read(text), [codec, text]);
  return [value, (next) => change({ [key]: codec.write(next) })];
}

/** Holds a set of words, such as the names of the groups that are folded. The function adds or removes one. */
export function useUrlToggles(key: RouteKey): [ReadonlySet<string>, (word: string) => void] {
  const [words, setWords] = useUrlState(key, AS_SET);
  const toggle = (word: string): void => {
    const next = new Set(AS_SET.read(route.peek()[key]));
    if (!next.delete(word)) next.add(word);
    setWords(next);
  };
  return [words, toggle];
}
