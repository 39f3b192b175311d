/** All that says what is on the screen lives in the URL's fragment. */

import { signal } from '@preact/signals';
import { FORM_KEYS, fragmentOf, type Route, routeIn } from './fragment.ts';

export { type Route, VIEWS, type View } from './fragment.ts';

const RETRY_MS = 500;

export const NO_CODE_SELECTION: Route = { file: undefined, line: undefined, ptx: undefined, sass: undefined };

/** Lanes, frames and modules are numbered anew for each rank. */
const NO_LANE_STATE: Route = {
  event: undefined,
  gap: undefined,
  scroll: undefined,
  focus: undefined,
  branches: undefined,
};

export const route = signal<Route>(routeIn(location.hash));
let retryTimer = 0;

function followUrl(): void {
  clearTimeout(retryTimer);
  route.value = routeIn(location.hash);
}
// Unlike `hashchange`, this event leaves no time in which a pending `amend` could undo the step.
addEventListener('popstate', followUrl);

/** Browsers ignore or refuse a flood of changes to the history, as from a held key, so the URL catches up later. */
function replaceUrl(fragment: string): void {
  clearTimeout(retryTimer);
  try {
    history.replaceState(null, '', fragment);
  } catch {
    // The comparison below notices the refusal.
  }
  if (location.hash !== fragment) retryTimer = window.setTimeout(replaceUrl, RETRY_MS, fragment);
}

/** Each view's state outlives a visit to another, but not a change of the profile or kernel that it is about. */
function keptBy(change: Route): Route {
  const now = route.value;
  const isOther = (key: keyof Route): boolean => key in change && change[key] !== now[key];
  if (isOther('profile')) return Object.fromEntries(Object.entries(now).filter(([key]) => key in FORM_KEYS));
  const kept = isOther('rank') ? { ...now, ...NO_LANE_STATE } : now;
  return isOther('kernel') ? { ...kept, ...NO_CODE_SELECTION } : kept;
}

export function hrefTo(change: Route): string {
  return fragmentOf({ ...keptBy(change), ...change });
}

/** Makes a step that Back undoes. */
export function navigate(change: Route): void {
  location.hash = hrefTo(change);
}

/** Makes a change that Back skips, such as a pan. */
export function amend(change: Route): void {
  const fragment = hrefTo(change);
  replaceUrl(fragment);
  route.value = routeIn(fragment);
}

export function pairIn(text: string | undefined): [number, number] | undefined {
  const pair = text?.split(',').map(Number);
  return pair?.length === 2 && pair.every(Number.isSafeInteger) ? [pair[0], pair[1]] : undefined;
}

export const pairText = (a: number, b: number): string => `${Math.round(a)},${Math.round(b)}`;
