import { listed } from './format.ts';

const LONGEST_COMPARED = 200;

function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let row = 1; row <= a.length; row++) {
    const own = [row];
    for (let column = 1; column <= b.length; column++)
      own.push(
        Math.min(above[column] + 1, own[column - 1] + 1, above[column - 1] + Number(a[row - 1] !== b[column - 1])),
      );
    above = own;
  }
  return above[b.length];
}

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
  return best.length > 0 ? ` Did you mean ${listed(best).replace(/ and (?=\S+$)/, ' or ')}?` : '';
}
