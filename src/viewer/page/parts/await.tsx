import type { ComponentChildren, JSX } from 'preact';
import type { Answer } from '../state/profile.ts';

export function Problem({ text }: { text: string }): JSX.Element {
  return (
    <p class="problem" role="alert">
      {text}
    </p>
  );
}

interface Props<Value> {
  answer: Answer<Value>;
  doing: string;
  children: (value: Value) => ComponentChildren;
}

export function Await<Value>({ answer, doing, children }: Props<Value>): ComponentChildren {
  if (answer.error !== undefined) return <Problem text={answer.error} />;
  if ('value' in answer) return children(answer.value as Value);
  return (
    <p class="waiting" role="status">
      <span class="spinner" />
      {doing}…
    </p>
  );
}
