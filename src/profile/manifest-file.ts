import { HotwarpError, messageOf } from '../base/errors.ts';
import { firstInvalidPath } from '../base/shape.ts';
import { layout } from './layout.ts';
import { type Manifest, PROFILE_FORMAT, PROFILE_VERSION } from './manifest.ts';
import { MANIFEST_SHAPE } from './manifest-shape.ts';
import { readPlainFile, refuseLinks } from './plain-files.ts';
import { TABLE_NAMES, type TableName } from './tables.ts';

/** Any other column may be absent, as one that a later release added is. */
const NEEDED_COLUMNS: Partial<Record<TableName, string[]>> = {
  kernels: ['process', 'name'],
  copies: ['process'],
  fills: ['process'],
  samples: ['process', 'stall'],
};

function lackingColumns({ tables }: Manifest): string | undefined {
  const table = TABLE_NAMES.find((name) =>
    NEEDED_COLUMNS[name]?.some((column) => tables[name]?.columns.includes(column) === false),
  );
  return table && `.tables.${table}.columns`;
}

export function readManifest(folder: string): Manifest {
  const path = layout.manifest(folder);
  let manifest: Manifest;
  try {
    manifest = JSON.parse(readPlainFile(path));
  } catch (error) {
    throw new HotwarpError(`Cannot read ${path}: ${messageOf(error)}. Copy the profile's folder again, whole.`);
  }
  if (manifest?.format !== PROFILE_FORMAT) throw new HotwarpError(`${path} is not the manifest of a hotwarp profile.`);
  if (Number.isInteger(manifest.version) && manifest.version > PROFILE_VERSION)
    throw new HotwarpError(
      `${folder} has format version ${manifest.version}, and this hotwarp reads up to ${PROFILE_VERSION}. Update hotwarp.`,
    );
  const place = firstInvalidPath(manifest, MANIFEST_SHAPE) ?? lackingColumns(manifest);
  if (place !== undefined) throw new HotwarpError(`${path} is damaged: ${place.slice(1)} is missing or not valid.`);
  refuseLinks(folder);
  return manifest;
}
