/** Ties a scene to its elements, to the user's input and to the URL. */

import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Lane, Span, TimelineIndex } from '../../../../analysis/timeline/types.ts';
import { activityText, type Gap } from '../../../../analysis/utilization/gaps.ts';
import { messageOf } from '../../../../base/errors.ts';
import { counted, formatDuration } from '../../../../base/format.ts';
import { sourceRoute } from '../../parts/kernel-link.tsx';
import { momentText } from '../../parts/moment-text.ts';
import { hideTip, showTip } from '../../parts/tooltip.tsx';
import { ask, isPastFirstPicture, queries } from '../../state/profile.ts';
import { amend, navigate, pairIn, pairText, type Route, route } from '../../state/route.ts';
import { isDark } from '../../state/theme.ts';
import { seriesText } from './draw-marks.ts';
import { bindLanes, bindMinimap, type Gestures, xIn } from './input.ts';
import { Scene } from './scene.ts';
import { eventRoute, gapRoute, NO_SELECTION, rangeRoute } from './selection.ts';

const URL_DELAY_MS = 150;

type Target = ReturnType<Scene['targetAt']>;

function tipLines({ row, slice, timeNs }: Target, gaps: Gap[]): (string | undefined)[] {
  if (slice && slice.count > 1)
    return [
      `${counted(slice.count, 'event')}, ${formatDuration(slice.busyNs)} in all`,
      `Longest: ${slice.name}`,
      'Zoom in to see each.',
    ];
  if (slice)
    return [
      slice.name || 'Unnamed',
      `${formatDuration(slice.busyNs)} at ${momentText(slice.startNs, slice.busyNs / 10)}`,
    ];
  if (row?.series) {
    const value = row.series.values[row.series.timesNs.findLastIndex((sampleNs) => sampleNs <= timeNs)];
    return value === undefined ? [] : [row.title, seriesText(row.series, value)];
  }
  const gap = gaps.find(
    ({ device, startNs, durationNs }) =>
      device === row?.gapsOfDevice && timeNs >= startNs && timeNs < startNs + durationNs,
  );
  return gap
    ? [
        `No work for ${formatDuration(gap.durationNs)}`,
        gap.cause ? `The host was ${activityText(gap.cause)}.` : undefined,
      ]
    : [];
}

/** An empty place on a GPU's rows selects the gap there. */
function clickRoute({ row, slice, timeNs }: Target, lanes: Lane[]): Route {
  if (slice?.kind === 'kernel' && slice.count === 1) return { ...eventRoute(slice), kernel: slice.name };
  if (slice) return eventRoute(slice);
  const lane = lanes[row?.lane ?? -1];
  const device = row?.gapsOfDevice ?? (lane?.family === 'stream' ? lane.owner : -1);
  return device >= 0 ? gapRoute(device, timeNs) : NO_SELECTION;
}

/** Start-up often takes most of a run, so the view opens on the GPU's work. */
export function firstSpan(index: TimelineIndex): Span {
  const streams = index.lanes.filter(({ family }) => family === 'stream');
  if (streams.length === 0) return index;
  return {
    startNs: Math.min(...streams.map(({ startNs }) => startNs)),
    endNs: Math.max(...streams.map(({ endNs }) => endNs)),
  };
}

function bindInput(scene: Scene, root: HTMLElement, index: TimelineIndex, signal: AbortSignal): void {
  const [canvas, scroller, minimap] = ['.lanes canvas', '.lanes', '.minimap'].map(
    (name) => root.querySelector(name) as HTMLElement,
  );
  const targetOf = (event: MouseEvent): Target =>
    scene.targetAt(xIn(canvas, event), event.clientY - canvas.getBoundingClientRect().top);
  const select = async (event: MouseEvent): Promise<void> => {
    const target = targetOf(event);
    const { slice } = target;
    if (!slice || slice.count === 1) return amend(clickRoute(target, index.lanes));
    // A merged slice stands for its longest event, which is the one that its tooltip names.
    const { lane, startNs, endNs, name } = slice;
    const longest = await queries.value.event({ lane, startNs, within: { endNs, name } }).catch(() => undefined);
    amend(clickRoute({ ...target, slice: longest ?? slice }, index.lanes));
  };
  const gestures: Gestures = {
    onHover: (event) => (event ? showTip(event, ...tipLines(targetOf(event), ask('gaps').value ?? [])) : hideTip()),
    onClick: select,
    onRange: (marked, isFinal) => (isFinal ? amend(rangeRoute(marked)) : scene.show({ marked })),
  };
  const openSource = (event: MouseEvent): void => {
    const { slice } = targetOf(event);
    if (slice?.kind === 'kernel') navigate(sourceRoute(slice.name));
  };
  bindLanes(canvas, scroller, scene.view, gestures, signal);
  bindMinimap(minimap, scene.view, signal);
  canvas.addEventListener('dblclick', openSource, { signal });
}

export function useScene(
  root: RefObject<HTMLElement | null>,
  index: TimelineIndex,
): { scene?: Scene; isDrawn: boolean; error?: string } {
  const [scene, setScene] = useState<Scene>();
  const [isDrawn, setIsDrawn] = useState(false);
  const [error, setError] = useState<string>();
  const windowInUrl = useRef<string | undefined>('');
  useLayoutEffect(() => {
    const element = root.current as HTMLElement;
    const [minimap, ruler, lanes] = element.querySelectorAll('canvas');
    let timer = 0;
    const saveWindow = (): void => {
      windowInUrl.current = pairText(newScene.view.startNs, newScene.view.endNs);
      amend({ window: windowInUrl.current });
    };
    const newScene: Scene = new Scene(
      { minimap, ruler, lanes, window: element.querySelector('.window') as HTMLElement },
      index,
      queries.value,
      {
        onMoved: () => {
          clearTimeout(timer);
          timer = window.setTimeout(saveWindow, URL_DELAY_MS);
        },
        onComplete: () => {
          setIsDrawn(true);
          isPastFirstPicture.value = true;
        },
        onError: (cause) => setError(messageOf(cause)),
      },
    );
    const listening = new AbortController();
    bindInput(newScene, element, index, listening.signal);
    const stopTheming = isDark.subscribe(() => newScene.repaint());
    const followUrl = (): void => {
      if (route.peek().window === windowInUrl.current) return;
      windowInUrl.current = route.peek().window;
      const pair = pairIn(windowInUrl.current);
      if (pair) newScene.view.show(...pair);
      else newScene.view.frame(firstSpan(index));
      clearTimeout(timer);
    };
    const stopFollowing = route.subscribe(followUrl);
    setScene(newScene);
    return () => {
      clearTimeout(timer);
      stopTheming();
      stopFollowing();
      listening.abort();
      newScene.close();
    };
  }, [root, index]);
  return { scene, isDrawn, error };
}
