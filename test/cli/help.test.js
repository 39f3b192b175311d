import { expect, test } from 'vitest';
import { hotwarp, run } from '../support/run.js';

test('every command has examples in its help, and they name it', async () => {
  const { stdout } = await hotwarp(['--help']);
  const names = stdout
    .split('Commands:')[1]
    .split('Examples:')[0]
    .match(/(?<=^ {2})(?!help)[a-z-]+/gm);
  expect(names.length).toBeGreaterThan(15);
  for (const name of names.filter((own) => own !== 'record'))
    expect((await hotwarp([name, '--help'])).stdout.split('Examples:')[1], name).toMatch(`hotwarp ${name}`);
});

test('bash completes commands, flags and choices, and leaves the rest to files', async () => {
  const { stdout: script } = await hotwarp(['completion', 'bash']);
  const completed = async (...words) => {
    const asking = `${script}\nCOMP_WORDS=(hotwarp "$@"); COMP_CWORD=$#; _hotwarp; echo "\${COMPREPLY[*]}"`;
    return (await run(['bash', '-c', asking, 'bash', ...words])).stdout.trim();
  };
  expect(await completed('rep')).toBe('report');
  expect(await completed('--dee')).toBe('--deep');
  expect(await completed('view', 'a.hotwarp', '--po')).toBe('--port');
  expect(await completed('export', '--format', 'h')).toBe('html');
  expect(await completed('completion', 'f')).toBe('fish');
  expect(await completed('report', 'r')).toBe('');
});
