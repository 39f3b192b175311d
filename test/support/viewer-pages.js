// What the viewer's browser tests share: a browser for the file, and steps that a person takes.
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchBrowser, openPage, startViewer } from './browser.js';

/** Call it within `describe`. Every test then also checks that its page had no error and fetched nothing from elsewhere. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function visit(url, options) {
    const page = await openPage(browser, url, options);
    onTestFinished(async () => {
      await page.close();
      expect(page.problems).toEqual([]);
    });
    return page;
  }

  /** Starts a viewer for this test alone. */
  async function visitNew(args, { fragment = '', ...options } = {}) {
    const viewer = await startViewer(args, options);
    onTestFinished(viewer.stop);
    return Object.assign(await visit(viewer.url + fragment), { viewer });
  }

  return { visit, visitNew };
}

export const see = (locator) => locator.first().waitFor();
export const seeNo = (locator) => locator.first().waitFor({ state: 'detached' });
export const tab = (page, name) => page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name }).click();
export const settled = (page) => page.waitForFunction(() => !document.querySelector('.waiting, [aria-busy=true]'));
export const selectedIn = (page, pane) =>
  page.getByRole('listbox', { name: pane }).getByRole('option', { selected: true });
export const seeLine = (page, text) => see(selectedIn(page, 'Source').filter({ hasText: text }));
export const inUrl = (page, key) => new URLSearchParams(new URL(page.url()).hash.slice(1)).get(key);
export const selectionPanel = (page) => page.getByRole('region', { name: 'Selection' });

/** The point of the first lane that is so far across the canvas. */
export async function onFirstLane(page, across) {
  const row = await page.locator('[data-lane="0"]').boundingBox();
  const canvas = await page.locator('.lanes canvas').boundingBox();
  return [canvas.x + across * canvas.width, row.y + row.height / 2];
}
