// The viewer's steps, operators and modules, in Chromium.

import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasBrowser, startViewer, timelineDrawn } from '../support/browser.js';
import { bf16, f32, TraceWriter } from '../support/operator-traces.js';
import { hotwarp, scratchFolder } from '../support/run.js';
import { MS, SpoolBuilder } from '../support/spool-builder.js';
import { launch, range, savedJob, savedTrace, times } from '../support/traces.js';
import { inUrl, see, seeNo, selectionPanel, settled, tab, useBrowser } from '../support/viewer-pages.js';

const TAG = '<img src=x onerror=alert(name)>';

/** Steps of 1 ms, but for those whose second kernel takes the microseconds given by their number. */
function stepsTrace(count, slowUs, name = 'ProfilerStep#') {
  let ts = 0;
  const step = (index) => {
    const [start, secondUs] = [ts, slowUs[index + 1] ?? 400];
    ts += 600 + secondUs;
    return [
      range(`${name}${index}`, start, ts - start),
      ...launch('forward', start, 400, 2 * index + 1),
      ...launch('backward', start + 450, secondUs, 2 * index + 2),
    ];
  };
  return savedTrace(times(count, step));
}

/** Its two elementwise kernels have the same plain name. */
function modelTrace(name = 'aten::relu', className = 'Head') {
  const writer = new TraceWriter();
  const elementwise = (functor) =>
    `void elementwise_kernel<4, at::native::${functor}<float>, std::array<char*, 2ul> >(int)`;
  writer.module('Net_0', () => {
    for (const layer of [0, 1])
      writer.module(`Block_${layer}`, () => {
        writer.module(`Linear_${layer}`, () =>
          writer.run('aten::mm', [f32(4096, 4096), f32(4096, 4096)], 'ampere_sgemm_128x64_nn', 4000),
        );
        writer.run(name, [f32(1e8)], elementwise('ClampFunctor'), 500);
      });
    writer.module(`${className}_0`, () => {
      writer.run('aten::mm', [bf16(4096, 4096), bf16(4096, 2048)], 'nvjet_tst_128x256', 100);
      writer.run('aten::neg', [f32(1e7)], elementwise('NegateFunctor'), 50);
    });
  });
  return writer.save();
}

describe.skipIf(!hasBrowser)('the viewer for frameworks', () => {
  const { visit, visitNew } = useBrowser();
  const tabsOf = (page) => page.getByRole('navigation', { name: 'Views' }).getByRole('link').allTextContents();
  const chartOf = (page) => page.getByRole('slider', { name: 'Steps' });
  const seeRows = (page, texts) =>
    expect
      .poll(() => page.locator('tbody td:first-child').allTextContents(), { timeout: 20_000 })
      .toEqual(texts.map((text) => expect.stringContaining(text)));

  /** The point on the chart above a number of its axis. */
  async function above(page, number) {
    const { x, y, width } = await chartOf(page).getByText(number, { exact: true }).boundingBox();
    return [x + width / 2, y - 30];
  }

  async function exported(profile) {
    const path = join(scratchFolder(), 'page.html');
    expect((await hotwarp(['export', profile, '-o', path])).status).toBe(0);
    return pathToFileURL(path).href;
  }

  describe('steps', () => {
    const trace = () => stepsTrace(30, { 1: 1_999_400, 20: 1400 });
    let viewer;
    beforeAll(async () => {
      viewer = await startViewer([trace()]);
    });
    afterAll(() => viewer.stop());

    test('a first step of seconds is cut short, and slow steps are marked with their reason', async () => {
      const page = await visit(`${viewer.url}#view=steps`);
      const chart = chartOf(page);
      await see(chart.getByText('2.00 s'));
      await see(chart.getByText('slow: in slower kernels'));
      await see(page.getByRole('listitem').filter({ hasText: /Steps 1 and 20 took.*Step 1 in the timeline/ }));
      const medianHeightPx = async () =>
        (await above(page, '10'))[1] + 25 - (await chart.locator('.median').boundingBox()).y;
      expect(await medianHeightPx()).toBeGreaterThan(60);
      await page.getByRole('checkbox', { name: 'Cut the longest bars short' }).uncheck();
      await seeNo(chart.getByText('2.00 s'));
      expect(await medianHeightPx()).toBeLessThan(5);
    });

    test('the overview has the chart of a recording, whose slow start is warm-up', async () => {
      const spool = new SpoolBuilder();
      for (let step = 0, startNs = 0; step < 12; step++) {
        const endNs = startNs + (step === 0 ? 50 : 2) * MS;
        spool.kernel('forward', startNs, startNs + MS).kernel('backward', startNs + MS, endNs);
        startNs = endNs;
      }
      const page = await visitNew([spool.save()]);
      await page.mouse.move(...(await above(page, '1')));
      await see(page.getByRole('tooltip').filter({ hasText: /Step 1: 50.0 ms.*warm-up: in slower kernels/ }));
    });

    test('a bar tells its parts, a click frames it in the timeline, and Back returns to it', async () => {
      const page = await visit(`${viewer.url}#view=steps`);
      await page.mouse.move(...(await above(page, '20')));
      await see(page.getByRole('tooltip').filter({ hasText: /Step 20: 2.00 ms, 2 kernels.*90% compute/ }));
      await page.mouse.click(...(await above(page, '20')));
      await timelineDrawn(page);
      await see(selectionPanel(page).getByRole('row', { name: /backward.*1.40 ms/ }));
      const [from, to] = inUrl(page, 'window').split(',').map(Number);
      const [start, end] = inUrl(page, 'range').split(',').map(Number);
      expect([end - start, from < start, to > end, to - from < 2.5e6]).toEqual([2e6, true, true, true]);
      await page.getByRole('button', { name: 'Next step' }).click();
      await see(page.getByRole('link', { name: 'Step 21', exact: true }));
      await see(selectionPanel(page).getByRole('heading', { name: /^1.00 ms/ }));
      await page.goBack();
      await see(page.locator('.chosen-steps', { hasText: 'Step 20: 2.00 ms' }));
    });

    test('a drag, even backwards, opens several steps', async () => {
      const page = await visit(`${viewer.url}#view=steps`);
      await page.mouse.move(...(await above(page, '20')));
      await page.mouse.down();
      await page.mouse.move(...(await above(page, '10')), { steps: 3 });
      await page.mouse.up();
      await see(selectionPanel(page).getByRole('heading', { name: /^12.0 ms/ }));
      await page.reload();
      await see(page.getByRole('link', { name: 'Steps 10 to 20' }));
    });

    test('keys choose steps and open them', async () => {
      const page = await visit(viewer.url);
      await see(page.getByRole('heading', { name: /30 steps median 1.00 ms/ }));
      await page.keyboard.press('i');
      await see(page.getByRole('heading', { name: 'Time of each step' }));
      await settled(page);
      await chartOf(page).focus();
      for (const [key, chosen] of [
        ['n', 'Step 1:'],
        ['n', 'Step 20:'],
        ['ArrowLeft', 'Step 19:'],
        ['Shift+ArrowLeft', 'Steps 18 to 19:'],
      ]) {
        await page.keyboard.press(key);
        await see(page.locator(`[role=slider][aria-valuetext^="${chosen}"]`));
      }
      await page.keyboard.press('Enter');
      await see(page.getByRole('link', { name: 'Steps 18 to 19' }));
      await page.keyboard.press('[');
      await see(page.getByRole('link', { name: 'Step 17', exact: true }));
      await page.keyboard.press('3');
      await see(page.getByRole('main', { name: 'Kernels' }));
    });

    test('a link to steps that the run lacks chooses none', async () => {
      await see((await visit(`${viewer.url}#view=steps&steps=5,99`)).getByText('Click a step'));
    });

    test('of more steps than pixels, a bar shows the slowest, on a narrow page too', async () => {
      const page = await visitNew([stepsTrace(2000, { 1001: 2400 })], { fragment: '#view=steps' });
      await page.setViewportSize({ width: 400, height: 800 });
      await page.waitForFunction(() => document.querySelector('.step-chart svg')?.clientWidth < 400);
      const mark = await chartOf(page).locator('.mark path').boundingBox();
      await page.mouse.move(mark.x + mark.width / 2, mark.y - 60);
      await see(page.getByRole('tooltip').filter({ hasText: /Step 1,001: 3.00 ms.*slowest of steps/ }));
      expect(await page.getByRole('main').evaluate((main) => main.scrollWidth - main.clientWidth)).toBe(0);
    });

    test('a job says whose steps they are, and the rank menu gives another’s', async () => {
      const page = await visitNew([savedJob()], { fragment: '#view=steps' });
      await see(page.getByText(/These are of rank \d/));
      await seeRows(page, ['rank 0', 'rank 1']);
      await page.getByRole('combobox', { name: 'Rank' }).selectOption('0');
      await seeNo(page.getByText(/These are of rank/));
      await see(page.getByRole('listitem').filter({ hasText: /400 µs.*compute$/ }));
    });
  });

  test('operators sort, are searched and added up, and lead to their own kernels', async () => {
    const page = await visitNew([modelTrace()], { fragment: '#view=operators' });
    await seeRows(page, ['aten::mm f32[4096,4096]×2', 'aten::relu', 'aten::mm bf16', 'aten::neg']);
    await see(page.getByRole('row', { name: /f32\[4096,4096\].*51% fp32/ }));
    await page.getByRole('button', { name: 'Of roof' }).click();
    await seeRows(page, ['aten::mm bf16', 'aten::mm f32', 'aten::relu', 'aten::neg']);
    await page.getByRole('searchbox').fill('MM 2048');
    await page.reload();
    await seeRows(page, ['bf16[4096,4096] [4096,2048]']);
    await page.getByRole('searchbox').fill('');
    await page.getByRole('link', { name: 'By category' }).click();
    await seeRows(page, ['matmul', 'elementwise']);
    await page.getByRole('link', { name: 'elementwise', exact: true }).click();
    await seeRows(page, ['aten::relu', 'aten::neg']);
    await page
      .getByRole('row', { name: /aten::neg/ })
      .getByRole('link')
      .click();
    await see(page.getByRole('main', { name: 'Source' }));
    expect(inUrl(page, 'kernel')).toContain('NegateFunctor');
  });

  test('modules fold, and a reload keeps that', async () => {
    const page = await visitNew([modelTrace()], { fragment: '#view=modules' });
    await seeRows(page, ['Net', '×2', 'Linear', 'Head']);
    const [all, blocks] = await page
      .locator('.passes span')
      .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().width));
    expect(blocks / all).toBeCloseTo(9000 / 9150, 2);
    await page.getByRole('button', { name: /Block/, expanded: true }).click();
    await page.reload();
    await seeRows(page, ['Net', 'Block', 'Head']);
    await page.getByRole('button', { name: 'Collapse all' }).click();
    await seeRows(page, ['Net']);
    await page.getByRole('button', { name: 'Expand all' }).click();
    await seeRows(page, ['Net', 'Block', 'Linear', 'Head']);
  });

  test('a profile without them has no such tabs, and a link to one says why it is empty', async () => {
    const page = await visitNew([savedTrace(launch('once', 0, 100, 1))]);
    await see(page.getByRole('link', { name: 'once' }));
    expect((await tabsOf(page)).filter((name) => /Steps|Operators|Modules/.test(name))).toEqual([]);
    for (const [view, reason] of Object.entries({ steps: 'no steps', operators: 'an operator', modules: 'a module' })) {
      await page.goto(`${page.viewer.url}#view=${view}`);
      await see(page.locator('.missing', { hasText: reason }));
    }
  });

  test('an exported page has them offline, with names like HTML as text', async () => {
    const steps = await visit(await exported(stepsTrace(12, {}, `step ${TAG} number `)), { offline: true });
    await tab(steps, 'Steps');
    await see(steps.getByText(TAG));
    await steps.mouse.click(...(await above(steps, '4')));
    await see(selectionPanel(steps).getByRole('row', { name: /backward.*400 µs/ }));
    await see(steps.getByRole('link', { name: 'Step 4', exact: true }));

    const model = await visit(await exported(modelTrace(TAG, TAG)), { offline: true, colorScheme: 'dark' });
    await tab(model, 'Modules');
    await see(model.getByRole('cell', { name: TAG }));
    await tab(model, 'Operators');
    await model.getByRole('link', { name: 'By name' }).click();
    await model.getByRole('link', { name: TAG }).click();
    await seeRows(model, [`${TAG} f32[100000000]`]);
    expect([await steps.locator('img').count(), await model.locator('img').count()]).toEqual([0, 0]);
  });
});
