/** One list of commands feeds the shortcuts, the palette and the help. A view adds its own while it is shown. */
import { signal } from '@preact/signals';
import { useLayoutEffect, useRef } from 'preact/hooks';

export interface Command {
  title: string;
  /** The key as it is shown to the user. Without `run`, it is a gesture or key that the view handles itself. */
  key?: string;
  run?: () => void;
}

const groups = signal<(() => Command[])[]>([]);

export const allCommands = (): Command[] => groups.value.flatMap((group) => group());

export function useCommands(commands: Command[]): void {
  const latest = useRef(commands);
  latest.current = commands;
  useLayoutEffect(() => {
    const group = (): Command[] => latest.current;
    groups.value = [...groups.peek(), group];
    return () => {
      groups.value = groups.peek().filter((other) => other !== group);
    };
  }, []);
}

export function isTyping({ target }: KeyboardEvent): boolean {
  const fields = 'input:not([type=radio], [type=checkbox]), textarea, select, dialog';
  return target instanceof Element && target.closest(fields) !== null;
}

function keyText({ key, ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent): string {
  const isLetter = /^[a-z]$/i.test(key);
  const parts: string[] = [];
  if (ctrlKey || metaKey) parts.push('Ctrl');
  if (altKey) parts.push('Alt');
  if (shiftKey && isLetter) parts.push('Shift');
  return [...parts, isLetter ? key.toUpperCase() : key].join('+');
}

addEventListener('keydown', (event) => {
  const pressed = keyText(event);
  const isForTheControl = pressed === 'Enter' && (event.target as Element).closest('a, button, summary');
  if (event.defaultPrevented || isForTheControl || (isTyping(event) && !pressed.startsWith('Ctrl'))) return;
  const command = allCommands().find(({ key, run }) => run && key === pressed);
  if (!command) return;
  event.preventDefault();
  command.run?.();
});
