// The viewer's form, used to record real programs.

import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { identityOf } from '../../dist/import/spool/run-file.js';
import { hasBrowser } from '../support/browser.js';
import { OPENCL_ENV, OPENCL_EXAMPLE } from '../support/opencl.js';
import { scratchFolder } from '../support/run.js';
import { hasOpenCl } from '../support/tools.js';
import { inUrl, see, seeLine, seeNo, settled, tab, useBrowser } from '../support/viewer-pages.js';

/** Each of these children prints its id once it is ready. All but the first have got away from the script in some way. */
const STUBBORN_FAMILY = `
stay='trap "" TERM; echo "child $$"; exec sleep 200'
sh -c 'trap "echo handled" TERM; echo "child $$"; while :; do sleep 0.1; done' &
setsid env -i sh -c "$stay" &
(setsid sh -c "$stay" &)
(env -i sh -c "$stay" &)
wait`;
const FAMILY_SIZE = 4;

describe.skipIf(!hasBrowser || !hasOpenCl)('the recording form', () => {
  const { visit, visitNew } = useBrowser();
  const button = (page, name) => page.getByRole('button', { name, exact: true });
  const seeOutput = (page, text) => see(page.getByRole('log').filter({ hasText: text }));
  const seeStatus = (page, text) => see(page.getByRole('status').filter({ hasText: text }));

  /** Records a shell script, in a folder of its own. */
  async function recordScript(script, environment = '') {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'script.sh'), script);
    const page = await visitNew([], { cwd: folder, env: OPENCL_ENV });
    await page.getByLabel('Program', { exact: true }).fill('sh');
    await page.getByLabel('Arguments').fill('script.sh');
    await page.getByLabel('Environment').fill(environment);
    await button(page, 'Record').click();
    await page.getByText('Preparing the collector').waitFor({ state: 'detached', timeout: 0 });
    return Object.assign(page, { folder });
  }

  async function childrenOf(page) {
    await seeOutput(page, new RegExp(`(child \\d+\\s+){${FAMILY_SIZE}}`));
    return [...(await page.getByRole('log').textContent()).matchAll(/child (\d+)/g)].map(([, pid]) => Number(pid));
  }

  /** The browser logs each request that fails meanwhile. */
  async function duringCut(page, act) {
    await page.context().setOffline(true);
    await act();
    await see(page.getByRole('alert').filter({ hasText: 'does not answer' }));
    await page.context().setOffline(false);
    await seeNo(page.getByRole('alert'));
    page.problems.splice(0, Infinity, ...page.problems.filter((text) => !text.includes('net::ERR_')));
  }

  test('it records an OpenCL program and opens it, and Back returns to the filled form', async () => {
    const folder = scratchFolder();
    const page = await visitNew([], { env: OPENCL_ENV });
    await page.getByLabel('Program', { exact: true }).fill('./missing');
    await page.getByLabel('Folder').fill(folder);
    await button(page, 'Record').click();
    await see(page.getByRole('alert').filter({ hasText: 'no such program' }));
    await page.getByLabel('Program', { exact: true }).fill(OPENCL_EXAMPLE);
    await page.getByLabel('Arguments').fill('7 100');
    await button(page, 'Record').click();
    await page.getByRole('row', { name: /^relax .* 8\b/ }).waitFor({ timeout: 0 });
    await page.goBack();
    await seeStatus(page, 'The program exited with status 0');
    expect(await page.getByLabel('Arguments').inputValue()).toBe('7 100');
    await page.goForward();
    await page.getByRole('link', { name: 'relax' }).first().click();
    await seeLine(page, 'kernel void relax');
    expect(readdirSync(folder)).toEqual(['opencl-1.hotwarp']);
  });

  test('output that the C library would hold back is shown at once, as text, and stays after Cancel', async () => {
    const page = await recordScript('(echo "$GREETING"; exec sleep 200) | sed s/hello/goodbye/', 'GREETING=<b>hello');
    await seeOutput(page, '<b>goodbye');
    await seeStatus(page, 'Running');
    await button(page, 'Cancel').click();
    await seeStatus(page, 'Cancelled: the program was killed by SIGTERM');
    await seeOutput(page, '<b>goodbye');
  });

  test.for([
    ['exit 3', 'exited with status 3'],
    ['kill -KILL $$', 'was killed by SIGKILL'],
  ])('after `%s` the page stays on the status and the output, also when reloaded', async ([last, status]) => {
    const page = await recordScript(`echo first; echo out of memory >&2; ${last}`);
    await seeStatus(page, status);
    await page.reload();
    await seeStatus(page, status);
    await seeOutput(page, /first\s+out of memory/);
    await page.getByRole('link', { name: 'Open the profile' }).click();
    await see(page.getByRole('main', { name: 'Overview' }));
  });

  test('Cancel ends every child, however it resists, and keeps what was recorded', async () => {
    const page = await recordScript(`${OPENCL_EXAMPLE} 7 100 >/dev/null\n${STUBBORN_FAMILY}`);
    const children = await childrenOf(page);
    await button(page, 'Cancel').click();
    await seeStatus(page, 'Cancelled');
    expect(children.filter(identityOf)).toEqual([]);
    await seeOutput(page, 'handled');
    await page.getByRole('link', { name: 'Open the profile' }).click();
    await see(page.getByRole('row', { name: /^relax .* 8\b/ }));
    expect(await page.getByText('outlived').count()).toBe(0);
  });

  test('stopping the viewer ends them too', async () => {
    const page = await recordScript(STUBBORN_FAMILY);
    const children = await childrenOf(page);
    await page.goto('about:blank');
    await page.viewer.stop();
    await expect.poll(() => children.filter(identityOf), { timeout: 60_000 }).toEqual([]);
  });

  test('a network cut heals: Cancel stays, a press of it arrives later, and other views load', async () => {
    const page = await recordScript('echo ready; exec sleep 200');
    await seeOutput(page, 'ready');
    await duringCut(page, () => {});
    await duringCut(page, () => button(page, 'Cancel').click());
    await seeStatus(page, 'Cancelled');
    // The overview's answers have been fetched already, for the tabs.
    await duringCut(page, () => tab(page, 'Timeline'));
    await see(page.getByText('so it has no timeline'));
    await tab(page, 'Overview');
    await see(page.getByRole('heading', { name: 'No kernels' }));
  });

  test('a link fills the form in but for its variables, and starts nothing', async () => {
    const folder = scratchFolder();
    const first = await visitNew([], { env: OPENCL_ENV });
    const typed = { Program: 'touch', Arguments: '"a & b" #=+%', Folder: folder, Environment: 'A=1\nB=2' };
    for (const [label, text] of Object.entries(typed)) await first.getByLabel(label, { exact: true }).fill(text);
    await first.getByLabel('Deep analysis').check();
    await first.getByLabel('Host sampling').uncheck();
    expect(inUrl(first, 'program')).toBe('touch');
    await first.reload();
    expect(await first.getByRole('textbox', { name: 'Environment' }).inputValue()).toBe(typed.Environment);
    const second = await visit(first.url());
    for (const [label, text] of Object.entries({ ...typed, Environment: '' }))
      expect(await second.getByRole('textbox', { name: label }).inputValue()).toBe(text);
    expect(await second.getByLabel('Deep analysis').isChecked()).toBe(true);
    expect(await second.getByLabel('Host sampling').isChecked()).toBe(false);
    await settled(second);
    expect(await (await fetch(`${first.viewer.url}recording`)).json()).toBeNull();
    expect(existsSync(join(folder, 'a & b'))).toBe(false);
  });
});
