// `npm start`: profiles a bundled example on whatever this machine has, or else reports on a bundled recording.
import { spawnSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { doctor } from '../dist/index.js';

function run(program, ...args) {
  return spawnSync(program, args, { stdio: 'inherit' }).status === 0;
}

function hotwarp(...args) {
  if (!run(process.execPath, 'bin/hotwarp.js', ...args)) process.exitCode = 1;
}

const checks = await doctor(process.env, console.log);
const works = (subject) => checks.some((check) => check.subject === subject && check.status === 'ok');
const folder = mkdtempSync(join(tmpdir(), 'hotwarp-start-'));
const zoo = join(folder, 'zoo');
const opencl = join(folder, 'opencl');

if (works('CUDA timeline') && run('nvcc', '-O3', '-lineinfo', '-arch=native', 'examples/zoo.cu', '-o', zoo)) {
  console.log('Profiling examples/zoo.cu: eight kernels with one issue each.');
  hotwarp(zoo);
} else {
  const lack = checks.findLast(({ subject, status }) => status === 'missing' && subject !== 'OpenCL');
  console.log(lack?.detail ?? 'nvcc could not build the CUDA example.');
  if (works('OpenCL') && run('g++', '-O2', '-g', 'examples/opencl.cpp', '-lOpenCL', '-o', opencl)) {
    console.log('So this profiles examples/opencl.cpp instead.');
    hotwarp(opencl);
    console.log(
      '\nFor source lines, see a recording from an H100: node bin/hotwarp.js report examples/zoo-h100.hotwarp',
    );
  } else {
    console.log('So here is examples/zoo.cu as recorded on an H100: hotwarp report examples/zoo-h100.hotwarp\n');
    hotwarp('report', 'examples/zoo-h100.hotwarp');
  }
}
