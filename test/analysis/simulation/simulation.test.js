// The simulator's rules, each on a timeline small enough to work out by hand. Times are in microseconds.

import { expect, test } from 'vitest';
import { withProfile } from '../../support/run.js';
import { SpoolBuilder, US } from '../../support/spool-builder.js';

/** Calls take 5 µs, and work starts 3 µs after its call or 1 µs after the work that it awaits. */
class Program {
  spool = new SpoolBuilder();
  correlation = 0;

  call(name, from, to = from + 5, thread = 1) {
    this.spool.call(name, from * US, to * US, { correlation: ++this.correlation, thread });
    return this;
  }

  kernel(name, from, to, where) {
    this.spool.kernel(name, from * US, to * US, { correlation: this.correlation, blocks: 8, ...where });
    return this;
  }

  launch(name, at, from, to, { thread, ...where } = {}) {
    return this.call('cudaLaunchKernel', at, at + 5, thread).kernel(name, from, to, where);
  }

  copy(bytes, from, to, where) {
    this.spool.copy(bytes, from * US, to * US, { correlation: this.correlation, ...where });
    return this;
  }

  wait(name, kind, from, to, what) {
    this.call(name, from, to).spool.wait(kind, from * US, to * US, { correlation: this.correlation, ...what });
    return this;
  }

  sync(from, to) {
    return this.wait('cudaDeviceSynchronize', 'device', from, to);
  }

  record(event, stream, at) {
    this.call('cudaEventRecord', at).spool.eventRecord(event, { correlation: this.correlation, stream });
    return this;
  }

  use(action) {
    return withProfile(this.spool.save(), action);
  }

  /** What each change saves by itself, in hundreds of microseconds. */
  savings(...changes) {
    return this.use(async (profile) => {
      const results = await Promise.all(changes.map((change) => profile.whatif([change].flat())));
      expect(Math.abs(results[0].replay.error)).toBeLessThan(0.01);
      return results.map(({ predictions }) => Math.round(predictions[0].savingNs / (100 * US)) + 0);
    });
  }
}

const faster = (kernels, factor = 2) => ({ kind: 'speed-up-kernels', kernels, factor });

test('a kernel gains only until another stream is the longer one', async () => {
  const program = new Program()
    .launch('long', 0, 8, 10_008, { stream: 1 })
    .launch('short', 10, 18, 8018, { stream: 2 })
    .sync(20, 10_012);
  expect(await program.savings(faster('long'), faster('short'), faster(undefined), faster('short', 0.5))).toEqual([
    20, 0, 50, -60,
  ]);
});

test.for([
  ['gains from a faster kernel, since its launch waits for a download into pageable memory', false, 10],
  ['gains nothing where a slow launch outlasts work that it does not wait for', true, 0],
])('a graph of short work %s', async ([, isPinned, saving]) => {
  const program = new Program();
  for (let at = 0; at < 200 * 30; at += 30)
    program
      .call('cudaGraphLaunch', at, at + 24)
      .kernel('k', at + 6, at + 16, { graph: 1, node: 1 })
      .copy(8, at + 18, at + 20, { isDownload: true, isPinned, graph: 1, node: 2 })
      .sync(at + 25, at + 27);
  expect(await program.savings(faster('k'))).toEqual([saving]);
});

test("a graph's launch waits for the nodes up to a download into pageable memory, and not for later ones", async () => {
  const program = new Program()
    .call('cudaGraphLaunch', 0, 4020)
    .kernel('before', 8, 4008, { graph: 1, node: 1 })
    .copy(8, 4010, 4012, { isDownload: true, graph: 1, node: 2 })
    .kernel('after', 4021, 5021, { graph: 1, node: 3 })
    .launch('last', 6020, 6028, 7028)
    .sync(6030, 7032);
  expect(await program.savings(faster('before'), faster('after'))).toEqual([20, 0]);
});

test('the simulation does not follow a start that nothing explains', async () => {
  const program = new Program().launch('a', 0, 8, 1008).launch('b', 10, 9000, 10_000).sync(20, 10_004);
  const { replay, warnings } = await program.use((profile) => profile.whatif());
  expect(Math.round(replay.replayedSpanNs / (100 * US))).toBe(20);
  expect(warnings).toEqual([expect.stringMatching(/80% shorter than the recording/)]);
});

const acrossStreams = (program) =>
  program
    .launch('producer', 0, 8, 2008, { stream: 1 })
    .record(5, 1, 10)
    .launch('bystander', 20, 2009, 3009, { stream: 1 })
    .wait('cudaStreamWaitEvent', 'stream waits for event', 30, 35, { stream: 2, event: 5 })
    .launch('consumer', 40, 2009, 6009, { stream: 2 })
    .wait('cudaStreamSynchronize', 'stream', 50, 6013, { stream: 2 })
    .call('cudaMalloc', 7000, 7100);

test('an event stands for the work before it, not for its whole stream', async () => {
  expect(await acrossStreams(new Program()).savings(faster('producer'), faster('bystander', 0.25))).toEqual([10, 0]);
});

test('the critical path is a chain of segments with their places', async () => {
  const { segments, totals, startNs, endNs } = await acrossStreams(new Program()).use((own) => own.criticalPath());
  expect(segments.map((own) => [own.kind, own.name, (own.endNs - own.startNs) / US, own.thread, own.stream])).toEqual([
    ['call', 'cudaLaunchKernel', 5, 1, undefined],
    ['latency', 'producer', 3, undefined, 1],
    ['kernel', 'producer', 2000, undefined, 1],
    ['latency', 'consumer', 1, undefined, 2],
    ['kernel', 'consumer', 4000, undefined, 2],
    ['call', 'cudaStreamSynchronize', 4, 1, undefined],
    ['host', undefined, 987, 1, undefined],
    ['call', 'cudaMalloc', 100, 1, undefined],
  ]);
  expect(endNs - startNs).toBe(7100 * US);
  const named = (wanted) => totals.find(({ name }) => name === wanted);
  expect(named('bystander')).toMatchObject({ timeNs: 0, totalNs: 1000 * US });
  expect(named('cudaStreamSynchronize').waitingNs).toBe(5959 * US);
});

test('a wait between streams that was not recorded is inferred, and counted', async () => {
  const program = new Program()
    .launch('first', 0, 8, 2008, { stream: 1 })
    .launch('second', 10, 2009, 3009, { stream: 2 })
    .sync(20, 3012);
  expect(await program.savings(faster('first'))).toEqual([10]);
  expect((await program.use((profile) => profile.whatif())).replay.inferredDependencies).toBe(1);
});

test('kernels that each fill the GPU take turns, whatever their streams', async () => {
  const program = new Program()
    .launch('first', 0, 8, 2008, { stream: 1, blocks: 5000 })
    .launch('second', 3000, 3008, 5008, { stream: 2, blocks: 5000 })
    .sync(3010, 5012);
  expect(await program.savings({ kind: 'speed-up-host', factor: 1000 })).toEqual([10]);
});

test('a launch that waited for room in the queue gets faster with the GPU', async () => {
  const program = new Program();
  let now = 0;
  for (let launch = 0; launch < 1000; launch++) {
    const returned = Math.max(now + 5, 8 + (launch - 200) * 101);
    program.call('cudaLaunchKernel', now, returned).kernel('step', 8 + launch * 101, 108 + launch * 101);
    now = returned + 1;
  }
  expect(await program.sync(now, 101_012).savings(faster('step'))).toEqual([500]);
});

test('a thread that waits for another goes on when that has finished', async () => {
  const program = new Program();
  for (const at of [0, 10, 20]) program.launch('forward', at, at + 8, at + 9);
  for (const at of [100, 110])
    program.launch('backward', at, 108 + (at - 100) * 400, 4107 + (at - 100) * 400, { thread: 2 });
  program.call('cudaStreamSynchronize', 120, 8110, 2).launch('update', 8150, 8158, 8258).sync(8160, 8260);
  expect(await program.savings(faster('backward'))).toEqual([40]);
});

test.for([
  ['polls gains', 1020, 25],
  ['computes for longer gains nothing', 1400, 0],
])('a faster kernel beside a host that %s', async ([, period, saving]) => {
  const program = new Program();
  for (let step = 0; step < 5; step++) program.launch('work', step * period, step * period + 8, step * period + 1008);
  expect(await program.call('cudaMalloc', 5 * period).savings(faster('work'))).toEqual([saving]);
});

/** Each of four steps uploads for 2 ms, computes for 3, downloads for 1, and then prepares the next for 1. */
function steps() {
  const program = new Program();
  for (let at = 0; at < 28_000; at += 7000) {
    program.call('cudaMemcpy', at, at + 2010).copy(10e6, at + 10, at + 2010);
    program.launch('work', at + 2012, at + 2020, at + 5000);
    program.call('cudaMemcpy', at + 2020, at + 6005).copy(5e6, at + 5005, at + 6005, { isDownload: true });
  }
  return program;
}

test('copies are pinned, and chosen by their direction', async () => {
  const pin = { kind: 'pin-copies', bytesPerSecond: 10e9 };
  expect(await steps().savings(pin, { ...pin, matching: 'DtoH' })).toEqual([60, 20]);
});

test('overlapped copies leave the kernels, the first upload and the last download', async () => {
  const [saving] = await steps().savings({ kind: 'overlap-copies' });
  expect(saving).toBe(270 - (20 + 4 * 30 + 10));
});

test('one wait of two is removed, and a miss lists the waits', async () => {
  const program = new Program();
  for (let at = 0; at < 15_000; at += 5000) {
    program.launch('big', at, at + 8, at + 2000).sync(at + 10, at + 2002);
    program.launch('small', at + 3000, at + 3008, at + 3500).sync(at + 3010, at + 3502);
  }
  expect(await program.savings({ kind: 'remove-waits', matching: 'after big' })).toEqual([30]);
  await expect(program.savings({ kind: 'remove-waits', matching: 'huge' })).rejects.toThrow(
    'Seen: cudaDeviceSynchronize after big and cudaDeviceSynchronize after small.',
  );
});

test('work with no calls keeps its gaps, and the result says so', async () => {
  const program = new Program().kernel('a', 0, 1000).kernel('a', 3000, 4000);
  expect(await program.savings(faster('a'))).toEqual([10]);
  expect((await program.use((profile) => profile.whatif())).warnings).toEqual([expect.stringMatching(/no host calls/)]);
});

test('what a blocking download spends after its copy neither delays the copy nor counts as waiting', async () => {
  const program = new Program()
    .launch('k', 0, 8, 1008)
    .call('cudaMemcpy', 10, 3108)
    .copy(1 << 20, 1108, 2108, { isDownload: true });
  await program.use(async (profile) => {
    const { replay, predictions } = await profile.whatif([{ kind: 'speed-up-copies', factor: 2 }]);
    expect([replay.replayedSpanNs, predictions[0].savingNs]).toEqual([2100 * US, 500 * US]);
    const { totals } = await profile.criticalPath();
    expect(totals.find(({ name }) => name === 'cudaMemcpy').waitingNs).toBe(1998 * US);
  });
});
