// What standby, a window and the ring cost on a real GPU. Name some of: asleep, training, waking, ring, flat.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { medianOf } from '../dist/base/collections.js';
import { BUILD_FOLDER, buildExamples, HOTWARP } from '../test/support/examples.js';
import { pythonThen, startAnswering, takeWindow } from '../test/support/gpu-standby.js';
import { scratchFolder } from '../test/support/run.js';
import { cutShortAfter, interleaved, megabytesOf, printed, timeCommand, verdict } from './measure.js';

const STANDBY = { standby: true };
const TRAINING_LOOP = `for line in sys.stdin:
    start = time.perf_counter()
    train(8)
    print(f"ms_per_step={(time.perf_counter() - start) / 8 * 1e3}")`;
/** Long enough for the collector to see that one thread makes all calls. */
const SETTLING_MS = 300;

/** Each contender is several live processes, which are timed in turn before the first window and after the tenth. */
async function compareAsleep(command, figure, ready, rounds) {
  const startAll = (settings) => Promise.all([0, 1, 2].map(() => startAnswering(command, settings, ready)));
  const [bare, standby] = await Promise.all([startAll(), startAll(STANDBY)]);
  const inTurn =
    (programs, turn = 0) =>
    async () =>
      printed(figure)(await programs[turn++ % programs.length].ask());
  const compare = async (when) => {
    const medians = await interleaved(rounds, { bare: inTurn(bare), standby: inTurn(standby) });
    verdict(
      `${when}, ${medians.standby.toFixed(2)} against ${medians.bare.toFixed(2)}`,
      medians.standby / medians.bare,
      1.02,
    );
  };
  await compare('before the first window');
  for (const program of standby) {
    for (let window = 0; window < 10; window++) {
      await Promise.all([takeWindow(program, 20), program.ask()]);
      for (const endMs = performance.now() + SETTLING_MS; window === 9 && performance.now() < endMs; )
        await program.ask();
    }
    await program.ask();
  }
  await compare('after ten');
  for (const { child } of [...bare, ...standby]) child.stdin.end();
}

async function waking() {
  for (const words of [['1'], ['3', 'graph']]) {
    const server = await startAnswering(['./serving', ...words], STANDBY);
    const [delaysMs, pausesMs] = [[], []];
    await server.ask('pause');
    for (let window = 0; window < 6; window++) {
      const { kernels, askedNs } = await takeWindow(server, 30);
      await sleep(SETTLING_MS);
      delaysMs.push(kernels.reduce((least, { startNs }) => Math.min(least, Number(startNs - askedNs) / 1e6), Infinity));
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
  const medians = await interleaved(3, {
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
  asleep: () => compareAsleep(['./launches-on-demand', '30000'], 'us_per_launch', /^kernels/, 15),
  training: () => compareAsleep(pythonThen('train.py plain small', TRAINING_LOOP), 'ms_per_step', undefined, 15),
  waking,
  ring,
  flat,
};

await buildExamples(['launches', 'launches-on-demand', 'serving']);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS)) {
  console.log(name);
  await BENCHMARKS[name]();
}
