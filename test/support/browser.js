// Drives the viewer in the system's Chromium.
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { findProgram } from '../../dist/base/search-paths.js';
import { HOTWARP, ROOT } from './examples.js';
import { run } from './run.js';

export const ZOO = join(ROOT, 'examples/zoo-h100.hotwarp');

const executablePath = ['chromium', 'chromium-browser', 'google-chrome']
  .map((name) => findProgram(name, process.env))
  .find(Boolean);
if (!executablePath && process.env.CI) throw new Error('CI needs Chromium.');
export const hasBrowser = Boolean(executablePath);

export const launchBrowser = () => chromium.launch({ executablePath, args: ['--disable-quic'] });

/** Runs `hotwarp view`, and resolves once it has printed its address. */
export async function startViewer(args = [], options = {}, command = HOTWARP) {
  const ended = run([...command, 'view', '--no-open', ...args], options);
  let printed = '';
  await new Promise((resolve, reject) => {
    ended.child.stdout.on('data', (text) => {
      printed += text;
      if (printed.includes('Ctrl+C')) resolve();
    });
    ended.then(({ stderr }) => reject(new Error(stderr)), reject);
  });
  const stop = () => {
    ended.child.kill();
    return ended;
  };
  return { url: /http:\S+/.exec(printed)[0], printed, stop, pid: ended.child.pid };
}

/** A page whose `problems` are its console's errors, its exceptions, and its requests to anywhere else. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
  const problems = [];
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.stack));
  page.on('request', (request) => {
    if (!request.url().startsWith(url.split('#')[0]) && !request.url().startsWith('data:'))
      problems.push(`requested ${request.url()}`);
  });
  await page.goto(url);
  return Object.assign(page, { problems });
}

export const timelineDrawn = (page) =>
  page.waitForFunction(() => document.querySelector('.lanes canvas[aria-busy=false]'));
