// The viewer's timeline on 100 thousand and 10 million events, beside an empty page. Usage: viewer.js [rounds]
// Each contender starts from nothing: a new browser and, for the viewer, a new `hotwarp view`.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { medianOf } from '../dist/base/collections.js';
import { launchBrowser, openPage, startViewer, timelineDrawn } from '../test/support/browser.js';
import { hotwarp, scratchFolder } from '../test/support/run.js';
import { interleaved, megabytesOf, verdict } from './measure.js';
import { writeSyntheticSpool } from './synthetic-spool.js';

const SIZES = { small: 1e5, large: 1e7 };
const VIEWPORT = { width: 1920, height: 1080 };
const DISPLAY_FRAME_MS = 1000 / 60;
/** Keys, and how long each is held: in to single events, across, and out again. */
const TOUR = [
  ['KeyW', 600],
  ['KeyD', 1500],
  ['KeyW', 900],
  ['KeyA', 1500],
  ['KeyW', 900],
  ['KeyD', 1500],
  ['KeyS', 2600],
];

async function profileOf(events) {
  const [spool, profile] = ['run.spool', 'run.hotwarp'].map((name) => join(scratchFolder(), name));
  writeSyntheticSpool(spool, events);
  const { status, stderr } = await hotwarp(['import', spool, '-o', profile]);
  if (status !== 0) throw new Error(stderr);
  rmSync(spool);
  return profile;
}

/** Resolves to the seconds until the page is drawn, and to what `use` then makes of it. */
async function open(profile, use = () => ({})) {
  const startMs = performance.now();
  const [viewer, browser] = await Promise.all([profile && startViewer([profile]), launchBrowser()]);
  try {
    const page = await openPage(browser, viewer ? `${viewer.url}#view=timeline` : 'data:text/html,<p>empty', {
      viewport: VIEWPORT,
    });
    await (viewer ? timelineDrawn(page) : page.evaluate(() => new Promise(requestAnimationFrame)));
    return { seconds: (performance.now() - startMs) / 1000, ...(await use(page, browser)) };
  } finally {
    await Promise.all([browser.close(), viewer?.stop()]);
  }
}

/** Notes, for each frame, when it began and how long the page's own code took in it. */
function watchFrames() {
  const request = requestAnimationFrame;
  window.frames_ = new Map();
  window.requestAnimationFrame = (draw) =>
    request((frameMs) => {
      const startMs = performance.now();
      draw(frameMs);
      window.frames_.set(frameMs, (window.frames_.get(frameMs) ?? 0) + performance.now() - startMs);
    });
}

/** The most that the tab's process has had resident, with the browser's shared code. */
async function tabMegabytes(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send('SystemInfo.getProcessInfo');
  return Math.max(...processInfo.filter(({ type }) => type === 'renderer').map(({ id }) => megabytesOf(id)));
}

async function tour(page, browser) {
  await page.waitForLoadState('networkidle');
  await page.evaluate(watchFrames);
  await page.mouse.move(1000, 200);
  for (const [key, heldMs] of TOUR) await page.keyboard.press(key, { delay: heldMs });
  const frames = await page.evaluate(() => [...window.frames_]);
  const pausesMs = frames.slice(1).map(([frameMs], index) => frameMs - frames[index][0]);
  const drawsMs = frames.map(([, drawMs]) => drawMs).sort((a, b) => a - b);
  return {
    drawMs: medianOf(drawsMs),
    slowDrawMs: drawsMs[Math.floor(drawsMs.length * 0.99)],
    framesPerSecond: (1000 * pausesMs.length) / pausesMs.reduce((sum, pauseMs) => sum + pauseMs),
    megabytes: await tabMegabytes(browser),
  };
}

const profiles = { small: await profileOf(SIZES.small), large: await profileOf(SIZES.large) };
const timed = (profile) => async () => (await open(profile)).seconds;
console.log('Seconds to the first drawn timeline');
const first = await interleaved(Number(process.argv[2] ?? 5), {
  empty: timed(),
  small: timed(profiles.small),
  large: timed(profiles.large),
});
verdict('large over small', first.large / first.small, 3);
verdict('large over an empty page', first.large / first.empty, 5);

console.log('Panning and zooming');
const moved = { small: await open(profiles.small, tour), large: await open(profiles.large, tour) };
for (const [name, { drawMs, slowDrawMs, framesPerSecond, megabytes }] of Object.entries(moved))
  console.log(
    `  ${name}: ${drawMs.toFixed(1)} ms a frame (99th percentile ${slowDrawMs.toFixed(1)}), ${framesPerSecond.toFixed(0)} frames/s, ${megabytes.toFixed(0)} MB`,
  );
verdict('slowest frames, large over small', moved.large.slowDrawMs / moved.small.slowDrawMs, 1.25);
verdict("time between frames over the display's", 1000 / moved.large.framesPerSecond / DISPLAY_FRAME_MS, 1.1);
verdict('megabytes', moved.large.megabytes, 300);
