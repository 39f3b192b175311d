/** Stacks for flame graphs: folded text, and pprof. */

import { gzipSync } from 'node:zlib';
import { Line, Location, Function as PprofFunction, Profile, Sample, StringTable, ValueType } from 'pprof-format';
import type { NamedFrame, WeightedStack } from '../analysis/attribution/flame.ts';
import { getOrCreate, Tally } from '../base/collections.ts';
import { printable } from '../base/escaping.ts';

export function foldedStacks(stacks: WeightedStack[]): string {
  const times = new Tally<string>();
  for (const { frames, timeNs } of stacks)
    times.add(
      frames.map(({ name }) => printable(name.replaceAll(';', ':').replace(/\p{Cc}/gu, ' '))).join(';'),
      timeNs,
    );
  return [...times].map(([stack, timeNs]) => `${stack} ${timeNs}\n`).join('');
}

export function pprofProfile(stacks: WeightedStack[]): Uint8Array {
  const stringTable = new StringTable();
  const functions = new Map<string, PprofFunction>();
  const locations = new Map<string, Location>();
  const locationOf = ({ name, file = '', line = 0 }: NamedFrame): Location =>
    getOrCreate(locations, JSON.stringify([name, file, line]), () => {
      const { id: functionId } = getOrCreate(
        functions,
        JSON.stringify([name, file]),
        () =>
          new PprofFunction({
            id: functions.size + 1,
            name: stringTable.dedup(name),
            filename: stringTable.dedup(file),
          }),
      );
      return new Location({ id: locations.size + 1, line: [new Line({ functionId, line })] });
    });
  const sample = stacks.map(
    ({ frames, timeNs }) =>
      new Sample({ locationId: frames.map((frame) => locationOf(frame).id).reverse(), value: [BigInt(timeNs)] }),
  );
  const sampleType = [new ValueType({ type: stringTable.dedup('gpu'), unit: stringTable.dedup('nanoseconds') })];
  return gzipSync(
    new Profile({
      sampleType,
      sample,
      location: [...locations.values()],
      function: [...functions.values()],
      stringTable,
    }).encode(),
  );
}
