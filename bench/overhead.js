// What recording costs on a real GPU, beside NVIDIA's tools. Usage: overhead.js [--rounds N] [--against FOLDER] [benchmark...]
// FOLDER is another build of hotwarp, for the benchmark `change`.
// NSYS names Nsight Systems if it is not on the PATH.

import { rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { medianOf } from '../dist/base/collections.js';
import { findCudaTool } from '../dist/base/search-paths.js';
import { BUILD_FOLDER, buildExamples, HOTWARP, nvidiaOpenCl, ROOT } from '../test/support/examples.js';
import { startHeldScript } from '../test/support/ml-runs.js';
import { reportOf, scratchFolder } from '../test/support/run.js';
import { cutShortAfter, interleaved, printed, StallError, timeCommand, unlessStalled, verdict } from './measure.js';

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '5' }, against: { type: 'string' } },
  allowPositionals: true,
});
const rounds = Number(values.rounds);
const profile = join(BUILD_FOLDER, 'bench.hotwarp');
const [nsys, ncu] = [process.env.NSYS ?? findCudaTool('nsys', process.env), findCudaTool('ncu', process.env)];
const hotwarpTo = (output) => [join(ROOT, 'bin/hotwarp'), '-f', '-o', output];
const HOTWARP_RECORD = hotwarpTo(profile);

function time(command, env) {
  const running = timeCommand(command, { cwd: BUILD_FOLDER, env });
  return unlessStalled(running, running.child);
}

const nsysTo = (output) => [nsys, 'profile', '-o', output, '-t', 'cuda,nvtx', '-s', 'none', '--cuda-graph-trace=node'];
/** The driver goes on clearing up after a killed program. */
const CLEARING_UP_MS = 1000;

/** Nsight Systems takes long to save what it recorded, and sometimes never ends, so it is stopped before that. */
async function underNsys(command, figure) {
  const folder = scratchFolder();
  const running = timeCommand([...nsysTo(join(folder, 'run')), ...command], {
    cwd: BUILD_FOLDER,
    env: { TMPDIR: folder },
  });
  const result = await unlessStalled(cutShortAfter(figure, running), running.child);
  await setTimeout(CLEARING_UP_MS);
  rmSync(folder, { recursive: true, force: true });
  return printed(figure)(result);
}

function sideBySide(command, figure, { withPeer = true, env } = {}) {
  const measure = (wrapper) => async () => printed(figure)(await time([...wrapper, ...command], env));
  return interleaved(rounds, {
    bare: measure([]),
    hotwarp: measure(HOTWARP_RECORD),
    nsys: withPeer && nsys && (() => underNsys(command, figure)),
  });
}

const addedBeside = ({ bare, hotwarp, nsys: peer }) => (hotwarp - bare) / (peer - bare);

function judgeStated(statedNs, measuredNs) {
  console.log(`  stated ${Math.round(statedNs)} ns, measured ${Math.round(measuredNs)} ns`);
  verdict('error of the stated overhead', Math.abs(statedNs / measuredNs - 1), 0.333);
}

const VIT = 'ml/vit.py --amp --compile --nosync';
const FRAMEWORK_RUNS = ['ml/llama.py', VIT, 'ml/triton_kernels.py', 'ml/jax_step.py'];
const NSYS_PEER = nsys && { name: 'nsys', wrapperFor: nsysTo };
const TORCH_PEER = {
  name: 'torch.profiler',
  wrapperFor: () => [],
  around: '__import__("torch").profiler.profile(record_shapes=True, with_stack=True)',
};

/** Resolves to a function that lets it finish, whose result has its `output`. */
async function startHeld(script, wrapperFor, stopsAfter, around) {
  const folder = scratchFolder();
  const output = join(folder, 'run');
  const options = { around, stopsAfter, env: stopsAfter && { TMPDIR: folder } };
  const finish = await startHeldScript(script, wrapperFor(output), `${output}.gate`, options);
  return async () => ({ ...(await finish()), output });
}

const secondsToReport = ({ stderrSeconds, stdoutSeconds }) => stderrSeconds - stdoutSeconds;

/** Resolves to each contender's median time for a step, and the recordings. */
async function training(script, figure, rival) {
  const recordings = [];
  const startAll = (...how) => Promise.all(Array.from({ length: rounds }, () => startHeld(script, ...how)));
  const [bare, ours, peer] = await Promise.all([
    startAll(() => []),
    startAll(hotwarpTo),
    rival && startAll(rival.wrapperFor, figure, rival.around),
  ]);
  const medians = await interleaved(rounds, {
    bare: async () => printed(figure)(await bare.pop()()),
    hotwarp: async () => printed(figure)(recordings[recordings.push(await ours.pop()()) - 1]),
    [rival?.name]: peer && (async () => setTimeout(CLEARING_UP_MS, printed(figure)(await peer.pop()()))),
  });
  verdict("seconds from the program's exit to the report", medianOf(recordings.map(secondsToReport)), 2);
  return { ...medians, recordings };
}

async function besideTorchProfiler(script, figure) {
  const { bare, hotwarp, [TORCH_PEER.name]: peer } = await training(script, figure, TORCH_PEER);
  verdict(`${script}, what we add over what torch.profiler adds`, (hotwarp - bare) / (peer - bare), 0.5);
}

/** The shell and its children, which are copies of `true` outside the system's folders. */
const SHORT_CHILDREN = `TIMEFORMAT='user=%3U kernel=%3S'; cp /bin/true short
{ time for _ in {1..200}; do ./short; done; } 2>&1`;

const BENCHMARKS = {
  async launches() {
    const medians = await sideBySide(['./launches'], 'us_per_launch');
    verdict('launches.cu, what we add over what Nsight Systems adds', addedBeside(medians), 1);
    judgeStated((await reportOf(profile)).overhead.perLaunchNs, (medians.hotwarp - medians.bare) * 1e3);
  },
  async opencl() {
    const env = nvidiaOpenCl();
    const perThousand = printed('ms_per_step')(await time(['./opencl', '50', '100000', 'untimed'], env)) / 100;
    const command = ['./opencl', '400', String(Math.round(1000 / perThousand)), 'untimed'];
    const { bare, hotwarp } = await sideBySide(command, 'ms_per_step', { withPeer: false, env });
    verdict('OpenCL kernels of 1 ms, over bare', hotwarp / bare, 1.02);
  },
  async zoo() {
    const seconds = (command) => async () => (await time(command)).seconds;
    const ours = await interleaved(rounds, {
      hotwarp: seconds([...HOTWARP_RECORD, './zoo']),
      'hotwarp --deep': seconds([...HOTWARP_RECORD, '--deep', './zoo']),
    });
    const peer = await interleaved(1, {
      ncu: ncu && seconds([ncu, '--set', 'full', '--clock-control', 'none', './zoo', '1']),
    });
    verdict('hotwarp ./zoo, over ncu --set full ./zoo 1', ours.hotwarp / peer.ncu, 0.1);
    verdict('hotwarp --deep ./zoo, over the same', ours['hotwarp --deep'] / peer.ncu, 0.25);
  },
  async change() {
    if (!values.against) return;
    const other = [process.execPath, resolve(values.against, 'bin/hotwarp.js'), '-f', '-o', profile];
    const overOther = async (command, figureOf) => {
      const measure = (wrapper) => async () => figureOf(await time([...wrapper, ...command]));
      const medians = await interleaved(rounds, { hotwarp: measure(HOTWARP_RECORD), other: measure(other) });
      return medians.hotwarp / medians.other;
    };
    await time([...other.slice(0, 2), 'doctor']);
    verdict('a launch, over the other build', await overOther(['./launches'], printed('us_per_launch')), 1);
    verdict('hotwarp ./zoo, over the other build', await overOther(['./zoo'], ({ seconds }) => seconds), 1.1);
  },
  async children() {
    const cpuMs = (wrapper) => async () => {
      const result = await time([...wrapper, 'bash', '-c', SHORT_CHILDREN]);
      return 1e3 * (printed('user')(result) + printed('kernel')(result));
    };
    const { bare, hotwarp } = await interleaved(4 * rounds, {
      bare: cpuMs([]),
      hotwarp: cpuMs([...HOTWARP_RECORD, '-q']),
    });
    verdict('the CPU time of 200 short children, over bare', hotwarp / bare, 1.3);
  },
  async large() {
    const { bare, hotwarp } = await training('train.py plain large', 'ms_per_step');
    verdict('train.py large, over bare', hotwarp / bare, 1.02);
  },
  async small() {
    const medians = await training('train.py plain small', 'ms_per_step', NSYS_PEER);
    verdict('train.py small, what we add over what Nsight Systems adds', addedBeside(medians), 0.6);
    const statedNs = [];
    for (const { output } of medians.recordings) {
      const { overhead, ranges } = await reportOf(output);
      statedNs.push((overhead.totalNs - overhead.setUpNs) / ranges.find(({ name }) => name === 'step').count);
    }
    judgeStated(medianOf(statedNs), (medians.hotwarp - medians.bare) * 1e6);
  },
  async vit() {
    const medians = await training(`${VIT} --steps 200`, 'step mean', NSYS_PEER);
    verdict('the compiled ViT step, what we add over what Nsight Systems adds', addedBeside(medians), 1);
  },
  llama: () => besideTorchProfiler('ml/llama.py', 'later_ms_per_token'),
  'eager-vit': () => besideTorchProfiler('ml/vit.py --steps 40', 'median'),
  async reports() {
    const runs = await Promise.all(FRAMEWORK_RUNS.map((script) => startHeld(script, hotwarpTo)));
    for (const [index, finish] of runs.entries())
      verdict(`seconds from the exit of ${FRAMEWORK_RUNS[index]} to its report`, secondsToReport(await finish()), 2);
  },
};

await Promise.all([buildExamples(['zoo', 'launches', 'opencl']), time([...HOTWARP, 'doctor'])]);
for (const name of positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)) {
  console.log(name);
  await BENCHMARKS[name]().catch((error) => {
    if (!(error instanceof StallError)) throw error;
    console.log(error.message);
    process.exitCode = 1;
  });
}
rmSync(profile, { recursive: true, force: true });
// A stalled benchmark leaves runs that wait for their turn. They end when this process does.
process.exit();
