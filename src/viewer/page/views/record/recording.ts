/** Starts, follows and cancels the server's recording. It goes on while other views are shown. */
import { signal } from '@preact/signals';
import { messageOf } from '../../../../base/errors.ts';
import { isCleanExit } from '../../../../profile/endings.ts';
import type { RecordingRequest, RecordingState } from '../../../protocol/session.ts';
import { NoAnswerError, request, requestOnce } from '../../backend/server.ts';
import { hasProfile, refreshSession } from '../../state/profile.ts';
import { amend, navigate, route } from '../../state/route.ts';

const POLL_MS = 200;

export const recording = signal<RecordingState | undefined>(undefined);
/** Why the last request was not carried out. */
export const refusal = signal<string | undefined>(undefined);
let isFollowing = false;

export const isUnderWay = (state?: RecordingState): boolean =>
  state !== undefined && state.phase !== 'done' && state.phase !== 'failed';

export const hasSucceeded = ({ phase, ending, isCancelled }: RecordingState): boolean =>
  phase === 'done' && !isCancelled && ending !== undefined && isCleanExit(ending);

const currentState = (): Promise<RecordingState | undefined> => request('GET', 'recording');

/** The profile opens by itself only after a success, since the output of any other run is what the user needs. */
async function conclude(state: RecordingState): Promise<void> {
  // Without a profile the form is shown whatever the URL says, and it must stay once there is one.
  if (!hasProfile.value) amend({ view: 'record' });
  await refreshSession();
  recording.value = state;
  if (hasSucceeded(state) && route.value.view === 'record')
    navigate({ profile: String(state.profile), view: 'overview' });
}

/** Shows the server's recording, if it has one, until it ends. */
export async function followRecording(): Promise<void> {
  if (isFollowing) return;
  isFollowing = true;
  try {
    let state = await currentState();
    while (isUnderWay(state)) {
      recording.value = state;
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      state = await currentState();
    }
    if (state && isUnderWay(recording.value)) await conclude(state);
    else recording.value = state;
  } catch (error) {
    refusal.value = messageOf(error);
    recording.value = undefined;
  } finally {
    isFollowing = false;
  }
}

/** The request is never repeated, since that could run the program twice. */
export async function startRecording(form: RecordingRequest): Promise<void> {
  refusal.value = undefined;
  try {
    recording.value = await requestOnce<RecordingState>('POST', 'recording', form);
  } catch (error) {
    // It may be only the answer that was lost.
    const isCut = error instanceof NoAnswerError;
    const hasStarted = isCut && isUnderWay(await currentState().catch(() => undefined));
    if (!hasStarted)
      refusal.value = isCut ? 'The connection was lost just then. Press Record again.' : messageOf(error);
  }
  await followRecording();
}

export async function cancelRecording(): Promise<void> {
  await request('DELETE', 'recording').catch((error) => {
    refusal.value = messageOf(error);
  });
}
