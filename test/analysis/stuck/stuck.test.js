// Jobs that stand still, and healthy ones that must not be said to, as made-up windows.

import { describe, expect, test } from 'vitest';
import { firstScreen } from '../../../dist/cli/screens/first-screen.js';
import { hotwarp, reportOf, scratchFolder, unwrapped } from '../../support/run.js';
import { at, windowed } from '../../support/windows.js';

const plain = (text) => text;
const SCREEN = { width: 100, bold: plain, dim: plain, hot: plain, warning: plain, good: plain };
const ALL_REDUCE = 'ncclDevKernel_AllReduce_Sum_f32_RING_LL';
const Stack = { launch: 1, wait: 2, load: 3, pool: 4 };
const END_MS = 20_000;

/** A rank whose steps take 10 ms, and end with an all-reduce. Its main thread has the number of its process. */
class Rank {
  correlation = 0;
  sequence = 0;

  constructor(rank, { size = 2, communicates = true, ...options } = {}) {
    this.pid = 100 + (rank ?? 0);
    this.communicates = communicates;
    this.spool = windowed({ pid: this.pid, ...options });
    if (rank !== undefined) this.spool.fact({ kind: 'rank', rank, size });
    this.spool.stack(Stack.launch, [['/job/train.py', 'step', 12]]);
    this.spool.stack(Stack.wait, [
      ['/usr/lib/python3/dist-packages/runtime.py', 'cudaStreamSynchronize', 1],
      ['/job/train.py', 'step', 14],
    ]);
    this.spool
      .stack(Stack.load, [['/job/data.py', 'next_batch', 7]])
      .nativeStack(Stack.pool, ['/usr/lib/libgomp.so.1']);
  }

  /** `outcome` is its duration in ms, "untimed", or "unreported" for a launch that has only its call. */
  launch(name, ms, outcome, where = {}) {
    const correlation = ++this.correlation;
    this.spool.call('cudaLaunchKernel', at(ms), at(ms + 0.01), { correlation, thread: this.pid, stack: Stack.launch });
    if (name === ALL_REDUCE)
      this.spool.collective('AllReduce', correlation, 1_000_000, { sequence: this.sequence++, id: where.id });
    const times =
      outcome === 'untimed' ? [undefined, undefined] : [at(ms + 0.02), at(ms + 0.02 + (Number(outcome) || 0))];
    if (outcome !== 'unreported') this.spool.kernel(name, ...times, { correlation, ...where });
    return this;
  }

  steps(count, fromMs = 0, everyMs = 10) {
    for (let step = 0; step < count; step++) {
      this.launch('forward', fromMs + step * everyMs, 5);
      if (this.communicates) this.launch(ALL_REDUCE, fromMs + step * everyMs + 6, 2, { stream: 9 });
    }
    return this;
  }

  waitsIn(stack, systemCall = 'futex') {
    this.spool.blocked(stack, systemCall, at(1000), at(END_MS), this.pid);
    for (const thread of [1, 2, 3]) this.spool.blocked(Stack.pool, 'futex', at(0), at(END_MS), thread);
    return this;
  }

  hangs() {
    this.steps(20).launch('forward', 200, 5).launch(ALL_REDUCE, 206, 'untimed', { stream: 9 });
    return this.launch('update', 207, 'untimed').launch('update', 208, 'untimed').waitsIn(Stack.wait);
  }
}

function saved(ranks, save = ({ spool }, folder) => spool.saveWindow(at(END_MS), folder)) {
  const folder = scratchFolder();
  for (const rank of ranks) save(rank, folder);
  return folder;
}

async function seen(ranks, save) {
  const report = await reportOf(saved(ranks, save));
  const screen = firstScreen(report, SCREEN);
  return { ...report, screen, lead: unwrapped(screen.split('\n\n')[1]) };
}

const alone = (options) => new Rank(undefined, { communicates: false, ...options });

describe('a job that stands still', () => {
  test('of 64 ranks fits a screen, which leads with the one that is behind', async () => {
    const ranks = Array.from({ length: 64 }, (_, rank) => new Rank(rank, { size: 64 }));
    for (const rank of ranks) rank === ranks[37] ? rank.steps(20).waitsIn(Stack.load, 'read') : rank.hangs();
    const { stuck, screen, lead } = await seen(ranks);
    expect(stuck).toMatchObject({ verdict: 'stuck', holdouts: { processes: [37], basis: 'sequence' } });
    expect(stuck.processes[0]).toMatchObject({
      state: 'waiting',
      unfinished: { collective: { operation: 'all_reduce', sequence: 20, bytes: 4e6 }, behind: 2 },
      otherThreads: 3,
    });
    expect(lead).toBe(
      'No GPU work has finished for 19.8 s. Before that, some finished at least every 7.00 ms. ' +
        'Rank 37 has not launched all_reduce #20, in which others wait. ' +
        'rank 37 no launch for 19.8 s the main thread: blocked in read, from next_batch (data.py:7) ' +
        'ranks 0-36 and 38-63 all_reduce #20 of 4.00 MB has not finished for 19.8 s, with 2 more behind it ' +
        'the main thread: blocked in cudaStreamSynchronize, from step (train.py:14)',
    );
    expect(screen.split('\n').length).toBeLessThanOrEqual(42);
  });

  test('is told of by a ring that was opened after SIGKILL, which has only the calls', async () => {
    const ranks = [0, 1].map((rank) => new Rank(rank, { cause: 'ring' }));
    // The first of these has finished, as the other rank shows, but shares a buffer with the second.
    ranks[0].steps(19).launch(ALL_REDUCE, 196, 'unreported').launch(ALL_REDUCE, 206, 'unreported').waitsIn(Stack.wait);
    ranks[1].steps(20).waitsIn(Stack.load);
    const { lead, screen } = await seen(ranks, ({ spool }, folder) => spool.saveUnended(folder));
    expect(lead).toContain('Rank 1 has not launched all_reduce #20');
    expect(lead).toContain('rank 0 the GPU has not reported on all_reduce #20 of 4.00 MB for 19.8 s');
    expect(unwrapped(screen)).toContain('the program was killed, as by SIGKILL');
  });

  test('names a rank that died, in the table too', async () => {
    const folder = saved([new Rank(0).hangs()]);
    new Rank(1).steps(20).spool.fact({ kind: 'end', signal: 11 }, at(201)).saveUnended(folder);
    const { stdout } = await hotwarp(['report', folder, '--section', 'stuck']);
    expect(stdout).toMatch(/0 +100 +host-a +waiting +19.8 s +2 +all_reduce #20 of 4.00 MB\n +1 +101 +host-a +ended/);
    expect(unwrapped(stdout)).toContain('Rank 1 has not launched all_reduce #20, in which others wait.');
  });

  test('blames the rank that waits for nothing, and not one that it holds up in another communicator', async () => {
    const [first, second, third] = [0, 1, 2].map((rank) => new Rank(rank, { size: 3, communicates: false }));
    const reduce = (rank, id, sequence, outcome) =>
      Object.assign(rank, { sequence }).launch(ALL_REDUCE, 10 * sequence + id, outcome, { id, stream: id });
    for (const [rank, id] of [
      [first, 1],
      [second, 1],
      [second, 2],
      [third, 2],
    ])
      reduce(rank, id, 0, 1);
    reduce(first, 1, 1, 'untimed');
    reduce(second, 2, 1, 'untimed');
    expect((await seen([first, second, third])).stuck.holdouts).toMatchObject({ processes: [2], basis: 'sequence' });
  });

  test('names the rank whose own kernel does not end', async () => {
    const spinning = new Rank(1).steps(20).launch('forward', 200, 'untimed').launch(ALL_REDUCE, 206, 'untimed');
    const { lead } = await seen([new Rank(0).hangs(), spinning]);
    expect(lead).toContain('Rank 1 is still in forward, while the others wait in communication.');
    expect(lead).toContain('forward from step (train.py:12) has not finished for 19.8 s, with 1 more behind it');
  });

  test('does not say that a rank goes on whose short window has no work', async () => {
    const brief = new Rank(2, { window: { startNs: at(END_MS - 1000) } });
    const { stuck } = await seen([new Rank(0).hangs(), new Rank(1).steps(20), brief]);
    expect(stuck).toMatchObject({ verdict: 'stuck', holdouts: { processes: [1] } });
    expect(stuck.processes.map(({ state }) => state)).toEqual(['waiting', 'idle', 'unknown']);
  });

  test('in a graph is not cleared by the nodes that did finish', async () => {
    const { spool } = alone().steps(20);
    spool.call('cudaGraphLaunch', at(200), at(201), { correlation: 50 });
    spool.kernel('head', at(201), at(202), { correlation: 50, graph: 1, node: 1 });
    for (const [name, node] of [
      ['tail', 3],
      ['waist', 2],
    ])
      spool.kernel(name, undefined, undefined, { correlation: 50, graph: 1, node });
    expect((await seen([{ spool }])).stuck.processes[0].unfinished).toMatchObject({ name: 'waist', behind: 1 });
  });

  test('in part names the rank that stopped launching while the others go on', async () => {
    const ranks = [0, 1, 2].map((rank) =>
      new Rank(rank, { size: 3, communicates: false }).steps(rank === 1 ? 5 : 200, 0, 100),
    );
    const { stuck, lead, job } = await seen(ranks);
    expect(stuck.verdict).toBe('partly-stuck');
    expect(lead).toContain('Rank 1 has stopped launching, while others go on.');
    expect(job.straggler).toBeUndefined();
  });

  test('and was asleep when it stopped shows its threads, and how to get the kernel', async () => {
    const rank = alone().waitsIn(Stack.wait);
    rank.spool.fact({ kind: 'awake' }, at(0));
    const { stuck, lead, screen } = await seen([rank]);
    expect(stuck.verdict).toBe('waiting');
    expect(lead).toContain('cannot tell a long kernel from one that never ends');
    expect(lead).toContain('--keep-last would have named the kernel');
    expect(lead).toContain('blocked in cudaStreamSynchronize, from step (train.py:14)');
    expect(screen).not.toContain('doctor');
  });
});

describe('no standstill is claimed', () => {
  test.each([
    [
      'of a busy program whose last launches are in flight',
      () => alone().steps(200, 0, 100).launch('forward', 19_999, 'untimed'),
    ],
    [
      'of a kernel that runs beside a working program',
      () => alone().launch('server', 0, 'untimed', { stream: 3 }).steps(200, 0, 100),
    ],
    [
      'of a kernel that was launched just now, after a rest',
      () => alone().steps(20).launch('forward', 19_900, 'untimed'),
    ],
    [
      'of a kernel that takes no longer than others did',
      () => alone().launch('long', 0, 7000).launch('long', 7001, 'untimed'),
    ],
    [
      'after a silent start, in which a long kernel may have run',
      () => alone().steps(2, 9000).launch('long', 9020, 'untimed'),
    ],
    [
      'while launches go on, whose records are lost',
      () => alone().steps(20).launch('a', 300, 'unreported').launch('a', 19_900, 'unreported'),
    ],
  ])('%s', async (_, program) => {
    expect((await seen([program()])).stuck).toBeUndefined();
  });

  test('of a worker that rests while another serves, nor of ranks that rest while one evaluates', async () => {
    const workers = [alone().steps(200, 0, 100), alone({ pid: 101 }).steps(2)];
    expect((await seen(workers)).stuck).toBeUndefined();
    const ranks = [0, 1, 2].map((rank) =>
      new Rank(rank, { size: 3, communicates: false }).steps(rank ? 5 : 200, 0, 100),
    );
    expect((await seen(ranks)).stuck).toBeUndefined();
  });

  test.each([
    ['later work of its stream', (rank) => rank.launch('forward', 210, 5)],
    ['a wait for its stream', ({ spool }) => spool.wait('stream', at(210), at(211), { correlation: 99, stream: 7 })],
    ['a wait for the device', ({ spool }) => spool.wait('device', at(210), at(211), { correlation: 99 })],
  ])('where %s ended after a record without times', async (_, follow) => {
    const rank = alone().steps(20).launch('forward', 200, 'untimed');
    follow(rank);
    expect((await seen([rank])).stuck).toMatchObject({ verdict: 'idle', processes: [{ state: 'idle' }] });
  });

  test('of an idle server, which is only said to launch nothing', async () => {
    const rested = await seen([alone().steps(20).waitsIn(Stack.load, 'accept')]);
    expect(rested.lead).toMatch(/^ *Time +Share/);
    expect(rested.warnings).toEqual(['The program launched nothing in the last 19.8 s of this window.']);
    const { lead, warnings } = await seen([alone().waitsIn(Stack.load, 'accept')]);
    expect(warnings).toEqual(['The program launched nothing in this window.']);
    expect(lead).toContain('the main thread: blocked in accept, from next_batch (data.py:7)');
  });
});
