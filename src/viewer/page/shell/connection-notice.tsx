import type { JSX } from 'preact';
import { waitingRequests } from '../backend/server.ts';

/** Shown for as long as the server cannot be reached. */
export function ConnectionNotice(): JSX.Element | null {
  if (waitingRequests.value === 0) return null;
  return (
    <div class="toast is-error" role="alert">
      <span class="spinner" />
      <span>The viewer’s server does not answer. Trying again… If it has stopped, start hotwarp view again.</span>
    </div>
  );
}
