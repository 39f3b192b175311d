// Small files of other profilers, written event by event. Times are in microseconds.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { hotwarp, scratchFolder, unwrapped } from './run.js';

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();

const HOST = { pid: 500, tid: 500 };

export const kernel = (name, ts, dur, { device = 0, stream = 7, cat = 'kernel', ...args } = {}) => ({
  ph: 'X',
  cat,
  name,
  pid: device,
  tid: stream,
  ts,
  dur,
  args: { device, stream, ...args },
});
export const copy = (name, ts, dur, args) => kernel(`Memcpy ${name}`, ts, dur, { cat: 'gpu_memcpy', ...args });
export const onHost = (cat, name, ts, dur, more) => ({ ph: 'X', cat, name, ...HOST, ts, dur, ...more });
export const call = (name, ts, dur, correlation, more) =>
  onHost('cuda_runtime', name, ts, dur, { args: { correlation }, ...more });
export const range = (name, ts, dur, more) => onHost('user_annotation', name, ts, dur, more);

/** A launch call, and its kernel 10 µs later. */
export const launch = (name, ts, dur, correlation, args) => [
  call('cudaLaunchKernel', ts, 5, correlation),
  kernel(name, ts + 10, dur, { correlation, ...args }),
];

export function savedFile(content, name = 'file', folder = scratchFolder()) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Writes a trace as PyTorch's profiler does, and returns its path. */
export function savedTrace(traceEvents, { name = 'trace.json', folder, ...more } = {}) {
  return savedFile(JSON.stringify({ schemaVersion: 1, ...more, traceEvents }), name, folder);
}

export const GPU = { id: 0, name: 'Test GPU', numSms: 132, computeMajor: 9, computeMinor: 0 };

/** A folder with a trace for each rank. Rank 1 computes for longer, and the others wait for it in the collective. */
export function savedJob({ ranks = 2, worldSize = ranks, collective = 'ncclDevKernel_AllReduce', slowUs = 900 } = {}) {
  const folder = scratchFolder();
  for (let rank = 0; rank < ranks; rank++) {
    const [device, gemmUs] = [rank, rank === 1 ? slowUs : 400];
    const step = (index) => [
      ...launch('gemm', index * 1000, gemmUs, 2 * index + 1, { device }),
      ...launch(collective, index * 1000 + gemmUs, 1000 - gemmUs, 2 * index + 2, {
        device,
        grid: [8, 1, 1],
        block: [512, 1, 1],
      }),
    ];
    savedTrace(times(20, step), {
      name: `rank-${rank}.json`,
      folder,
      distributedInfo: { rank, world_size: worldSize },
      deviceProperties: [{ ...GPU, id: device }],
    });
  }
  return folder;
}

/** A database as Nsight Systems exports it, from each table's rows. Times are in nanoseconds. */
export function savedDatabase(tables) {
  const path = join(scratchFolder(), 'report.sqlite');
  const database = new Sqlite(path);
  for (const [table, rows] of Object.entries(tables)) {
    const columns = Object.keys(rows[0]);
    database.exec(`CREATE TABLE ${table}(${columns.map((name) => `"${name}"`)})`);
    for (const row of rows)
      database.exec(
        `INSERT INTO ${table} VALUES (${columns.map((name) => (typeof row[name] === 'string' ? `'${row[name]}'` : row[name]))})`,
      );
  }
  database.close();
  return path;
}

/** What a command prints, on one line. */
export async function printed(...args) {
  const { stdout, stderr } = await hotwarp(args);
  return unwrapped(stdout + stderr);
}

export const codesOf = ({ notices }) => notices.map(({ code }) => code);
