/** Writes a part of a profile in another format, or as a profile of its own. */

import { createWriteStream, existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { flameStacks } from '../analysis/attribution/flame.ts';
import type { AnalysedKernel } from '../analysis/kernels/kernel-report.ts';
import { deriveTables } from '../analysis/report/derive.ts';
import type { Selection } from '../analysis/report/selection.ts';
import { busyTimes } from '../analysis/utilization/devices.ts';
import { HotwarpError } from '../base/errors.ts';
import { absolutePath } from '../base/paths.ts';
import { removeIfInterrupted } from '../base/unfinished.ts';
import { keptDisassembly, writeDisassembly } from '../profile/kept-disassembly.ts';
import type { Notice } from '../profile/manifest.ts';
import { SourceRoots } from '../profile/source-files.ts';
import type { ProfileStore } from '../profile/store.ts';
import { ProfileWriter } from '../profile/writer.ts';
import { claimOutput } from '../record/output-folder.ts';
import { chromeTraceText } from './chrome/trace.ts';
import { eventsOf, launchStacks } from './event-source.ts';
import { traceCsvText } from './nsys-csv.ts';

export const EXPORT_FORMATS = ['chrome', 'perfetto', 'pprof', 'folded', 'csv', 'html', 'profile'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export interface ExportOptions extends Selection {
  /** Replace what is there. */
  force?: boolean;
  /** `false` leaves source, PTX and SASS out of an HTML page. */
  source?: boolean;
  /** Called for each part of the profile that an HTML page has no room for. */
  onOmission?: (omission: Notice) => void;
  /** Told before a step that takes long. */
  onProgress?: (message: string) => void;
}

export interface Excerpt {
  store: ProfileStore;
  kernels: () => Promise<AnalysedKernel[]>;
  /** The viewer's page, with the profile in it. */
  page: () => Promise<string>;
  /** The selection in words, if it is not the whole profile. */
  narrowedTo?: string;
}

async function saveProfile({ store, kernels, narrowedTo }: Excerpt, folder: string, force?: boolean): Promise<void> {
  if (store.members.some((member) => member.folder === absolutePath(folder)))
    throw new HotwarpError(`${folder} is being read. Name another folder with -o.`);
  const writer = await ProfileWriter.open(claimOutput(folder, [], force), new SourceRoots());
  const forget = removeIfInterrupted(folder);
  try {
    await writer.copyTables(store);
    const used = narrowedTo && new Set((await kernels()).flatMap(({ code }) => code.map(({ module }) => module.id)));
    for (const module of store.modules().filter(({ id }) => !used || used.has(id))) {
      for (const { path } of module.files) writer.copySource(store.source(path));
      writer.addModule(module);
      for (const { symbol } of module.sections) {
        const texts = keptDisassembly(store, module.id, symbol);
        if (texts) writeDisassembly(folder, module.id, symbol, texts);
      }
    }
    const cut = narrowedTo ? [{ code: 'cut', text: `This profile was cut out of a larger one: ${narrowedTo}.` }] : [];
    const { facts } = store;
    const run = narrowedTo && facts.run ? { ...facts.run, wallNs: undefined } : facts.run;
    await writer.finish({ ...facts, run, spoolBytes: undefined, notices: [...facts.notices, ...cut] });
    await writer.flush();
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    throw error;
  } finally {
    writer.close();
    forget();
  }
}

async function contentOf(
  { store, kernels, page }: Excerpt,
  format: ExportFormat,
): Promise<AsyncIterable<string | Uint8Array> | [string | Uint8Array]> {
  if (format === 'html') return [await page()];
  if (format === 'folded' || format === 'pprof') {
    const stacks = flameStacks(await kernels(), await launchStacks(store));
    if (stacks.length === 0) throw new HotwarpError('There is no kernel time to make stacks of.');
    const { foldedStacks, pprofProfile } = await import('./stacks.ts');
    return [format === 'pprof' ? pprofProfile(stacks) : foldedStacks(stacks)];
  }
  if (store.rowCount('totals') > 0)
    throw new HotwarpError(
      'The profile has only totals, and no single launches. For those totals as CSV: hotwarp report --csv',
    );
  if (format === 'csv') return traceCsvText(store.facts, eventsOf(store));
  if (
    store.rowCount('kernels') > 0 &&
    store.facts.source.format !== 'hotwarp' &&
    (await busyTimes(store)).spanNs === undefined
  )
    throw new HotwarpError('The profile has no timestamps, so it has no timeline. Try --format csv or folded.');
  return chromeTraceText(store.facts, eventsOf(store));
}

/** "-" is standard output. Text whose name ends in .gz is compressed. */
export async function exportExcerpt(
  excerpt: Excerpt,
  format: ExportFormat,
  path: string,
  { force, onProgress }: ExportOptions,
): Promise<void> {
  if (!EXPORT_FORMATS.includes(format))
    throw new HotwarpError(`There is no format ${format}. Choose from ${EXPORT_FORMATS.join(', ')}.`);
  if (format === 'profile') {
    await saveProfile(excerpt, path, force);
    return deriveTables(path, onProgress);
  }
  const isStream = path === '-' || (existsSync(path) && !statSync(path).isFile());
  if (!isStream && !force && existsSync(path))
    throw new HotwarpError(`${path} already exists. Add --force to replace it.`);
  const content = await contentOf(excerpt, format);
  if (isStream)
    return pipeline(content, path === '-' ? process.stdout : createWriteStream(path), { end: path !== '-' });
  const partial = `${path}.${process.pid}.partial`;
  const forget = removeIfInterrupted(partial);
  try {
    const file = createWriteStream(partial);
    await (path.endsWith('.gz') && format !== 'pprof'
      ? pipeline(content, createGzip(), file)
      : pipeline(content, file));
    renameSync(partial, path);
  } finally {
    rmSync(partial, { force: true });
    forget();
  }
}
