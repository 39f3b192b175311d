import { expect, test } from 'vitest';
import { clipColumns } from '../../dist/cli/columns.js';
import { screenFor } from '../../dist/cli/print.js';
import { topLines, topScreen } from '../../dist/cli/screens/top.js';

const kernel = (shortName, share, line) => ({ shortName, share, launches: 200, totalNs: share * 8e8, line });
const watching = (pid, more) => ({
  pid,
  command: ['/opt/env/bin/python', '/home/user/job/train.py', '--steps', '900'],
  state: 'watching',
  windowNs: 1e9,
  busyShare: 0.8,
  launchesPerSecond: 48210,
  stepNs: 112e6,
  kernels: [
    kernel('attend', 0.6, { file: '/job/model.cu', line: 41, share: 0.62, text: 'sum += a[i];' }),
    kernel('gemm', 0.3),
  ],
  distinctKernels: 7,
  warnings: [],
  ...more,
});
const draw = (processes, chosenPid, width = 80, height = 24) =>
  topScreen({ processes, chosenPid, absence: ['Nothing.'] }, { ...screenFor({}), width, height });

test('it lists each process, and the kernels of the chosen one. What is not known is not 0', () => {
  const bare = { command: ['./app'], warnings: [] };
  const processes = [
    watching(4100, { rank: 0 }),
    watching(4101, { rank: 1, stepNs: undefined, busyShare: undefined, launchesPerSecond: 0.25 }),
    { ...bare, pid: 4102, rank: 2, state: 'watching', unfinishedNs: 12e9 },
    { ...bare, pid: 4194304, state: 'held', holder: 77 },
  ];
  expect(draw(processes, 4100, 80, 12).join('\n')).toMatchInlineSnapshot(`
    "      PID  Rank  GPU busy  Launches/s     Step  Command
    >    4100     0       80%      48,210   112 ms  python train.py --steps 900
         4101     1         -        0.25        -  python train.py --steps 900
         4102     2   no work seen to end for 12 s  ./app
      4194304     -                     held by 77  ./app

      Share  Launches/s     Mean  Kernel of 4100, and its costliest line
        60%         200  2.40 ms  attend
              62% at model.cu:41  sum += a[i];
        30%         200  1.20 ms  gemm
    … and 5 more kernels with 10% of the time
    ↑↓ choose · q quit · Watching costs a program what recording does."
  `);
  expect(topLines({ processes }, new Date(2030, 0, 1, 9, 5, 7)).join('\n')).toMatchInlineSnapshot(`
    "09:05:07  pid 4100  rank 0  busy 80%  launches/s 48,210  step 112 ms  python train.py --steps 900
    09:05:07  pid 4100  rank 0  kernel 60%  attend  62% at model.cu:41
    09:05:07  pid 4100  rank 0  kernel 30%  gemm
    09:05:07  pid 4101  rank 1  launches/s 0.25  python train.py --steps 900
    09:05:07  pid 4101  rank 1  kernel 60%  attend  62% at model.cu:41
    09:05:07  pid 4101  rank 1  kernel 30%  gemm
    09:05:07  pid 4102  rank 2  no work seen to end for 12 s  ./app
    09:05:07  pid 4194304  held by 77  ./app"
  `);
});

test.each([
  [80, 24],
  [200, 60],
  [30, 6],
  [1, 1],
])('64 ranks with long, wide and hostile names fit %i by %i', (width, height) => {
  const name = `模型\x1b[2J\r\n\x9b5A${'std::vector<'.repeat(500)}`;
  const line = { file: `/${name}.cu`, line: 1, share: 1, text: name };
  const kernels = Array.from({ length: 10 }, () => kernel(name, 0.05, line));
  const processes = Array.from({ length: 64 }, (_, rank) =>
    watching(1000 + rank, { rank, command: ['訓'.repeat(99), name], kernels, distinctKernels: 300, warnings: [name] }),
  );
  for (const chosenPid of [1000, 1031, 1063]) {
    const rows = draw(processes, chosenPid, width, height);
    expect(rows).toHaveLength(height);
    for (const row of rows) expect(row.replace(/\p{Script=Han}/gu, '..').length).toBeLessThanOrEqual(width);
    expect(rows.join('')).not.toMatch(/\p{Cc}/u);
    if (height > 1) expect(rows.join('\n')).toMatch(new RegExp(`^> +${chosenPid} `, 'm'));
    if (height >= 24) expect(rows.join('\n')).toMatch(/of 64\)[\s\S]*100% at[\s\S]*more kernels[\s\S]*!\s模型/);
  }
  expect(topLines({ processes }, new Date()).join('')).not.toMatch(/\p{Cc}/u);
});

test('a character takes none, one or two columns', () => {
  expect(clipColumns('e\u0301e\u0301e\u0301', 3)).toBe('e\u0301e\u0301e\u0301');
  expect(clipColumns('학습🚀', 6)).toBe('학습🚀');
  expect(clipColumns('학습🚀', 5)).toBe('학습…');
  expect(clipColumns('학습🚀', 4)).toBe('학…');
});
