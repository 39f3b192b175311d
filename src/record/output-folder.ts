import { existsSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { HotwarpError, messageOf } from '../base/errors.ts';
import { isMisdecoded, makeFolders } from '../base/paths.ts';
import type { Environment } from '../base/search-paths.ts';
import { recordingProcesses } from '../import/spool/outliving.ts';
import { liveLauncherOf } from '../import/spool/run-file.ts';
import { SPOOL_FOLDER_NAMES } from '../import/spool/spool-folder.ts';
import { layout } from '../profile/layout.ts';
import { PROFILE_FORMAT } from '../profile/manifest.ts';
import { readPlainFile } from '../profile/plain-files.ts';

import { slowStepsBeside } from './slow-steps.ts';

const INTERPRETERS = /^(python[\d.]*|julia|bash|sh|torchrun|node)$/;
/** The files of a profile, by their paths within it. */
const OWN_FILES =
  /^(manifest\.json(\.new)?|(code|sources)\/[0-9a-f]{24}\.[^/]*|derived\/[\w.-]+-[0-9a-f]{24}\.[a-z]+|tables\/[a-z_]+\/(tmp_)?part-\d+\.parquet|spool\/windows\/[^/]+\.spool|spool\/[^/]+\.ring\/(definitions|segment-\d+))$/;
const OWN_FOLDERS = /^(spool(\/windows|\/[^/]+\.ring)?|code|derived|sources|tables(\/[a-z_]+)?)$/;

/** The name for a command's profile: "train" for `python train.py`. */
function programName([program, ...rest]: string[]): string {
  const script = INTERPRETERS.test(basename(program)) ? rest.find((word) => /^[^-\s]\S*\.\w+$/.test(word)) : undefined;
  const name = script ? basename(script).replace(/\.\w+$/, '') : basename(program);
  return name.replace(/[^\w.+-]+/g, '_').replace(/^[.-]+/, '') || 'profile';
}

/** The first of PROGRAM-1.EXTENSION, PROGRAM-2.EXTENSION and so on that `accepts` takes. */
export function numberedName(command: string[], extension: string, accepts: (name: string) => boolean): string {
  for (let number = 1; ; number++) {
    const name = `${programName(command)}-${number}.${extension}`;
    if (accepts(name)) return name;
  }
}

/** Fills in %p (the process id), %h (the host), %q{VARIABLE} and %%. */
export function expandPlaceholders(pattern: string, env: Environment, pid: number): string {
  return pattern.replace(/%(?:[ph%]|q\{([^}]*)\})/g, (placeholder, variable?: string): string => {
    const value =
      variable === undefined ? { '%p': String(pid), '%h': hostname(), '%%': '%' }[placeholder] : env[variable];
    if (typeof value !== 'string')
      throw new HotwarpError(`${pattern} names the variable ${variable}, which is not set.`);
    return value;
  });
}

/** Making the folder is what claims its name, so ranks that start together never share one. */
function claim(path: string): boolean {
  try {
    makeFolders(dirname(path));
    mkdirSync(path);
    return true;
  } catch (error) {
    if (existsSync(path)) return false;
    throw error;
  }
}

/** A user's own folder may well hold only `code`, or a manifest of another kind. */
function isProfile(folder: string, entries: string[]): boolean {
  const holdsOurs = (entry: string): boolean => {
    const path = join(folder, entry);
    if (!lstatSync(path).isDirectory())
      return dirname(entry) === 'spool' ? SPOOL_FOLDER_NAMES.test(basename(entry)) : OWN_FILES.test(entry);
    return OWN_FOLDERS.test(entry) && readdirSync(path).every((name) => holdsOurs(join(entry, name)));
  };
  const isLoneManifest = entries.length === 1 && join(folder, entries[0]) === layout.manifest(folder);
  return isLoneManifest ? readPlainFile(layout.manifest(folder)).includes(PROFILE_FORMAT) : entries.every(holdsOurs);
}

/** Throws unless what is at `output` may be replaced: only another profile ever is, and only with `force`. */
export function checkReplaceable(output: string, force = false): void {
  const entries = statSync(output).isDirectory() ? readdirSync(output) : undefined;
  if (!entries || !isProfile(output, entries))
    throw new HotwarpError(
      `${output} exists and is not a profile, or holds other files too. Name a new folder with -o.`,
    );
  const launcher = liveLauncherOf(layout.spools(output)) ?? recordingProcesses(layout.spools(output))[0];
  if (launcher)
    throw new HotwarpError(`Process ${launcher} is still recording ${output}. Give each run its own: -o 'name-%p'`);
  if (entries.length > 0 && !force) throw new HotwarpError(`${output} already exists. Add --force to replace it.`);
}

/** Makes an empty folder for a new profile. */
export function claimOutput(output: string | undefined, command: string[], force = false): string {
  if (output === undefined)
    return numberedName(
      command,
      'hotwarp',
      (name) => !existsSync(name) && slowStepsBeside(name).length === 0 && claim(name),
    );
  if (isMisdecoded(output)) throw new HotwarpError(`The name ${output} is not UTF-8. Give the profile another.`);
  if (claim(output)) return output;
  checkReplaceable(output, force);
  // The manifest goes first, since a folder that has one must be whole.
  for (const path of [layout.manifest(output), ...readdirSync(output).map((entry) => join(output, entry))])
    rmSync(path, { recursive: true, force: true });
  return output;
}

export interface Output {
  /** Absent if no place could be written. */
  path?: string;
  /** Why it is not where the user asked. */
  warning?: string;
}

/** Makes a profile's folder with its spool folder. A queued job must not be lost to a place that cannot be written. */
export function prepareOutput(output: string | undefined, command: string[], force = false): Output {
  const withSpools = (path: string): string => {
    mkdirSync(layout.spools(path));
    return path;
  };
  try {
    return { path: withSpools(claimOutput(output, command, force)) };
  } catch (error) {
    if (error instanceof HotwarpError) throw error;
    const cause = `Cannot write ${output ?? 'to this folder'}: ${messageOf(error).split(',')[0]}.`;
    try {
      const path = withSpools(mkdtempSync(join(tmpdir(), `${programName(command)}.hotwarp-`)));
      return { path, warning: `${cause} Recording to ${path} instead.` };
    } catch {
      return {
        warning: `${cause} ${tmpdir()} cannot be written either, so the program runs unrecorded. Name a place with -o.`,
      };
    }
  }
}
