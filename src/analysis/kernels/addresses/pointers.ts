/** Tells the pointers among a launch's arguments from its sizes. The driver gives no types. */
import type { LaunchArguments } from '../launch-queries.ts';
import type { LaunchValues } from './registers.ts';

/** An address has at most 49 bits. */
const UPPER_WORD_LIMIT = 2 ** 17;
/** A process's pointers lie this near each other, so two numbers in a struct that are far below them are no pointer. */
const NEARNESS = 2;

/** The byte offsets of the pointers' lower words. */
export function pointersIn(words: LaunchArguments): Set<number> {
  const byOffset = new Map(words.map((word) => [word.offset, word]));
  const uppers = words.filter(
    ({ offset, value, parameter }) =>
      offset % 8 === 4 && value > 0 && value < UPPER_WORD_LIMIT && byOffset.get(offset - 4)?.parameter === parameter,
  );
  const highest = Math.max(0, ...uppers.map(({ value }) => value));
  return new Set(uppers.flatMap(({ offset, value }) => (value * NEARNESS >= highest ? offset - 4 : [])));
}

export function argumentValuesOf(words: LaunchArguments = []): Pick<LaunchValues, 'arguments' | 'pointers'> {
  return { arguments: new Map(words.map(({ offset, value }) => [offset, value | 0])), pointers: pointersIn(words) };
}
