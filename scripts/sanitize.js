// Records 16 threads of OpenCL on PoCL, and of the fake CUDA, with the collector built under each sanitizer. Then
// it takes windows of both on standby, and from a flight recorder.
// Usage: node scripts/sanitize.js [--standby-only] [address] [thread]

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ensureCollector } from '../dist/record/collector-build.js';
import { ROOT } from '../test/support/examples.js';
import { buildFakes } from '../test/support/global-setup.js';
import { OPENCL_ENV } from '../test/support/opencl.js';
import { hotwarp, recorded, scratchFolder } from '../test/support/run.js';
import { connectTo, readRing, until } from '../test/support/standby-socket.js';
import { cuptiHeaders, hasOpenCl } from '../test/support/tools.js';

const SANITIZERS = {
  // What the collector's threads use is never freed, since they outlive the program's exit handlers.
  address: { marker: '__asan_report_', options: { ASAN_OPTIONS: 'detect_leaks=0:detect_stack_use_after_return=1' } },
  thread: {
    marker: '__tsan_write',
    options: { TSAN_OPTIONS: `suppressions='${join(ROOT, 'test/fakes/thread-sanitizer.supp')}'` },
  },
};
const CUDA_STEPS = 'init push:all threads:16:5000 sample:threaded:0:5 other call:cudaDeviceSynchronize:0 sleep:300 pop';
const CASES = [
  { name: 'OpenCL', command: ['opencl_cases', 'queues'], launches: 80_000 },
  { name: 'CUDA', command: ['program', ...CUDA_STEPS.split(' ')], launches: 80_000 },
];

const SERVERS = [
  { name: 'OpenCL', command: ['opencl_loop'] },
  { name: 'CUDA', command: ['program', 'init', 'push:all', 'serve:threaded:4:200', 'pop'] },
];
const STANDBY_FLAGS = [['--standby'], ['--standby', '--keep-last', '300ms']];
const WINDOWS = 6;
const STANDBY_TIMEOUT_MS = 120_000;

/** Prints the outcome of a run, and returns whether it passed. */
function judge(title, { status, stderr }, seen, wanted, unit) {
  const reports = stderr.match(/(ERROR|WARNING|FATAL): \w+Sanitizer/g)?.length ?? 0;
  console.log(`${title}: ${reports} reports, ${seen} of ${wanted} ${unit}, status ${status}`);
  const passes = reports === 0 && status === 0 && seen === wanted;
  if (!passes) console.error(stderr);
  return passes;
}

/** Each window has a rival. Every other one is dropped without a word, and the program ends within the last. */
async function takeWindows(sockets, server, counts) {
  const hasEnded = () => server.exitCode !== null || server.signalCode !== null;
  const waitFor = (check) => until(() => check() || (hasEnded() && Promise.reject(new Error('The program ended.'))));
  const socket = await waitFor(
    () => existsSync(sockets) && readdirSync(sockets).find((name) => /\.socket$/.test(name)),
  );
  for (let window = 1; window <= WINDOWS; ++window) {
    const [client, rival] = await Promise.all([0, 1].map(() => connectTo(sockets, Number.parseInt(socket, 10))));
    const { segment, timeNs } = await client.ask('wake');
    const { kind } = await rival.ask('wake');
    await waitFor(() => readRing(client.hello.folder, segment).kernels.some(({ startNs }) => startNs > BigInt(timeNs)));
    if (kind === 'busy') ++counts.windows;
    client.tell(`have ${segment + 1}`);
    if (window === WINDOWS) return;
    if (window % 2 === 0) await client.ask('sleep');
    for (const each of [client, rival]) each.close();
  }
}

async function passesOnStandby(title, command, flags, env) {
  const cwd = scratchFolder();
  const sockets = join(cwd, 'sockets');
  const options = { cwd, env: { ...env, HOTWARP_STANDBY_FOLDER: sockets }, input: null, timeout: STANDBY_TIMEOUT_MS };
  const running = hotwarp(['record', '-q', ...flags, ...command], options);
  const counts = { windows: 0 };
  await takeWindows(sockets, running.child, counts).catch((error) => console.error(error.message));
  running.child.stdin.end();
  return judge(`${title}, ${flags.join(' ')}`, await running, counts.windows, WINDOWS, 'windows');
}

async function passesUnder(sanitizer, cases) {
  const { marker, options } = SANITIZERS[sanitizer];
  const flags = [`-fsanitize=${sanitizer}`, '-g1', '-O1', '-fno-omit-frame-pointer'];
  const env = { ...OPENCL_ENV, ...options, HOTWARP_CXXFLAGS: flags.join(' '), FAKE_MACHINE: String(process.pid) };
  const { library } = await ensureCollector(cuptiHeaders, { ...process.env, ...env });
  if (!readFileSync(library).includes(marker)) throw new Error(`${library} was built without the sanitizer.`);
  // A sanitizer's runtime must come with the program, and knows only of the locks and atomics in code built with it.
  const fakes = scratchFolder();
  await buildFakes(fakes, ...flags);
  Object.assign(env, { HOTWARP_CUPTI: fakes, LD_LIBRARY_PATH: `${fakes}/lib:${fakes}/lib/nvml` });

  const built = ([program, ...words]) => [join(fakes, program), ...words];
  const results = [];
  for (const { name, command, launches } of cases) {
    const result = await recorded(built(command), { flags: ['-q'], env });
    results.push(judge(`${sanitizer}, ${name}`, result, result.report.totals.kernelLaunches, launches, 'launches'));
  }
  for (const { name, command } of SERVERS)
    for (const flags of STANDBY_FLAGS)
      results.push(await passesOnStandby(`${sanitizer}, ${name}`, built(command), flags, env));
  return results.every(Boolean);
}

const { values, positionals } = parseArgs({ options: { 'standby-only': { type: 'boolean' } }, allowPositionals: true });
const cases = values['standby-only'] ? [] : CASES;
const wanted = positionals.length > 0 ? positionals : Object.keys(SANITIZERS);
if (!wanted.every((name) => name in SANITIZERS)) throw new Error(`Choose from ${Object.keys(SANITIZERS).join(', ')}.`);
if (!hasOpenCl) throw new Error("This needs PoCL and CUPTI's headers: sh scripts/setup.sh --tests");
for (const sanitizer of wanted) if (!(await passesUnder(sanitizer, cases))) process.exitCode = 1;
