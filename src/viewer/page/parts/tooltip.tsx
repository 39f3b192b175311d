import { signal } from '@preact/signals';
import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

const OFFSET_PX = 14;
const tip = signal<{ x: number; y: number; lines: string[] } | undefined>(undefined);

/** The first line is the heading. With no lines, it hides. */
export function showTip({ clientX: x, clientY: y }: MouseEvent, ...given: (string | undefined)[]): void {
  const lines = given.filter((line): line is string => Boolean(line));
  tip.value = lines.length > 0 ? { x, y, lines } : undefined;
}

export function hideTip(): void {
  tip.value = undefined;
}
addEventListener('hashchange', hideTip);

/** The handlers that give an element a tooltip. */
export function tipOf(...lines: (string | undefined)[]): {
  onPointerMove: (event: PointerEvent) => void;
  onPointerLeave: () => void;
} {
  return { onPointerMove: (event) => showTip(event, ...lines), onPointerLeave: hideTip };
}

export function Tooltip(): JSX.Element | null {
  const box = useRef<HTMLDivElement>(null);
  const shown = tip.value;
  useLayoutEffect(() => {
    if (!box.current || !shown) return;
    const inside = (pointerPx: number, sizePx: number, roomPx: number): number =>
      Math.max(0, pointerPx + OFFSET_PX + sizePx > roomPx ? pointerPx - OFFSET_PX - sizePx : pointerPx + OFFSET_PX);
    const { offsetWidth, offsetHeight, style } = box.current;
    style.translate = `${inside(shown.x, offsetWidth, innerWidth)}px ${inside(shown.y, offsetHeight, innerHeight)}px`;
  });
  if (!shown) return null;
  return (
    <div ref={box} class="tooltip" role="tooltip">
      {shown.lines.map((line, index) => (
        <div key={index}>{line}</div>
      ))}
    </div>
  );
}
