import { distance as editDistance } from 'fastest-levenshtein';
import { alternatives } from './format.ts';

const LONGEST_COMPARED = 200;

/** " Did you mean …?", or nothing where no name is near. */
export function suggestionFor(typed: string, names: Iterable<string>): string {
  const wanted = typed.slice(0, LONGEST_COMPARED).toLowerCase();
  const limit = Math.max(2, wanted.length / 4);
  const near = [...names]
    .map((name) => ({
      name,
      distance: Math.min(editDistance(wanted, name.toLowerCase()), name.includes(wanted) ? limit : Infinity),
    }))
    .filter(({ distance }) => distance <= limit)
    .sort((a, b) => a.distance - b.distance || a.name.length - b.name.length);
  const best = near
    .filter(({ distance }) => distance === near[0].distance)
    .slice(0, 3)
    .map(({ name }) => name);
  return best.length > 0 ? ` Did you mean ${alternatives(best)}?` : '';
}
