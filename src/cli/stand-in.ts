/** To a shell or a job manager, the command is the program: it ignores the same signals, and ends in the same way. */

import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { CATCHABLE_SIGNALS, signalNumber } from '../base/signals.ts';
import type { Ending } from '../profile/manifest.ts';
import { inheritedState } from '../record/inherited.ts';
import type { StandIn } from '../record/launch.ts';
import { OUR_ERROR_STATUS } from './print.ts';

export function ignoreInheritedSignals(): void {
  const ignored = inheritedState()?.ignoredSignals ?? 0n;
  for (const signal of CATCHABLE_SIGNALS)
    if ((ignored >> BigInt(signalNumber(signal) - 1)) & 1n) process.on(signal, () => {});
}

export function standIn(keepsStdout = false): StandIn | undefined {
  const inherited = inheritedState();
  return inherited ? { inherited, keepsStdout } : undefined;
}

function dieOf(signal: string): void {
  // Taking the last listener away restores the default action, even where Node had set another.
  if (CATCHABLE_SIGNALS.includes(signal as NodeJS.Signals)) {
    process.on(signal, () => {});
    process.removeAllListeners(signal);
  }
  process.kill(process.pid, signalNumber(signal));
}

/** A shell's loop stops at Ctrl+C only if its child died of it. */
export function endLike(ending: Ending): void {
  if (ending.how === 'signal') process.exitCode = 128 + signalNumber(ending.signal);
  else process.exitCode = ending.how === 'exited' ? ending.status : OUR_ERROR_STATUS;
  process.once('exit', () => {
    if (ending.how === 'signal') dieOf(ending.signal);
    // Node would put the terminal's modes back, and undo what the program did to them.
    for (const descriptor of [1, 2].filter(isatty)) closeSync(descriptor);
  });
}
