// Whole jobs in the viewer, and the small steps within them.

import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { hasBrowser, timelineDrawn, ZOO } from '../support/browser.js';
import { fixture } from '../support/fixtures.js';
import { hotwarp, reportOf, scratchFolder } from '../support/run.js';
import { kernel, launch, range, savedJob, savedTrace, times } from '../support/traces.js';
import {
  inUrl,
  onFirstLane,
  see,
  seeLine,
  seeNo,
  selectionPanel,
  settled,
  tab,
  useBrowser,
} from '../support/viewer-pages.js';
import { at, windowed } from '../support/windows.js';

describe.skipIf(!hasBrowser)('in the viewer', () => {
  const { visit, visitNew } = useBrowser();

  async function timelineOf(path) {
    const page = await visitNew([path], { fragment: '#view=timeline' });
    await timelineDrawn(page);
    return page;
  }
  const searchBox = (page) => page.getByRole('searchbox', { name: 'Search the timeline' });
  const steps = () =>
    savedTrace(times(9, (step) => launch('void lib::scale<float>(float*)', step * 100, 50, step + 1)));

  test('a gap names the range that covers it', async () => {
    const page = await timelineOf(
      savedTrace([
        ...launch('a', 0, 990, 1),
        range('enumerate(DataLoader)', 1100, 59_000),
        ...launch('a', 61_000, 1000, 2),
      ]),
    );
    await page.mouse.click(...(await onFirstLane(page, 0.5)));
    await see(selectionPanel(page).getByText('the host was in enumerate(DataLoader)'));
  });

  test('a window in which work stands still opens on that work', async () => {
    const spool = windowed().stack(1, [['/job/train.py', 'step', 14]]);
    for (const ms of [0, 10, 20]) spool.kernel('forward', at(ms), at(ms + 5), { correlation: ms + 1 });
    spool.kernel('spin', undefined, undefined, { correlation: 30 }).blocked(1, 'futex', at(25), at(9025));
    const page = await visitNew([spool.saveWindow(at(9025))]);
    await see(page.getByText('3 h 0 min into the run · kept running'));
    await see(page.getByText('spin has not finished for 9.00 s'));
    await page.getByRole('link', { name: 'Each process' }).click();
    await see(page.getByRole('row', { name: /blocked in futex, from step \(train.py:14\)/ }));
  });

  test('a job opens on its slow rank and kernel, which can be shown alone and beside another', async () => {
    const page = await visitNew([savedJob()]);
    await see(page.getByText('Rank 1 holds rank 0 up by about 10.0 ms. Rank 1 computes 10.0 ms longer'));
    await see(page.getByRole('row', { name: 'gemm 18.0 ms 8.00 ms 10.0 ms' }));
    await page.getByRole('link', { name: 'Compare two ranks' }).click();
    await see(page.getByRole('row', { name: /gemm.* 8.00 ms 18.0 ms \+10.0 ms/ }));
    await page.getByRole('link', { name: 'Swap' }).click();
    await see(page.getByRole('row', { name: /gemm.* 18.0 ms 8.00 ms/ }));
    await tab(page, 'Kernels');
    await see(page.getByRole('row', { name: /^gemm .*8.00 ms 20 / }));
    await page.getByRole('combobox', { name: 'Rank' }).selectOption('1');
    await see(page.getByRole('row', { name: /^gemm .*18.0 ms 20 / }));
    await tab(page, 'Timeline');
    await timelineDrawn(page);
    expect(await page.getByRole('button', { name: /^GPU \d/ }).allTextContents()).toEqual(['GPU 1 Test GPU']);
  });

  test('Back, a reload and a link keep sorting, filters, folded groups and hidden panes', async () => {
    const page = await visitNew([ZOO], { fragment: '#view=kernels' });
    await page.getByRole('button', { name: 'Mean' }).click();
    await page.getByRole('searchbox', { name: 'Filter the kernels' }).fill('e_');
    await tab(page, 'Timeline');
    await page
      .getByRole('button', { name: /^Thread/ })
      .first()
      .click();
    await tab(page, 'Source');
    await page.getByRole('checkbox', { name: 'PTX' }).uncheck();
    await page.reload();
    const linked = await visit(page.url());
    for (const own of [page, linked]) {
      await see(own.getByRole('listbox', { name: 'SASS' }));
      expect(await own.getByRole('listbox', { name: 'PTX' }).count()).toBe(0);
      await (own === page ? own.goBack() : tab(own, 'Timeline'));
      await see(own.getByRole('button', { name: /^Thread/, expanded: false }));
      await (own === page ? own.goBack() : tab(own, 'Kernels'));
      await see(own.locator('th[aria-sort=descending]', { hasText: 'Mean' }));
      expect(await own.getByRole('searchbox', { name: 'Filter the kernels' }).inputValue()).toBe('e_');
    }
  });

  test('a merged block selects the event that its tooltip names', async () => {
    const burst = [kernel('short', 500_000, 2), kernel('longest', 500_003, 20), kernel('short', 500_024, 2)];
    const page = await timelineOf(savedTrace([kernel('edge', 0, 2), ...burst, kernel('edge', 1e6, 2)]));
    const point = await onFirstLane(page, 0.5);
    await page.mouse.move(...point);
    await see(page.getByText('Longest: longest'));
    await page.mouse.click(...point);
    await see(selectionPanel(page).getByRole('link', { name: 'longest' }));
  });

  test('search finds full names, takes every quick Enter, and is not the flame graph’s', async () => {
    const page = await timelineOf(steps());
    await page.route('**/search', (route) => setTimeout(() => route.continue().catch(() => {}), 100));
    await searchBox(page).fill('lib::scale');
    await see(page.getByText('9 matches'));
    for (let press = 0; press < 6; press++) await searchBox(page).press('Enter');
    await see(page.getByText('6 of 9'));
    await tab(page, 'Flame graph');
    expect(await page.getByRole('searchbox').inputValue()).toBe('');
    expect(inUrl(page, 'find')).toBe('lib::scale');
  });

  test('"Queued by" unfolds the thread of the call', async () => {
    const page = await timelineOf(steps());
    await page.getByRole('button', { name: /^Thread/ }).click();
    await searchBox(page).fill('scale');
    await searchBox(page).press('Enter');
    await selectionPanel(page).getByRole('button', { name: 'cudaLaunchKernel' }).click();
    await see(page.getByRole('button', { name: /^Thread/, expanded: true }));
  });

  test('a row of utilisation is labelled with its peak', async () => {
    const page = await timelineOf(fixture('deep-zoo'));
    await see(page.locator('.row-label', { hasText: /^Utilisation\s*\d%$/ }));
  });

  test('a filter of the kernels shows the charts of what it leaves', async () => {
    const page = await visitNew([ZOO], { fragment: '#view=kernels&kernel=pointer_chase' });
    await page.getByRole('searchbox', { name: 'Filter the kernels' }).fill('column_sums');
    await see(page.getByRole('heading', { name: 'column_sums' }));
    await seeNo(page.getByRole('link', { name: 'pointer_chase' }));
  });

  test('a kernel with arithmetic but no counters is not said to have none', async () => {
    const page = await visitNew([fixture('probed-zoo')], { fragment: '#view=kernels&kernel=ragged_loop' });
    await see(page.getByText(/counters/));
    await settled(page);
    expect(await page.getByText('does no floating-point').count()).toBe(0);
  });

  test('a row of the costly lines opens that line', async () => {
    const { lines } = (await reportOf(ZOO)).kernels.find(({ shortName }) => shortName === 'two_steps');
    const page = await visitNew([ZOO], { fragment: '#view=tables&table=lines' });
    await page
      .getByRole('row', { name: new RegExp(`two_steps .* zoo.cu:${lines[1].line}\\b`) })
      .getByRole('link')
      .click();
    await seeLine(page, lines[1].text.trim());
  });

  test('at 1280 pixels no stall or count is cut, and hidden columns are said to be below', async () => {
    const page = await visitNew([fixture('deep-zoo')], { fragment: '#view=source&kernel=strided_read' });
    await see(page.getByText('metrics below'));
    const isCut = (element) =>
      element.scrollWidth > element.clientWidth + 1 || element.scrollHeight > element.clientHeight + 1;
    expect(await page.locator('.source-details > div', { hasText: 'SASS metrics' }).evaluate(isCut)).toBe(false);
    for (const label of await page.locator('.bar-label').all()) expect(await label.evaluate(isCut)).toBe(false);
  });

  test('a page without source has its advice, and no link that leads nowhere', async () => {
    const path = join(scratchFolder(), 'page.html');
    await hotwarp(['export', ZOO, '-o', path, '--no-source']);
    const page = await visit(`${pathToFileURL(path).href}#view=source&kernel=column_sums`, { offline: true });
    await see(page.getByText('has bank conflicts'));
    expect(await page.locator('main a[href*="line="]').count()).toBe(0);
  });
});
