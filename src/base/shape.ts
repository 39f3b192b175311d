/**
 * Checks that JSON from a file is what our types say, so that no later code need doubt it. Every command does this as
 * it starts, where loading zod would take 60 ms, which is more than reading the profile.
 */
import { LIMITS } from './limits.ts';

/** A test of a plain value, a list of one shape, or an object. A key that ends in "?" is optional, and "*" is any other. */
export type Shape = ((value: unknown) => boolean) | readonly [Shape] | { readonly [key: string]: Shape };

export const isText = (value: unknown): value is string => typeof value === 'string';
export const isBoolean = (value: unknown): boolean => typeof value === 'boolean';
export const isAmount = (value: unknown): boolean => typeof value === 'number' && Math.abs(value) < 2 ** 60;
export const isWhole = (value: unknown): boolean => Number.isInteger(value) && isAmount(value);
export const isCount = (value: unknown): boolean => isWhole(value) && (value as number) >= 0;
/** Fits a 32-bit column. */
export const isInt = (value: unknown): boolean => typeof value === 'number' && (value | 0) === value;
/** Nanoseconds that a double cannot hold. */
export const isLongText = (value: unknown): boolean => isText(value) && /^-?\d{1,19}$/.test(value);

export function oneOf(...allowed: unknown[]): Shape {
  return (value) => allowed.includes(value);
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function isShallow(value: unknown, levels: number = LIMITS.jsonDepth): boolean {
  return !isObject(value) || (levels > 0 && Object.values(value).every((inner) => isShallow(inner, levels - 1)));
}

function firstInvalidPathUnder(
  object: Record<string, unknown>,
  key: string,
  shape: Record<string, Shape>,
): string | undefined {
  // JSON writes NaN as null, and both mean that it was not measured.
  if (object[key] === null && !Object.hasOwn(shape, key)) delete object[key];
  const shapeKey = [key, `${key}?`, '*'].find((name) => Object.hasOwn(shape, name));
  if (object[key] === undefined && shapeKey !== key) return undefined;
  // A key that a later release added is passed over.
  return firstInvalidPath(object[key], shapeKey === undefined ? isShallow : shape[shapeKey]);
}

/** Where `value` first departs from `shape`, as in ".devices[0].name". It drops optional keys that are null. */
export function firstInvalidPath(value: unknown, shape: Shape): string | undefined {
  if (typeof shape === 'function') return shape(value) ? undefined : '';
  if (!isObject(value) || Array.isArray(value) !== Array.isArray(shape)) return '';
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      const path = firstInvalidPath(item, (shape as [Shape])[0]);
      if (path !== undefined) return `[${index}]${path}`;
    }
    return undefined;
  }
  for (const key of new Set([...Object.keys(shape).filter((name) => /\w$/.test(name)), ...Object.keys(value)])) {
    const path = firstInvalidPathUnder(value, key, shape as Record<string, Shape>);
    if (path !== undefined) return `.${key.slice(0, 100)}${path}`;
  }
  return undefined;
}

export function hasShape(value: unknown, shape: Shape): boolean {
  return firstInvalidPath(value, shape) === undefined;
}

/** Optional keys that share a shape. */
export function optional(shape: Shape, ...keys: string[]): Record<string, Shape> {
  return Object.fromEntries(keys.map((key) => [`${key}?`, shape]));
}
