/** Files and folders that must not outlast the process, even if a signal ends it. */
import { rmSync } from 'node:fs';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

const unfinished = new Set<{ path: string }>();

function removeAll(): void {
  // Another thread may still be adding files.
  for (const { path } of unfinished) rmSync(path, { recursive: true, force: true, maxRetries: 3, retryDelay: 10 });
}

/** A program with a listener of its own decides whether the signal ends it. */
function onSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  removeAll();
  stopListening();
  process.kill(process.pid, signal);
}

function startListening(): void {
  process.on('exit', removeAll);
  // As the first listener, ours still sees those that were added with `once`.
  for (const signal of ENDING_SIGNALS) process.prependListener(signal, onSignal);
}

function stopListening(): void {
  process.off('exit', removeAll);
  for (const signal of ENDING_SIGNALS) process.off(signal, onSignal);
}

/** The path is removed if the process ends before the returned function is called. */
export function removeIfInterrupted(path: string): () => void {
  const entry = { path };
  if (unfinished.size === 0) startListening();
  unfinished.add(entry);
  return () => {
    if (unfinished.delete(entry) && unfinished.size === 0) stopListening();
  };
}
