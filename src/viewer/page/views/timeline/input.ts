/** Turns keys, the wheel, dragging and pinching into moves of the viewport and selections. */
import type { Span } from '../../../../analysis/timeline/types.ts';
import { isTyping } from '../../state/commands.ts';
import type { Viewport } from './viewport.ts';

export interface Gestures {
  onHover(event: PointerEvent | undefined): void;
  onClick(event: MouseEvent): void;
  onRange(span: Span, isFinal: boolean): void;
}

const DRAG_PX = 4;
const ZOOM_PER_WHEEL_PX = 0.003;
/** A pinch on a touchpad arrives as small turns of the wheel with Ctrl. */
const ZOOM_PER_PINCH_PX = 0.01;
const LARGEST_PINCH_PX = 30;
const LINE_PX = 20;
const KEY_ZOOM_PER_MS = 0.004;
const KEY_PAN_PX_PER_MS = 1.1;
const TAP_MS = 50;
/** The keys go by their place on the keyboard, whatever its layout. */
const MOVES: Record<string, [zoom: number, pan: number]> = { KeyW: [-1, 0], KeyS: [1, 0], KeyA: [0, -1], KeyD: [0, 1] };

export const xIn = (element: Element, { clientX }: MouseEvent): number =>
  clientX - element.getBoundingClientRect().left;

function bindKeys(view: Viewport, pivot: () => number, signal: AbortSignal): void {
  const held = new Set<string>();
  const move = (code: string, elapsedMs: number): void => {
    const [zoom, pan] = MOVES[code];
    if (zoom) view.zoom(Math.exp(zoom * KEY_ZOOM_PER_MS * elapsedMs), pivot());
    else view.pan(pan * KEY_PAN_PX_PER_MS * elapsedMs);
  };
  let lastMs: number | undefined;
  const step = (): void => {
    const nowMs = performance.now();
    for (const code of signal.aborted ? [] : held) move(code, Math.min(TAP_MS, nowMs - (lastMs ?? nowMs)));
    lastMs = held.size > 0 && !signal.aborted ? nowMs : undefined;
    if (lastMs !== undefined) requestAnimationFrame(step);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!MOVES[event.code] || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (held.has(event.code)) return;
    held.add(event.code);
    move(event.code, TAP_MS);
    if (lastMs === undefined) step();
  };
  addEventListener('keydown', onKeyDown, { signal });
  addEventListener('keyup', ({ code }) => held.delete(code), { signal });
  addEventListener('blur', () => held.clear(), { signal });
}

function bindWheel(canvas: HTMLElement, scroller: HTMLElement, view: Viewport, signal: AbortSignal): void {
  const onWheel = (event: WheelEvent): void => {
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode === 0 ? 1 : LINE_PX));
    const wantsZoom = event.ctrlKey || event.metaKey;
    if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) view.pan(dx || dy);
    else if (wantsZoom || scroller.scrollHeight <= scroller.clientHeight) {
      const isPinch = wantsZoom && Math.abs(dy) < LARGEST_PINCH_PX;
      view.zoom(Math.exp(dy * (isPinch ? ZOOM_PER_PINCH_PX : ZOOM_PER_WHEEL_PX)), xIn(canvas, event));
    } else return;
    event.preventDefault();
  };
  canvas.addEventListener('wheel', onWheel, { passive: false, signal });
}

export function bindLanes(
  canvas: HTMLElement,
  scroller: HTMLElement,
  view: Viewport,
  gestures: Gestures,
  signal: AbortSignal,
): void {
  const xPxByPointer = new Map<number, number>();
  let hoverPx: number | undefined;
  let drag: { startPx: number; startNs: number; pans: boolean; hasMoved: boolean } | undefined;
  const reportRange = (xPx: number, isFinal: boolean): void => {
    const ends = [drag?.startNs ?? 0, view.timeAt(xPx)];
    gestures.onRange({ startNs: Math.min(...ends), endNs: Math.max(...ends) }, isFinal);
  };
  const onDown = (event: PointerEvent): void => {
    if (event.button > 1) return;
    const xPx = xIn(canvas, event);
    canvas.setPointerCapture(event.pointerId);
    xPxByPointer.set(event.pointerId, xPx);
    const pans = event.shiftKey || event.button === 1 || event.pointerType === 'touch';
    drag = { startPx: xPx, startNs: view.timeAt(xPx), pans, hasMoved: xPxByPointer.size > 1 };
  };
  const onMove = (event: PointerEvent): void => {
    const xPx = xIn(canvas, event);
    const beforePx = xPxByPointer.get(event.pointerId);
    hoverPx = xPx;
    gestures.onHover(drag ? undefined : event);
    if (!drag || beforePx === undefined) return;
    xPxByPointer.set(event.pointerId, xPx);
    drag.hasMoved ||= Math.abs(xPx - drag.startPx) > DRAG_PX;
    const otherPx = [...xPxByPointer].find(([id]) => id !== event.pointerId)?.[1];
    if (otherPx !== undefined)
      view.zoom(Math.max(DRAG_PX, Math.abs(beforePx - otherPx)) / Math.max(DRAG_PX, Math.abs(xPx - otherPx)), otherPx);
    else if (drag.pans) view.pan(beforePx - xPx);
    else if (drag.hasMoved) reportRange(xPx, false);
  };
  const onEnd = (event: PointerEvent): void => {
    xPxByPointer.delete(event.pointerId);
    if (event.type === 'pointerup' && drag && !drag.hasMoved) gestures.onClick(event);
    else if (drag && !drag.pans) reportRange(xIn(canvas, event), true);
    if (xPxByPointer.size === 0) drag = undefined;
  };
  const onLeave = (): void => {
    hoverPx = undefined;
    gestures.onHover(undefined);
  };
  const handlers = {
    pointerdown: onDown,
    pointermove: onMove,
    pointerup: onEnd,
    pointercancel: onEnd,
    pointerleave: onLeave,
  };
  for (const [type, handler] of Object.entries(handlers))
    canvas.addEventListener(type as 'pointerup', handler, { signal });
  bindWheel(canvas, scroller, view, signal);
  bindKeys(view, () => hoverPx ?? view.widthPx / 2, signal);
}

/** Dragging the window moves it. Dragging elsewhere draws a new one, and a click centres it there. */
export function bindMinimap(minimap: HTMLElement, view: Viewport, signal: AbortSignal): void {
  const timeOf = (event: PointerEvent): number =>
    view.limits.startNs + (xIn(minimap, event) / view.widthPx) * (view.limits.endNs - view.limits.startNs);
  let drag: { event: PointerEvent; held?: Span } | undefined;
  const onDown = (event: PointerEvent): void => {
    const timeNs = timeOf(event);
    const isMovable = view.lengthNs < 0.8 * (view.limits.endNs - view.limits.startNs);
    const isHeld = isMovable && timeNs >= view.startNs && timeNs <= view.endNs;
    minimap.setPointerCapture(event.pointerId);
    drag = { event, held: isHeld ? { startNs: view.startNs, endNs: view.endNs } : undefined };
    if (!isHeld) view.show(timeNs - view.lengthNs / 2, timeNs + view.lengthNs / 2);
  };
  const onMove = (event: PointerEvent): void => {
    if (!drag || !minimap.hasPointerCapture(event.pointerId)) return;
    const fromNs = timeOf(drag.event);
    const toNs = timeOf(event);
    if (drag.held) view.show(drag.held.startNs + toNs - fromNs, drag.held.endNs + toNs - fromNs);
    else if (Math.abs(event.clientX - drag.event.clientX) > DRAG_PX)
      view.show(Math.min(fromNs, toNs), Math.max(fromNs, toNs));
  };
  minimap.addEventListener('pointerdown', onDown, { signal });
  minimap.addEventListener('pointermove', onMove, { signal });
}
