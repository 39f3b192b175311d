// What recording costs on a real GPU, beside NVIDIA's tools. Usage: overhead.js [--rounds N] [--against FOLDER] [benchmark...]
// FOLDER is another build of hotwarp, for the benchmark `change`.
// NSYS names Nsight Systems if it is not on the PATH.

import { rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { medianOf } from '../dist/model/collections.js';
import { findCudaTool } from '../dist/record/search-paths.js';
import { BUILD_FOLDER, buildExamples, HOTWARP, nvidiaOpenCl } from '../test/support/examples.js';
import { scratchFolder } from '../test/support/run.js';
import {
  cutShortAfter,
  held,
  interleaved,
  printed,
  StallError,
  timeCommand,
  unlessStalled,
  verdict,
} from './measure.js';

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '5' }, against: { type: 'string' } },
  allowPositionals: true,
});
const rounds = Number(values.rounds);
const profile = join(BUILD_FOLDER, 'bench.hotwarp');
const [nsys, ncu] = [process.env.NSYS ?? findCudaTool('nsys', process.env), findCudaTool('ncu', process.env)];
const hotwarpTo = (output) => [...HOTWARP, '-f', '-o', output];
const HOTWARP_RECORD = hotwarpTo(profile);

function time(command, env) {
  const running = timeCommand(command, { cwd: BUILD_FOLDER, env });
  return unlessStalled(running, running.child);
}

/** Nsight Systems takes long to save what it recorded, and sometimes never ends, so it is stopped before that. */
async function underNsys(command, figure) {
  const folder = scratchFolder();
  const wrapper = [nsys, 'profile', '-o', join(folder, 'run'), '-t', 'cuda,nvtx', '-s', 'none'];
  const running = timeCommand([...wrapper, ...command], { cwd: BUILD_FOLDER, env: { TMPDIR: folder } });
  const result = await unlessStalled(cutShortAfter(figure, running), running.child);
  // The driver goes on clearing up after a killed program.
  await setTimeout(1000);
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

// Importing PyTorch takes far longer than training. So all runs import at once, and then train one at a time.
const HELD_TRAINING = `import os, runpy, time, torch._dynamo
open(os.environ["GATE"], "w").close()
while os.path.exists(os.environ["GATE"]):
    if not os.path.exists("/proc/${process.pid}"): raise SystemExit
    time.sleep(0.1)
runpy.run_path("train.py")`;
/** Its last line marks the moment when the program has gone. */
const ANNOUNCING_EXIT = ['sh', '-c', '"$@"; echo gone', 'sh'];

async function training(size, withPeer) {
  const delays = [];
  const start = (wrapperFor) => {
    const output = join(scratchFolder(), 'run');
    return held(
      [...wrapperFor(output), ...ANNOUNCING_EXIT, 'python', '-c', HELD_TRAINING, 'plain', size],
      `${output}.gate`,
      { cwd: BUILD_FOLDER },
    );
  };
  const startAll = (wrapperFor) => Promise.all(Array.from({ length: rounds }, () => start(wrapperFor)));
  const [bare, ours] = await Promise.all([startAll(() => []), startAll(hotwarpTo)]);
  const stepMs = printed('ms_per_step');
  const contenders = {
    bare: async () => stepMs(await bare.pop()()),
    hotwarp: async () => {
      const result = await ours.pop()();
      delays.push(result.stderrSeconds - result.stdoutSeconds);
      return stepMs(result);
    },
    nsys: withPeer && nsys && (() => underNsys(['python', 'train.py', 'plain', size], 'ms_per_step')),
  };
  const medians = await interleaved(rounds, contenders);
  verdict("seconds from the program's exit to the report", medianOf(delays), 2);
  return medians;
}

const BENCHMARKS = {
  async launches() {
    const medians = await sideBySide(['./launches'], 'us_per_launch');
    verdict('launches.cu, what we add over what Nsight Systems adds', addedBeside(medians), 1.3);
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
  async large() {
    const { bare, hotwarp } = await training('large', false);
    verdict('train.py large, over bare', hotwarp / bare, 1.02);
  },
  async small() {
    verdict(
      'train.py small, what we add over what Nsight Systems adds',
      addedBeside(await training('small', true)),
      0.5,
    );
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
