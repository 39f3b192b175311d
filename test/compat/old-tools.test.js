// nvprof's command line and COMPUTE_PROFILE.

import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HOTWARP } from '../support/examples.js';
import { FAKE_ENV, FAKE_PROGRAM } from '../support/fake-cuda.js';
import { OPENCL_ENV, OPENCL_EXAMPLE } from '../support/opencl.js';
import { hotwarp, reportOf, run, scratchFolder, unwrapped } from '../support/run.js';
import { hasFakes, hasOpenCl } from '../support/tools.js';

const FIVE_LAUNCHES = [FAKE_PROGRAM, 'init', 'launch:step:5'];

describe.skipIf(!hasFakes)('nvprof', () => {
  test('a link of that name prints its summary, and -o and -i give it again', async () => {
    const options = { cwd: scratchFolder(), env: FAKE_ENV };
    const nvprof = [HOTWARP[0], join(options.cwd, 'nvprof')];
    symlinkSync(HOTWARP[1], nvprof[1]);
    const summary = /GPU activities: +100\.00% +\S+ +5 .* step/;
    expect((await run([...nvprof, ...FIVE_LAUNCHES], options)).stderr).toMatch(summary);
    await run([...nvprof, '-o', 'p', ...FIVE_LAUNCHES], options);
    expect((await run([...nvprof, '-i', 'p'], options)).stderr).toMatch(summary);
  });

  test('a flag that cannot be honoured says so', async () => {
    const { stderr } = await hotwarp(['nvprof', '--print-pci-topology', ...FIVE_LAUNCHES], { env: FAKE_ENV });
    expect(stderr).toMatch(/Warning: --print-pci-topology/);
  });

  test('an unknown metric gets a suggestion before anything runs', async () => {
    const { stdout, stderr } = await hotwarp(['nvprof', '--metrics', 'gld_eficiency', FAKE_PROGRAM, 'say:ran'], {
      env: FAKE_ENV,
    });
    expect([stdout, stderr]).toEqual(['', expect.stringContaining('gld_efficiency')]);
  });
});

async function runLegacy(command, baseEnv, env, config) {
  const cwd = scratchFolder();
  if (config) writeFileSync(join(cwd, 'config'), config);
  const { stdout: variables } = await hotwarp(['env', '--legacy'], { env: baseEnv });
  const { stderr } = await run(['sh', '-c', `${variables}\n"$@"`, 'sh', ...command], {
    cwd,
    env: { ...baseEnv, ...env },
  });
  return { cwd, stderr: unwrapped(stderr), files: readdirSync(cwd).filter((name) => name !== 'config') };
}

describe.skipIf(!hasFakes)('COMPUTE_PROFILE', () => {
  const runCuda = (env, config) => runLegacy(FIVE_LAUNCHES, FAKE_ENV, env, config);

  test('nothing is recorded without it', async () => {
    expect(await runCuda({})).toMatchObject({ files: [], stderr: '' });
  });

  test.for(['COMPUTE_PROFILE', 'CUDA_PROFILE'])('%s=1 leaves a log, and says that no config was read', async (name) => {
    const { cwd, files, stderr } = await runCuda({ [name]: '1' });
    expect([files, stderr]).toEqual([['cuda_profile_0.log'], expect.stringContaining('No config file was read')]);
    expect((await reportOf(join(cwd, files[0]))).totals.kernelLaunches).toBe(5);
  });

  test('a missing config file and an unknown line are reported', async () => {
    const env = { COMPUTE_PROFILE: '1', COMPUTE_PROFILE_CONFIG: 'config' };
    expect((await runCuda(env)).stderr).toMatch(/Cannot read the config file \S*config/);
    expect((await runCuda(env, 'streamid\ngridsise\n')).stderr).toMatch(/config:2: .*gridsise/);
  });

  test.skipIf(!hasOpenCl)('an OpenCL log with timestamps opens as a timeline', async () => {
    const env = { COMPUTE_PROFILE: '1', COMPUTE_PROFILE_CONFIG: 'config' };
    const config = 'profilelogformat CSV\nstreamid\ngpustarttimestamp\ngpuendtimestamp\n';
    const { cwd, files } = await runLegacy([OPENCL_EXAMPLE, '3'], OPENCL_ENV, env, config);
    expect(files).toEqual(['opencl_profile_0.log']);
    expect(readFileSync(join(cwd, files[0]), 'utf8')).toMatch(/^gpustarttimestamp,gpuendtimestamp,method,.*streamid$/m);
    expect((await reportOf(join(cwd, files[0]))).totals).toMatchObject({
      kernelLaunches: 8,
      spanNs: expect.any(Number),
    });
  });
});
