// The viewer in Chromium, used as a person would.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasBrowser, startViewer, timelineDrawn, ZOO } from '../support/browser.js';
import { ROOT } from '../support/examples.js';
import { fixture } from '../support/fixtures.js';
import { hotwarp, scratchFolder } from '../support/run.js';
import { MS, SpoolBuilder } from '../support/spool-builder.js';
import { inUrl, onFirstLane, see, seeLine, selectedIn, settled, tab, useBrowser } from '../support/viewer-pages.js';

const OLD_LOG = `# CUDA_PROFILE_LOG_VERSION 2.0
# CUDA_DEVICE 0 Tesla C2050
method,gputime,cputime,occupancy
method=[ memcpyHtoD ] gputime=[ 80.640 ] cputime=[ 278.000 ]
method=[ _Z5relaxPfi ] gputime=[ 5.760 ] cputime=[ 27.000 ] occupancy=[ 1.000 ]
`;

describe.skipIf(!hasBrowser)('the viewer', () => {
  const { visit, visitNew } = useBrowser();
  let zoo;
  beforeAll(async () => {
    zoo = await startViewer([ZOO]);
  });
  afterAll(() => zoo.stop());

  const windowOf = (page) => inUrl(page, 'window')?.split(',').map(Number);

  async function afterMove(page, move) {
    const before = page.url();
    await move();
    await page.waitForURL((url) => url.href !== before);
    return windowOf(page);
  }

  async function visitEveryView(page) {
    for (const link of await page.getByRole('navigation', { name: 'Views' }).getByRole('link').all()) {
      await link.click();
      await see(page.getByRole('main', { name: await link.textContent() }));
      await settled(page);
      expect(await page.getByRole('alert').allTextContents()).toEqual([]);
    }
  }

  test('the costliest line is on the first screen, one click from its source, and Back returns', async () => {
    const page = await visit(zoo.url);
    const line = page.getByRole('link', { name: 'Open zoo.cu:59' });
    await see(line.filter({ hasText: 'at = next[at]' }));
    const { y, height } = await line.boundingBox();
    expect(y + height).toBeLessThan(720 / 2);
    await line.click();
    await seeLine(page, 'at = next[at]');
    await page.goBack();
    await see(page.getByRole('heading', { name: 'Costliest line', exact: true }));
  });

  test('the table sorts and leads to the hot line, whose PTX and SASS are selected with it', async () => {
    const page = await visit(`${zoo.url}#view=kernels`);
    await page.getByRole('button', { name: 'Kernel', exact: true }).click();
    await see(page.locator('tbody tr:first-child', { hasText: 'column_sums' }));
    await page.getByRole('link', { name: 'strided_read' }).click();
    await seeLine(page, 'in[(i * 33u) % N]');
    await see(selectedIn(page, 'PTX').filter({ hasText: 'ld.global' }));
    await see(selectedIn(page, 'SASS').filter({ hasText: 'LDG' }));
    await see(page.getByRole('option').filter({ hasText: /value \* 2.0f.*felt here/ }));
    await page.getByRole('option').filter({ hasText: 'STG' }).click();
    await page.reload();
    await seeLine(page, 'out[i] = value * 2.0f');
  });

  test("a line's accesses are told in words, and drawn lane by lane", async () => {
    const page = await visit(`${zoo.url}#view=kernels`);
    await page.getByRole('link', { name: 'strided_read' }).click();
    await see(page.getByRole('figure').filter({ hasText: 'read in 132 bytes apart: 32 sectors a request, where 4' }));
    const picture = page.getByRole('img', { name: /lanes, and 32 sectors/ });
    expect([await picture.locator('line').count(), await picture.locator('.used').count()]).toEqual([32, 32]);
  });

  test('a kernel on the timeline shows its hot line and its launch', async () => {
    const page = await visit(`${zoo.url}#view=timeline`);
    await timelineDrawn(page);
    await page.keyboard.press('/');
    await page.keyboard.type('double_lit');
    await page.keyboard.press('Enter');
    await see(page.getByText('1 of 20'));
    await page.keyboard.press('Escape');
    await page.keyboard.press('Escape');
    await page.getByRole('region', { name: 'Selection' }).waitFor({ state: 'detached' });
    await timelineDrawn(page);
    await page.mouse.click(...(await onFirstLane(page, 0.5)));
    const panel = page.getByRole('region', { name: 'Selection' });
    await see(panel.getByRole('button', { name: 'cudaLaunchKernel' }));
    await panel.getByRole('link', { name: /x \* 0.999 \+ 1.1/ }).click();
    await seeLine(page, 'x * 0.999 + 1.1');
  });

  test('keys, the wheel and a pinch move the timeline, without filling the history', async () => {
    const page = await visit(`${zoo.url}#view=timeline`, { hasTouch: true });
    await timelineDrawn(page);
    const steps = await page.evaluate(() => history.length);
    const [x, y] = await onFirstLane(page, 0.5);
    await page.mouse.move(x, y);
    const touch = await page.context().newCDPSession(page);
    const pinch = async () => {
      for (const [type, apartPx] of [['touchStart', 40], ['touchMove', 80], ['touchMove', 160], ['touchEnd']])
        await touch.send('Input.dispatchTouchEvent', {
          type,
          touchPoints: apartPx
            ? [
                { id: 0, x: x - apartPx, y },
                { id: 1, x: x + apartPx, y },
              ]
            : [],
        });
    };
    const lengthOf = ([from, to]) => to - from;
    const zoomed = await afterMove(page, () => page.keyboard.press('KeyW'));
    const wheeled = await afterMove(page, () => page.mouse.wheel(0, -300));
    const panned = await afterMove(page, () => page.keyboard.press('KeyA'));
    const pinched = await afterMove(page, pinch);
    expect(lengthOf(wheeled)).toBeLessThan(lengthOf(zoomed) / 2);
    expect(panned[0]).toBeLessThan(wheeled[0]);
    expect(lengthOf(pinched)).toBeLessThan(lengthOf(panned));
    expect(await page.evaluate(() => history.length)).toBe(steps);
  });

  test('a dragged range is added up, and a gap has its cause', async () => {
    const spool = new SpoolBuilder().kernel('first', 0, 2 * MS).call('cudaMalloc', 2 * MS, 7 * MS);
    const page = await visitNew([
      spool
        .call('cudaLaunchKernel', 7 * MS, 8 * MS, { correlation: 2 })
        .kernel('second', 8 * MS, 10 * MS, { correlation: 2 })
        .save(),
    ]);
    await tab(page, 'Timeline');
    await timelineDrawn(page);
    await page.mouse.click(...(await onFirstLane(page, 0.5)));
    await see(page.getByText('the host was calling cudaMalloc'));
    await page.mouse.move(...(await onFirstLane(page, 0.005)));
    await page.mouse.down();
    await page.mouse.move(...(await onFirstLane(page, 0.5)));
    await page.mouse.up();
    await see(page.getByRole('row', { name: 'first kernel 1 2.00 ms 2.00 ms' }));
  });

  test('the keyboard alone reaches a line, and the theme follows the system until it is switched', async () => {
    const page = await visit(zoo.url, { colorScheme: 'dark' });
    await see(page.locator('html[data-theme=dark] .hero'));
    for (const key of ['t', 'Control+k', ...'column', 'Enter']) await page.keyboard.press(key);
    await seeLine(page, 'sum += tile');
    await page.keyboard.press('n');
    await seeLine(page, '= in[i]');
    await see(page.locator('html[data-theme=light]'));
  });

  test('counters fill the charts, and without them the command that reads them is shown', async () => {
    const plain = await visit(`${zoo.url}#view=kernels`);
    await see(plain.getByText(/^hotwarp --deep .*zoo/));
    const deep = await visitNew([fixture('deep-zoo'), '--kernels', 'double_literal']);
    await tab(deep, 'Kernels');
    for (const name of ['Launches by duration', 'Roofline', 'Occupancy against registers for a thread'])
      await see(deep.getByLabel(name));
    await see(deep.getByText('L2 cache'));
  });

  test('a dropped log opens, and a file of no known kind is named', async () => {
    const page = await visitNew([]);
    const drop = async (name, text) => {
      const dataTransfer = await page.evaluateHandle(
        ([...parts]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([parts[1]], parts[0]));
          return transfer;
        },
        [name, text],
      );
      await page.getByRole('main').dispatchEvent('drop', { dataTransfer });
    };
    await see(page.getByText('Drop it anywhere'));
    await drop('notes.txt', 'Nothing to see.\n');
    await see(page.getByRole('alert').filter({ hasText: 'Cannot open notes.txt' }));
    await drop('cuda_profile_0.log', OLD_LOG);
    await see(page.getByRole('row', { name: /^relax .*5.76 µs/ }));
    await visitEveryView(page);
  });

  test('a comparison names the cause first, and leads to the source', async () => {
    const page = await visitNew([
      fixture('builds-debug'),
      '--baseline',
      fixture('builds'),
      '--source-root',
      join(ROOT, 'examples'),
    ]);
    await see(page.getByRole('heading', { level: 1, name: /slower.*-G/ }));
    await page
      .getByRole('row', { name: /^normalise/ })
      .getByRole('link')
      .click();
    await seeLine(page, 'sqrtf');
  });

  async function exported(profile, ...flags) {
    const path = join(scratchFolder(), 'page.html');
    expect((await hotwarp(['export', profile, '-o', path, ...flags])).status).toBe(0);
    return path;
  }

  test('the exported page has every view, offline', async () => {
    const page = await visit(pathToFileURL(await exported(ZOO)).href, { offline: true });
    await page.getByRole('link', { name: 'Open zoo.cu:59' }).click();
    await seeLine(page, 'at = next[at]');
    await visitEveryView(page);
    await tab(page, 'Flame graph');
    await page.getByRole('link', { name: 'costly_step' }).click();
    await seeLine(page, 'k < 576');
  });

  test('an exported page can leave the source out', async () => {
    const path = await exported(ZOO, '--no-source');
    const held = gunzipSync(
      Buffer.from(/id="profile">([^<]*)/.exec(readFileSync(path, 'utf8'))[1], 'base64'),
    ).toString();
    expect(held).toMatch('pointer_chase');
    expect(held).not.toMatch(/next\[at\]|ld\.global/);
    const page = await visit(`${pathToFileURL(path).href}#view=source`, { offline: true });
    await see(page.getByText('exported without source'));
    await see(page.getByText('zoo.cu:59'));
  });

  test('a kernel, a range and a command named like HTML stay text', async () => {
    const tag = '<img src=x onerror=document.title=1>';
    const spool = new SpoolBuilder({ arguments: `</script>${tag}\0` })
      .range('push', 0, { name: tag })
      .kernel(tag, 0, MS)
      .range('pop', MS)
      .save();
    for (const page of [await visitNew([spool]), await visit(pathToFileURL(await exported(spool)).href)]) {
      await see(page.getByRole('link', { name: tag }));
      await visitEveryView(page);
      await tab(page, 'Timeline');
      await timelineDrawn(page);
      await page.mouse.click(...(await onFirstLane(page, 0.5)));
      await see(page.getByRole('region', { name: 'Selection' }).getByRole('link', { name: tag }));
      expect(await page.locator('img').count()).toBe(0);
    }
  });
});
