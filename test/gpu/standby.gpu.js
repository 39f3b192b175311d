// Windows of running programs on a real GPU. SAVE_FIXTURES=FOLDER keeps the profiles.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { printed } from '../../bench/measure.js';
import { BUILD_FOLDER, buildExamples } from '../support/examples.js';
import { assertNoThreadIsLost, hotLinesAreMarked } from '../support/expectations.js';
import { pythonThen, startAnswering, takeWindow } from '../support/gpu-standby.js';
import { hotwarp, recorded, reportOf, scratchFolder, withProfile } from '../support/run.js';

const STANDBY = { standby: true };
/** A test that is stuck fails, and its programs are killed. */
const within = (seconds) => ({ timeout: seconds * 1000 });
const folder = process.env.SAVE_FIXTURES ?? scratchFolder();
const LLAMA_LOOP = `import select
sys.stdin.readline()
first, answers, changed = answer(4), 0, 0
print("answering")
while not select.select([sys.stdin], [], [], 0)[0]:
    answers, changed = answers + 1, changed + (answer(4) != first)
print(f"answers={answers} changed={changed}")`;
const TRAINING_LOOP = `sys.stdin.readline()
print("training")
while True: train(1)`;

let startingLlama, startingTraining;
before(async () => {
  await buildExamples(['serving', 'zoo']);
  // Loading these takes longer than several other tests.
  startingLlama = startAnswering(pythonThen('ml/llama.py no-cudnn', LLAMA_LOOP), STANDBY);
  startingTraining = startAnswering(pythonThen('train.py plain small', TRAINING_LOOP), STANDBY);
  Promise.allSettled([startingLlama, startingTraining]);
});

after(() => Promise.all([startingLlama, startingTraining].map(async (each) => (await each).child.kill('SIGKILL'))));

async function start(context, command, settings = STANDBY, ready = undefined) {
  const program = await startAnswering(command, settings, ready);
  context.after(() => program.child.kill('SIGKILL'));
  return program;
}

async function attachTo(context, { child, env }, name, ...flags) {
  const path = join(folder, `${name}.hotwarp`);
  const attaching = hotwarp(['attach', String(child.pid), '-f', '-o', path, ...flags], { env });
  context.after(() => attaching.child.kill('SIGKILL'));
  const { status, stdout, stderr } = await attaching;
  context.diagnostic(stderr + stdout);
  assert.equal(status, 0, stderr);
  return path;
}

/** The program itself counts what it launched between the window's edges. Resolves to what is wrong. */
async function problemsOfWindow(server, milliseconds) {
  const { kernels, calls, openedNs, closedNs } = await takeWindow(server, milliseconds);
  const counts = await server.ask(`count ${openedNs} ${closedNs}`);
  const [fewest, most] = ['within', 'touching'].map((name) => printed(name)(counts));
  const called = new Set(calls.map(({ correlation }) => correlation));
  const tied = kernels.filter(({ correlation, startNs }) => called.has(correlation) && startNs > openedNs - 100_000n);
  const isWhole = tied.length > 0 && tied.length >= fewest && tied.length <= most;
  return isWhole ? [] : [`${tied.length} of ${kernels.length} kernels have calls and times, for ${counts.stdout}`];
}

async function problemsOfWindows(server, count, restMs = 0) {
  const problems = [];
  for (let window = 0; window < count; window++) {
    const startMs = performance.now();
    const found = await problemsOfWindow(server, 20);
    console.log(`Window ${window}: ${Math.round(performance.now() - startMs)} ms ${found}`);
    problems.push(...found);
    await sleep(restMs);
  }
  return problems;
}

/** Every launch has a correlation id of its own, and a kernel with times. `strays` kernels may lack their calls. */
async function checkLaunchesOfWindows(program, { windows, milliseconds, restMs, strays = 0 }) {
  const counts = [];
  for (let window = 0; window < windows; window++) {
    const { kernels, calls } = await takeWindow(program, milliseconds);
    const ran = new Set(kernels.flatMap(({ startNs, correlation }) => (startNs > 0n ? correlation : [])));
    const launched = calls.filter(({ name }) => /Launch/.test(name)).map(({ correlation }) => correlation);
    const lost = launched.filter((id) => !ran.has(id)).length;
    counts.push({ launched: launched.length, distinct: new Set(launched).size, ran: ran.size, lost });
    console.log(`Window ${window}: ${JSON.stringify(counts.at(-1))}`);
    await sleep(restMs);
  }
  const isWhole = ({ launched, distinct, ran, lost }) =>
    launched > 0 && distinct === launched && ran <= launched + strays && lost === 0;
  assert.ok(counts.every(isWhole));
}

async function checkResults(server) {
  const { status, stdout } = await server.finish();
  assert.equal(status, 0, stdout);
}

async function checkZoo(path) {
  await withProfile(path, hotLinesAreMarked('zoo.cu'));
  const report = await reportOf(path);
  assert.ok(report.kernels.every(({ samples }) => samples > 0));
  assertNoThreadIsLost(report);
}

test(
  'a program with one thread survives 30 restarts of CUPTI, and threads that come later',
  within(40),
  async (context) => {
    const restartOften = async () => {
      const server = await start(context, ['./serving', '1'], { ...STANDBY, sampling: false });
      const problems = await problemsOfWindows(server, 30, 280);
      await server.ask('thread');
      await server.ask('thread');
      problems.push(...(await problemsOfWindows(server, 3)));
      await checkResults(server);
      assert.deepEqual(problems, []);
    };
    await Promise.all([restartOften(), restartOften(), restartOften()]);
  },
);

test(
  '100 windows hold every kernel of several threads and graphs, and change no result',
  within(55),
  async (context) => {
    const server = await start(context, ['./serving', '3', 'graph']);
    const problems = await problemsOfWindows(server, 50);
    await server.ask('capture');
    problems.push(...(await problemsOfWindows(server, 50)));
    const { kernels, notices } = await reportOf(await attachTo(context, server, 'threads', '--duration', '500ms'));
    await checkResults(server);
    assert.deepEqual(problems, []);
    // CUPTI does not sample code that was in a graph before it started, and the report must say so.
    assert.equal(
      notices.some(({ code }) => code === 'code-missing'),
      !kernels[0].samples,
    );
  },
);

test('callbacks that go off between windows lose no later launch of any thread', within(40), async (context) => {
  const switchOften = async (threads) => {
    const server = await start(context, ['./serving', threads], { ...STANDBY, sampling: false });
    // The rest is long enough for the threads to gather.
    const problems = await problemsOfWindows(server, 150, 30);
    await checkResults(server);
    assert.deepEqual(problems, []);
  };
  await Promise.all(['3', '3', '8'].map(switchOften));
});

test(
  'code that several threads launch during the first wake is sampled, in later graphs too',
  within(30),
  async (context) => {
    for (let run = 0; run < 4; run++) {
      const server = await start(context, ['./serving', '3']);
      await takeWindow(server, 20);
      await server.ask('capture');
      const { total, outsideKernels } = (await takeWindow(server, 100)).sampleBatches[0];
      await checkResults(server);
      assert.ok(outsideKernels < total / 2, `${outsideKernels} of ${total} samples are in no kernel`);
    }
  },
);

test('--no-deep-sleep wakes among captures, and has lines', within(12), async (context) => {
  const server = await start(context, ['./serving', '1', 'capture'], { ...STANDBY, deepSleep: false });
  const problems = await problemsOfWindows(server, 3);
  const { kernels } = await reportOf(await attachTo(context, server, 'captures', '--duration', '500ms'));
  await checkResults(server);
  assert.deepEqual(problems, []);
  assert.ok(kernels[0].samples > 0 && kernels[0].lines.length > 0);
});

test("zoo.cu's lines are right in a late window, and top shows its costliest", within(50), async (context) => {
  const zoo = await start(context, ['./zoo', '100000'], STANDBY, null);
  await sleep(2000);
  await checkZoo(await attachTo(context, zoo, 'zoo-first', '--duration', '300ms'));
  await sleep(500);
  await checkZoo(await attachTo(context, zoo, 'zoo', '--duration', '300ms'));

  const { stdout } = await hotwarp(['top', String(zoo.child.pid), '--json', '--count', '6'], { env: zoo.env });
  context.diagnostic(stdout);
  const [{ busyShare, kernels }] = JSON.parse(stdout.trim().split('\n').at(-1)).processes;
  assert.ok(busyShare > 0.9);
  assert.equal(kernels[0].shortName, 'pointer_chase');
  assert.match(kernels[0].line.text, /next\[at\]/);
});

test("top's first figures are right, however long a full queue delays the wake", within(45), async (context) => {
  const zoo = await start(context, ['./zoo', '100000'], STANDBY, null);
  await sleep(2000);
  const top = hotwarp(['top', String(zoo.child.pid), '--json'], { env: zoo.env });
  context.after(() => top.child.kill('SIGKILL'));
  for await (const line of createInterface(top.child.stdout)) {
    const [{ windowNs, busyShare, launchesPerSecond }] = JSON.parse(line).processes;
    context.diagnostic(line.slice(0, 300));
    if (windowNs === undefined) continue;
    return assert.ok(busyShare > 0.9 && launchesPerSecond > 0);
  }
  assert.fail('top has ended without figures.');
});

test("zoo.cu's lines are right after sleeping through --delay", within(15), async () => {
  const flags = ['--delay', '2500ms', '--duration', '500ms'];
  const { path } = await recorded(['./zoo', '700'], { cwd: BUILD_FOLDER, flags });
  await checkZoo(path);
});

test('a kernel that does not end is named by a ring, and does not hang a sleeper', within(16), async (context) => {
  const programs = [
    await start(context, ['./serving', '1'], { keepLastNs: 1e9 }),
    await start(context, ['./serving', '1']),
  ];
  for (const program of programs) await program.ask('stall');
  // A standstill counts from two seconds on.
  await sleep(2300);
  const [ring, asleep] = await Promise.all([
    attachTo(context, programs[0], 'stalled-ring'),
    attachTo(context, programs[1], 'stalled-asleep', '--duration', '300ms'),
  ]);
  await Promise.all(programs.map(checkResults));
  assert.match(JSON.stringify((await reportOf(ring)).stuck), /stall/);
  assert.equal((await reportOf(asleep)).totals.kernelLaunches, 0);
});

test('20 windows of llama.py hold every kernel, and change no answer', within(50), async (context) => {
  const llama = await startingLlama;
  await llama.ask();
  await checkLaunchesOfWindows(llama, { windows: 20, milliseconds: 100, restMs: 300 });
  const { kernels, operators } = await reportOf(await attachTo(context, llama, 'llama', '--duration', '1s'));
  const ending = await llama.finish();
  context.diagnostic(ending.stdout);
  assert.deepEqual([ending.status, printed('changed')(ending)], [0, 0]);
  assert.ok(kernels[0].samples > 0 && operators.length > 0);
});

test("20 windows of train.py hold every kernel, of autograd's thread too", within(30), async (context) => {
  const training = await startingTraining;
  await training.ask();
  // CUPTI samples only the kernels that it first meets within a window, so the first one holds whole steps.
  await takeWindow(training, 500);
  // A kernel at the window's very edge can lack its call.
  await checkLaunchesOfWindows(training, { windows: 20, milliseconds: 60, restMs: 100, strays: 1 });
  const report = await reportOf(await attachTo(context, training, 'training', '--duration', '500ms'));
  training.child.kill('SIGKILL');
  assert.ok(report.kernels[0].samples > 0);
  assertNoThreadIsLost(report);
});
