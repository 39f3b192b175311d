// NCCL's profiler plug-in, from the real collector on the fake driver and a fake NCCL.

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FAKE_ENV } from '../support/fake-cuda.js';
import { recorded, rowsOf, scratchFolder } from '../support/run.js';
import { FAKES, hasFakes } from '../support/tools.js';

/** Records rank 2 of 4. */
function recordRank(version, groups, { env, flags } = {}) {
  return recorded([join(FAKES, 'nccl'), String(version), '4', '2', ...groups], { flags, env: { ...FAKE_ENV, ...env } });
}

function collectivesOf({ path }, columns) {
  const launches = '(SELECT correlation, row_number() OVER (ORDER BY correlation) AS launch FROM kernels)';
  return rowsOf(path, `SELECT ${columns} FROM collectives LEFT JOIN ${launches} USING (correlation) ORDER BY ALL`);
}

/** A plug-in of version 3 that asks for no events. */
function buildOtherPlugin(name) {
  const path = join(scratchFolder(), name);
  const source = `static int nothing() { return 0; }
    extern "C" { struct Plugin { const char* name; int (*functions[5])(); }
    ncclProfiler_v3 = {"theirs", {nothing, nothing, nothing, nothing, nothing}}; }`;
  execFileSync(process.env.CXX ?? 'c++', ['-shared', '-fPIC', '-xc++', '-', '-o', path], { input: source });
  return path;
}

const ONE = ['direct,AllReduce:ncclFloat32:10'];

describe.skipIf(!hasFakes)("NCCL's plug-in", () => {
  test.each([1, 2, 3, 4, 5, 6])('version %i ties each collective to its kernel', async (version) => {
    const recording = await recordRank(version, [
      'direct,AllReduce:ncclFloat32:1000,AllReduce:ncclBfloat16:3000000000',
      'direct,AllGather:ncclFloat16:100',
      'direct,ReduceScatter:ncclInt32:100',
      'direct,Send:Unknown:7,Recv:ncclFloat32:5',
    ]);
    // Events beyond these would slow NCCL's kernels or its proxy thread.
    expect(recording.stdout).toContain(`hotwarp v${version} asks for ${version < 5 ? 6 : 1798}\n`);
    const whole = (bytes) => (version < 4 ? null : bytes);
    const columns = 'launch, operation, input_bytes, output_bytes, data_type, sequence, peer, algorithm, protocol';
    expect(await collectivesOf(recording, columns)).toEqual([
      [1, 'all_reduce', 4000, 4000, 'float32', 0, null, 'RING', 'LL128'],
      [1, 'all_reduce', 6e9, 6e9, 'bfloat16', 1, null, 'RING', 'LL128'],
      [2, 'all_gather', 200, whole(800), version < 5 ? null : 'float16', 0, null, 'RING', 'LL128'],
      [3, 'reduce_scatter', whole(1600), 400, 'int32', 0, null, 'RING', 'LL128'],
      [4, 'recv', null, 20, 'float32', null, 3, null, null],
      [4, 'send', 7, null, 'uint8', null, 3, null, null],
    ]);
    expect(await collectivesOf(recording, 'DISTINCT communicator, ranks, rank')).toEqual([
      ['fedcba9876543210', whole(4), 2],
    ]);
  });

  test("where tasks come late, the program's calls stand in, unless their kernel is in doubt", async () => {
    const two = 'AllReduce:ncclFloat32:1,AllReduce:ncclFloat32:2';
    const groups = [
      `nested,${two}`,
      `split,${two}`,
      `deferred,${two}`,
      'deferred,AlltoAll:ncclInt32:3,AlltoAll:ncclInt32:3',
    ];
    expect(await collectivesOf(await recordRank(5, groups), 'launch, operation, input_bytes, algorithm')).toEqual([
      [4, 'all_reduce', 4, null],
      [4, 'all_reduce', 8, null],
      [5, 'recv', null, null],
      [5, 'send', 12, null],
    ]);
    expect(await collectivesOf(await recordRank(4, [...ONE, `deferred,${two}`]), 'launch')).toEqual([[1]]);
  });

  test('nothing is written outside the recording window', async () => {
    expect(await collectivesOf(await recordRank(5, ONE, { flags: ['--delay', '1000s'] }), 'operation')).toEqual([]);
  });

  test('--no-collectives leaves NCCL without a plug-in', async () => {
    expect((await recordRank(5, ONE, { flags: ['--no-collectives'] })).stdout).toContain('no plug-in');
  });

  test("the user's own plug-in keeps its place, whether named, installed or part of the network plug-in", async () => {
    const installed = join(buildOtherPlugin('libnccl-profiler.so'), '..');
    const network = buildOtherPlugin('fabric.so');
    for (const env of [
      { NCCL_PROFILER_PLUGIN: network },
      { LD_LIBRARY_PATH: `${FAKE_ENV.LD_LIBRARY_PATH}:${installed}` },
      { NCCL_NET_PLUGIN: network },
    ])
      expect((await recordRank(6, ONE, { env })).stdout).toContain('theirs v3');
    // NCCL 2.27 does not look there.
    expect((await recordRank(4, ONE, { env: { NCCL_NET_PLUGIN: network } })).stdout).toContain('hotwarp v4');
  });

  test("a plug-in that NCCL's configuration file names is not overridden", async () => {
    const file = join(scratchFolder(), 'nccl.conf');
    writeFileSync(file, 'NCCL_DEBUG=WARN\nNCCL_PROFILER_PLUGIN=inspector\n');
    expect((await recordRank(5, ONE, { env: { NCCL_CONF_FILE: file } })).stdout).toContain('no plug-in');
  });
});
