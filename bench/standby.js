// What standby, a window and the ring cost on a real GPU. Arguments choose among the BENCHMARKS.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { medianOf } from '../dist/base/collections.js';
import { BUILD_FOLDER, buildExamples, HOTWARP } from '../test/support/examples.js';
import { pythonThen, startAnswering, takeWindow } from '../test/support/gpu-standby.js';
import { scratchFolder } from '../test/support/run.js';
import { cutShortAfter, interleaved, megabytesOf, printed, timeCommand, verdict } from './measure.js';

const STANDBY = { standby: true };
const LAUNCHES = { figure: 'us_per_launch', ready: /^kernels/ };
const TRAINING_LOOP = `for line in sys.stdin:
    start = time.perf_counter()
    train(8)
    print(f"ms_per_step={(time.perf_counter() - start) / 8 * 1e3}")`;
/** Long enough for the collector to see that one thread makes all calls. */
const SETTLING_MS = 300;

/** Starts that many live processes, bare and on standby. `compare` times them in turn, and gives the ratio. */
async function startRivals(command, { figure, ready, processes, rounds }) {
  const startAll = (settings) =>
    Promise.all(Array.from({ length: processes }, () => startAnswering(command, settings, ready)));
  const [bare, standby] = await Promise.all([startAll(), startAll(STANDBY)]);
  const inTurn =
    (programs, turn = 0) =>
    async () =>
      printed(figure)(await programs[turn++ % programs.length].ask());
  return {
    standby,
    async compare(when) {
      const medians = await interleaved(rounds, { bare: inTurn(bare), standby: inTurn(standby) });
      return [
        `${when}, ${medians.standby.toFixed(2)} against ${medians.bare.toFixed(2)}`,
        medians.standby / medians.bare,
      ];
    },
    end() {
      for (const { child } of [...bare, ...standby]) child.stdin.end();
    },
  };
}

async function takeWindows(programs, count, line) {
  for (const program of programs) {
    for (let window = 0; window < count; window++) await Promise.all([takeWindow(program, 20), program.ask()]);
    for (const endMs = performance.now() + SETTLING_MS; performance.now() < endMs; ) await program.ask(line);
    await program.ask();
  }
}

async function compareAsleep(command, plan) {
  const rivals = await startRivals(command, plan);
  verdict(...(await rivals.compare('before the first window')), 1.02);
  await takeWindows(rivals.standby, 10);
  verdict(...(await rivals.compare('after ten')), 1.02);
  rivals.end();
}

/** These programs keep CUPTI after their first window. */
async function subscribed() {
  for (const [name, words, line] of [
    ['a second thread', [], 't'],
    ['graphs', ['graph']],
  ]) {
    const rivals = await startRivals(['./launches-on-demand', '30000', ...words], {
      ...LAUNCHES,
      processes: 3,
      rounds: 15,
    });
    await takeWindows(rivals.standby, 1, line);
    const [what, ratio] = await rivals.compare(`after a window, with ${name}`);
    console.log(`  → ${what}: ${ratio.toFixed(3)}`);
    rivals.end();
  }
}

/** A program with graphs is traced while it sleeps, so a window can hold kernels from before it opened. */
function firstKernelMs({ kernels, askedNs, openedNs }) {
  const own = kernels.filter(({ startNs }) => startNs >= openedNs);
  return own.reduce((least, { startNs }) => Math.min(least, Number(startNs - askedNs) / 1e6), Infinity);
}

/** zoo.cu keeps 0.8 s of work queued. */
async function fullQueue() {
  const zoo = await startAnswering(['./zoo', '100000'], STANDBY, null);
  await sleep(2000);
  const delaysMs = [];
  for (let window = 0; window < 3; window++) {
    delaysMs.push(firstKernelMs(await takeWindow(zoo, 30)));
    await sleep(SETTLING_MS);
  }
  zoo.child.kill('SIGKILL');
  console.log(`  zoo: first kernel after ${delaysMs.map(Math.round)} ms`);
}

async function waking() {
  for (const words of [['1'], ['3', 'graph']]) {
    const server = await startAnswering(['./serving', ...words], STANDBY);
    const [delaysMs, pausesMs] = [[], []];
    await server.ask('pause');
    for (let window = 0; window < 6; window++) {
      delaysMs.push(firstKernelMs(await takeWindow(server, 30)));
      await sleep(SETTLING_MS);
      pausesMs.push(printed('pause_ms')(await server.ask('pause')));
    }
    await server.finish();
    console.log(
      `  serving ${words.join(' ')}: first kernel after ${delaysMs.map(Math.round)} ms, longest pause ${pausesMs.map(Math.round)} ms`,
    );
    verdict('the longest wait for a first kernel, s', Math.max(...delaysMs) / 1e3, 0.3);
  }
}

async function ring() {
  const under =
    (...words) =>
    async () => {
      const command = [...words, `${BUILD_FOLDER}/launches`, '200000'];
      return printed('us_per_launch')(
        await cutShortAfter('us_per_launch', timeCommand(command, { cwd: scratchFolder() })),
      );
    };
  const medians = await interleaved(8, {
    recording: under(...HOTWARP, '-q'),
    ring: under(...HOTWARP, '-q', '--keep-last', '2s'),
    'before --delay': under(...HOTWARP, '-q', '--delay', '60s'),
    bare: under(),
  });
  verdict('the ring against recording', medians.ring / medians.recording, 1);
}

function gpuMemory() {
  return execFileSync('nvidia-smi', ['--query-gpu=memory.used', '--format=csv,noheader'], { encoding: 'utf8' }).trim();
}

/** A graph makes the launches five times as fast, and so presses the ring harder. */
async function flat() {
  const program = await startAnswering(['./launches-on-demand', '3000000', 'graph'], { keepLastNs: 1e9 }, /^kernels/);
  const [memory, disk] = [[], []];
  for (let millions = 6; millions <= 30; millions += 3) {
    await program.ask();
    memory.push(megabytesOf(program.child.pid, 'VmRSS'));
    disk.push(
      Number.parseInt(execFileSync('du', ['-sb', program.folder], { stdio: ['ignore', 'pipe', 'ignore'] }), 10) / 1e6,
    );
    console.log(
      `  ${millions} million launches: memory ${memory.at(-1).toFixed(0)} MB, disk ${disk.at(-1).toFixed(0)} MB, GPU ${gpuMemory()}`,
    );
  }
  const { kernels } = await takeWindow(program, 0);
  console.log(
    `  ${kernels.filter(({ startNs }) => startNs > 0n).length} of the ring's ${kernels.length} kernels have times`,
  );
  program.child.stdin.end();
  const growthOf = (sizes) => medianOf(sizes.slice(-3)) / medianOf(sizes.slice(0, 3));
  verdict('memory, late against early', growthOf(memory), 1.05);
  verdict('disk, late against early', growthOf(disk), 1.2);
}

const BENCHMARKS = {
  asleep: () => compareAsleep(['./launches-on-demand', '30000'], { ...LAUNCHES, processes: 6, rounds: 48 }),
  training: () =>
    compareAsleep(pythonThen('train.py plain small', TRAINING_LOOP), {
      figure: 'ms_per_step',
      processes: 4,
      rounds: 32,
    }),
  subscribed,
  waking,
  'full-queue': fullQueue,
  ring,
  flat,
};

await buildExamples(['launches', 'launches-on-demand', 'serving', 'zoo']);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS)) {
  console.log(name);
  await BENCHMARKS[name]();
}
