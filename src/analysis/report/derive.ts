/** Fills a new profile's derived tables, so that its first report is as quick as every later one. */
import { counted } from '../../base/format.ts';
import { SourceRoots } from '../../profile/source-files.ts';
import { LARGE_PROFILE_ROWS, ProfileStore } from '../../profile/store.ts';
import { TimelineTiles } from '../timeline/tiles.ts';
import { ProfilePart } from './profile-part.ts';

const SLOW_ROWS = 5_000_000;

/** A profile is whole without them, so a failure is left for the report to meet and to explain. */
export async function deriveTables(folder: string, onProgress?: (message: string) => void): Promise<void> {
  let store: ProfileStore | undefined;
  let part: ProfilePart | undefined;
  try {
    store = await ProfileStore.open([folder], new SourceRoots());
    if (store.allRows > SLOW_ROWS)
      onProgress?.(`Summing up ${counted(store.allRows, 'row')}, so that reports are quick.`);
    part = await ProfilePart.select(store, {});
    await part.report(undefined);
    // A small profile's overview would be as large as its events, and takes no time to make.
    if (store.allRows > LARGE_PROFILE_ROWS) (await TimelineTiles.build(part.store)).close();
  } catch {
    return;
  } finally {
    part?.close();
    store?.close();
  }
}
