import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { diagnostics } from '../../dist/lsp/annotations.js';
import { newestProfile } from '../../dist/lsp/newest-profile.js';
import { openFileOf } from '../../dist/lsp/open-file.js';
import { loadProfiledFiles } from '../../dist/lsp/profiled-files.js';
import { hotwarpCommand, wordsOf } from '../../editors/vscode/src/command-line.ts';
import { HOTWARP, ROOT } from '../support/examples.js';
import { fixture } from '../support/fixtures.js';
import { hotwarp, run, scratchFolder, withProfile } from '../support/run.js';

const ZOO = join(ROOT, 'examples/zoo-h100.hotwarp');
const ZOO_SOURCE = readFileSync(join(ROOT, 'examples/zoo.cu'), 'utf8');
const hasNeovim = Boolean(process.env.CI) || spawnSync('nvim', ['--version']).status === 0;

describe.skipIf(!hasNeovim)('Neovim, with zoo.cu open', () => {
  let seen;
  const lineOf = (all, words) => all.find(({ message }) => message.includes(words))?.lnum + 1 || undefined;
  const hintsOn = (hints, line) => hints.filter(({ position }) => position.line + 1 === line).map(({ label }) => label);

  beforeAll(async () => {
    const [root, elsewhere] = [join(scratchFolder(), 'my project'), scratchFolder()];
    const [file, debug] = [join(root, 'zoo.cu'), join(elsewhere, 'debug')];
    cpSync(ZOO, join(root, 'build/zoo-1.hotwarp'), { recursive: true });
    utimesSync(join(root, 'build/zoo-1.hotwarp/manifest.json'), 1, 1);
    writeFileSync(file, ZOO_SOURCE);
    utimesSync(file, 1, 1);
    await withProfile(fixture('zoo-debug'), (profile) => profile.export('profile', debug), { sourceRoots: [root] });
    const newProfile = { from: debug, to: join(root, 'zoo-2.hotwarp'), rule: 'debug-build' };
    const job = { command: [...HOTWARP, 'lsp'], root, file, hoverLine: 18, editedLine: 29, newProfile };
    const { status, stdout, stderr } = await run(
      ['nvim', '--headless', '--clean', '-n', '-c', 'luafile test/programs/neovim_client.lua'],
      { cwd: ROOT, env: { JOB: JSON.stringify(job), XDG_CACHE_HOME: elsewhere, XDG_STATE_HOME: elsewhere } },
    );
    expect(status, stderr).toBe(0);
    seen = JSON.parse(stdout);
  });

  test('gets findings as diagnostics', () => {
    expect(lineOf(seen.diagnostics, 'turns floats into doubles')).toBe(66);
    expect(lineOf(seen.diagnostics, 'bank conflicts')).toBe(29);
    expect(lineOf(seen.diagnostics, 'has changed')).toBeUndefined();
  });

  test('gets stalls on hover', () => {
    expect(seen.hover.contents.value).toMatch(/^\*\*Causes \d+% of strided\\_read\*\*.*uncoalesced access/);
    expect(seen.hover.contents.value).toMatch(/- \d+% waiting for memory.*felt at line 19/s);
  });

  test('gets shares as inlay hints', () => {
    expect(hintsOn(seen.hints, 66)).toEqual(['99% · fp64 in fp32 code']);
    expect(hintsOn(seen.hints, 42)).toEqual(['8% of two_steps']);
    expect(hintsOn(seen.hints, 57)[0]).toBe('43.1 ms · 34% of all · latency-bound');
  });

  test('is told of edits: figures move with their lines, and leave a rewritten one', () => {
    expect(lineOf(seen.editedDiagnostics, 'has changed since zoo-1.hotwarp')).toBe(1);
    expect(lineOf(seen.editedDiagnostics, 'turns floats into doubles')).toBe(67);
    expect(lineOf(seen.editedDiagnostics, 'bank conflicts')).toBeUndefined();
    expect([hintsOn(seen.editedHints, 67), hintsOn(seen.editedHints, 30)]).toEqual([hintsOn(seen.hints, 66), []]);
  });

  test('follows a newer profile', () => {
    expect(lineOf(seen.laterDiagnostics, 'compiled with -G')).toBeGreaterThan(1);
    expect(lineOf(seen.laterDiagnostics, 'has changed since zoo-2.hotwarp')).toBe(1);
  });
});

test('another file of the same name gets no figures, and other line endings are no edit', async () => {
  const files = await loadProfiledFiles(ZOO, undefined);
  expect(openFileOf(files, '/other/zoo.cu', 'int main() {\n}\n')).toBeUndefined();
  const same = openFileOf(files, 'C:\\src\\zoo.cu', ZOO_SOURCE.trimEnd().replaceAll('\n', '\r\n'));
  expect(diagnostics(same, 'zoo').map(({ code }) => code)).toEqual(same.profiled.findings.map(({ rule }) => rule));
});

test('a recording that is not finished is not the newest profile', async () => {
  const root = scratchFolder();
  mkdirSync(join(root, 'running.hotwarp/spool'), { recursive: true });
  expect(await newestProfile([root, join(root, 'gone')])).toBeUndefined();
});

test('advise --format gcc prints one warning a line', async () => {
  const lines = (await hotwarp(['advise', ZOO, '--format', 'gcc'])).stdout.trimEnd().split('\n');
  for (const line of lines) expect(line).toMatch(/^(\/\S+:\d+|hotwarp): warning: .+ \[[a-z0-9-]+\]$/);
  expect(lines.find((line) => line.endsWith('[accidental-fp64]'))).toMatch(/\/zoo\.cu:66: warning: double_literal/);
});

describe('the VS Code extension', () => {
  test('packages into one file, with its libraries inside', async () => {
    const path = join(scratchFolder(), 'hotwarp.vsix');
    const { status, stderr } = await run([process.execPath, join(ROOT, 'editors/vscode/package.js'), path]);
    expect(status, stderr).toBe(0);
    const unpacked = async (name) => (await run(['unzip', '-p', path, join('extension', name)])).stdout;
    const manifest = JSON.parse(await unpacked('package.json'));
    const code = await unpacked(manifest.main);
    for (const { command } of manifest.contributes.commands) expect(code).toContain(command);
    const required = [...code.matchAll(/\brequire\(["'`]([^"'`]+)/g)].map(([, name]) => name);
    expect(new Set(required.filter((name) => !isBuiltin(name)))).toEqual(new Set(['vscode']));
  });

  test('takes a typed command as words, and never as shell', () => {
    expect(wordsOf(`./app "a b" --name='$(x); y' ""`)).toEqual(['./app', 'a b', '--name=$(x); y', '']);
    expect(wordsOf('./app "open')).toBeUndefined();
    expect(hotwarpCommand('/a b/hotwarp.js', ['lsp'])).toEqual({ command: 'node', args: ['/a b/hotwarp.js', 'lsp'] });
  });
});
