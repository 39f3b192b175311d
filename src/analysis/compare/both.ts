/** Reads the same value from both sides of a comparison. */

import type { Both } from './types.ts';

export function mapBoth<From, To>({ before, after }: Both<From>, convert: (side: From) => To): Both<To> {
  return { before: convert(before), after: convert(after) };
}

/** Reads a value from each side. The result is absent unless both sides have one. */
export function ofBoth<From, To>(
  sides: Partial<Both<From>>,
  read: (side: From) => To | undefined,
): Both<To> | undefined {
  const before = sides.before === undefined ? undefined : read(sides.before);
  const after = sides.after === undefined ? undefined : read(sides.after);
  return before === undefined || after === undefined ? undefined : { before, after };
}

/** Like `ofBoth`, but the result is also absent where the two values are equal. */
export function changed<From, To extends string | number | boolean>(
  sides: Partial<Both<From>>,
  read: (side: From) => To | undefined,
): Both<To> | undefined {
  const values = ofBoth(sides, read);
  return values?.before === values?.after ? undefined : values;
}
