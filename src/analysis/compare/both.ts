import type { Both } from './types.ts';

export function mapBoth<From, To>({ before, after }: Both<From>, convert: (side: From) => To): Both<To> {
  return { before: convert(before), after: convert(after) };
}

/** Absent unless both sides have it. */
export function ofBoth<From, To>(
  sides: Partial<Both<From>>,
  read: (side: From) => To | undefined,
): Both<To> | undefined {
  const [before, after] = [sides.before, sides.after].map((side) => (side === undefined ? undefined : read(side)));
  return before === undefined || after === undefined ? undefined : { before, after };
}

/** Absent unless both sides have it, and it differs. */
export function changed<From, To extends string | number | boolean>(
  sides: Partial<Both<From>>,
  read: (side: From) => To | undefined,
): Both<To> | undefined {
  const values = ofBoth(sides, read);
  return values?.before === values?.after ? undefined : values;
}
