/** Files and folders that are dropped anywhere on the page open as one profile. */
import { signal } from '@preact/signals';
import type { JSX } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { sumOf } from '../../../base/collections.ts';
import { messageOf } from '../../../base/errors.ts';
import { formatBytes } from '../../../base/format.ts';
import { requestOnce } from '../backend/server.ts';
import { refreshSession } from '../state/profile.ts';
import { navigate, route } from '../state/route.ts';

type NamedFile = [path: string, file: File];

const MOST_FILES = 50_000;
const opening = signal<{ text: string; isError?: boolean; cancel?: () => void } | undefined>(undefined);

async function gather(entry: FileSystemEntry, gathered: NamedFile[]): Promise<void> {
  if (gathered.length > MOST_FILES) throw new Error('That folder has too many files to be a profile.');
  if (entry.isFile) {
    gathered.push([
      entry.fullPath.slice(1),
      await new Promise<File>((...callbacks) => (entry as FileSystemFileEntry).file(...callbacks)),
    ]);
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const more = (): Promise<FileSystemEntry[]> => new Promise((...callbacks) => reader.readEntries(...callbacks));
  for (let entries = await more(); entries.length > 0; entries = await more())
    for (const inner of entries) await gather(inner, gathered);
}

async function droppedFiles({ items, files }: DataTransfer): Promise<NamedFile[]> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  const gathered: NamedFile[] = entries.length > 0 ? [] : [...files].map((file) => [file.name, file]);
  for (const entry of entries) await gather(entry, gathered);
  return gathered;
}

/** In the comparison, what is opened becomes the baseline. */
export async function openFiles(pending: NamedFile[] | Promise<NamedFile[]>): Promise<void> {
  const controller = new AbortController();
  const show = (text: string): void => {
    opening.value = { text, cancel: () => controller.abort() };
  };
  try {
    const files = await pending;
    if (files.length === 0) throw new Error('That folder is empty.');
    const drop = `drops/${crypto.getRandomValues(new BigUint64Array(1))[0]}`;
    const allBytes = sumOf(files, ([, { size }]) => size);
    let sentBytes = 0;
    for (const [path, file] of files) {
      show(`Reading ${path}: ${formatBytes(sentBytes)} of ${formatBytes(allBytes)}`);
      await requestOnce('PUT', `${drop}?${new URLSearchParams({ name: path })}`, file, controller.signal);
      sentBytes += file.size;
    }
    show(`Importing ${formatBytes(allBytes)}`);
    const id = String(await requestOnce<number>('POST', drop, undefined, controller.signal));
    await refreshSession();
    opening.value = undefined;
    navigate(route.value.view === 'compare' ? { base: id } : { profile: id, view: 'overview' });
  } catch (error) {
    opening.value = controller.signal.aborted ? undefined : { text: messageOf(error), isError: true };
  }
}

export function FileChooser({ label }: { label: string }): JSX.Element {
  const onChange = ({ currentTarget: input }: { currentTarget: HTMLInputElement }): void => {
    openFiles([...(input.files ?? [])].map((file) => [file.name, file]));
    input.value = '';
  };
  return (
    <label class="button">
      {label}
      <input class="unseen" type="file" multiple onChange={onChange} />
    </label>
  );
}

export function DropZone(): JSX.Element | null {
  const [isOver, setIsOver] = useState(false);
  useLayoutEffect(() => {
    const listening = new AbortController();
    const onDrag = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      setIsOver(event.type === 'dragover' || (event.type === 'dragleave' && event.relatedTarget !== null));
      if (event.type === 'drop') openFiles(droppedFiles(event.dataTransfer));
    };
    for (const type of ['dragover', 'dragleave', 'drop'] as const)
      addEventListener(type, onDrag, { signal: listening.signal });
    return () => listening.abort();
  }, []);
  if (isOver) return <div class="drop-target">Drop to open</div>;
  if (!opening.value) return null;
  const { text, isError, cancel } = opening.value;
  const dismiss = (): void => {
    cancel?.();
    opening.value = undefined;
  };
  return (
    <div class={`toast ${isError ? 'is-error' : ''}`} role={isError ? 'alert' : 'status'}>
      {!isError && <span class="spinner" />}
      <span>{text}</span>
      <button type="button" onClick={dismiss}>
        {isError ? 'Close' : 'Cancel'}
      </button>
    </div>
  );
}
