/** The palette and the list of keys. */
import { signal } from '@preact/signals';
import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { sourceRoute } from '../parts/kernel-link.tsx';
import { allCommands, type Command } from '../state/commands.ts';
import { ask, hasProfile } from '../state/profile.ts';
import { navigate } from '../state/route.ts';

const SHOWN_CHOICES = 12;
const shown = signal<'palette' | 'help' | undefined>(undefined);

export function openDialog(name: typeof shown.value): void {
  shown.value = name;
}

function Palette(): JSX.Element {
  const [text, setText] = useState('');
  const [active, setActive] = useState(0);
  const kernels = hasProfile.value ? (ask('report').value?.kernels ?? []) : [];
  const sources = kernels.map(
    ({ shortName }): Command => ({ title: `Source of ${shortName}`, run: () => navigate(sourceRoute(shortName)) }),
  );
  const words = text.toLowerCase().split(/\s+/);
  const choices = [...sources.slice(0, 4), ...allCommands(), ...sources.slice(4)]
    .filter(({ title, run }) => run && words.every((word) => title.toLowerCase().includes(word)))
    .slice(0, SHOWN_CHOICES);
  const choose = (command?: Command): void => {
    openDialog(undefined);
    command?.run?.();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (step === 0) choose(choices[active]);
    else setActive((active + step + choices.length) % choices.length || 0);
  };
  return (
    <>
      <input
        aria-label="Kernel or command"
        placeholder="Kernel or command"
        value={text}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget }) => {
          setText(currentTarget.value);
          setActive(0);
        }}
      />
      {choices.map((command, index) => (
        <button
          type="button"
          key={command.title}
          class="choice"
          aria-current={index === active}
          onClick={() => choose(command)}
        >
          <span class="clip">{command.title}</span>
          {command.key && <kbd>{command.key}</kbd>}
        </button>
      ))}
      {choices.length === 0 && <p class="dim">Nothing has that name.</p>}
    </>
  );
}

function Help(): JSX.Element {
  return (
    <>
      <h2>Keys</h2>
      {allCommands()
        .filter(({ key }) => key)
        .map(({ title, key }) => (
          <div class="choice" key={title}>
            {title}
            <kbd>{key}</kbd>
          </div>
        ))}
    </>
  );
}

export function Dialogs(): JSX.Element | null {
  const dialog = useRef<HTMLDialogElement>(null);
  const name = shown.value;
  useLayoutEffect(() => dialog.current?.showModal(), [name]);
  if (!name) return null;
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: a click on the backdrop does what Escape does by itself
    <dialog
      ref={dialog}
      key={name}
      onClose={() => openDialog(undefined)}
      onClick={({ target }) => {
        if (target === dialog.current) openDialog(undefined);
      }}
    >
      <div>{name === 'palette' ? <Palette /> : <Help />}</div>
    </dialog>
  );
}
