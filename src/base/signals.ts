import { constants } from 'node:os';

const NAMED = Object.entries(constants.signals) as [NodeJS.Signals, number][];

/** Real-time signals have only numbers: "signal 34". */
export function signalName(number: number): string {
  return NAMED.find(([, candidate]) => candidate === number)?.[0] ?? `signal ${number}`;
}

export function signalNumber(name: string): number {
  return NAMED.find(([candidate]) => candidate === name)?.[1] ?? Number(/\d+$/.exec(name));
}

/** One name for each signal that Node can listen to. */
export const CATCHABLE_SIGNALS: readonly NodeJS.Signals[] = NAMED.filter(
  ([name, number]) => signalName(number) === name && name !== 'SIGKILL' && name !== 'SIGSTOP',
).map(([name]) => name);
