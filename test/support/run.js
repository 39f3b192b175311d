// Runs the command as a user would, in a scratch folder.

import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Profile } from '../../dist/index.js';
import { HOTWARP } from './examples.js';

const folders = [];
process.on('exit', () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

export function scratchFolder() {
  return folders[folders.push(mkdtempSync(join(tmpdir(), 'hotwarp-test-'))) - 1];
}

/** Resolves to { status, signal, stdout, stderr }. The promise also has the `child`. A null `input` is left open. */
export function run([program, ...args], { env, input = '', ...options } = {}) {
  const child = spawn(program, args, { ...options, env: { ...process.env, ...env } });
  const result = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      result[stream] += text;
    });
  }
  child.stdin.on('error', () => {});
  if (input !== null) child.stdin.end(input);
  const ended = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (status, signal) => resolve({ ...result, status, signal }));
  });
  return Object.assign(ended, { child });
}

export function hotwarp(args, options) {
  return run([...HOTWARP, ...args], options);
}

export async function withProfile(path, use, options) {
  const profile = await Profile.open(path, options);
  try {
    return await use(profile);
  } finally {
    profile.close();
  }
}

export function reportOf(path, selection) {
  return withProfile(path, (profile) => profile.report(selection));
}

export async function rowsOf(path, query) {
  return (await withProfile(path, (profile) => profile.sql(query))).rows;
}

/** Records a command, and resolves to what `run` gives, with the profile's `path`, `report` and notice `codes`. */
export async function recorded(command, { flags = [], ...options } = {}) {
  const path = join(scratchFolder(), 'p.hotwarp');
  const result = await hotwarp(['-o', path, ...flags, ...command], options);
  const report = await reportOf(path);
  return { ...result, path, report, codes: report.notices.map(({ code }) => code) };
}

/** Text with its line breaks undone, since messages wrap. */
export function unwrapped(text) {
  return text.replace(/\s+/g, ' ');
}
