/** Which blocks of a grid to run, most telling first. */
import { type Dimensions, sizeOf } from '../../../gpu/dimensions.ts';

export interface SampledBlock {
  index: Dimensions;
  /** Along each axis a block is the first, the last, or in the interior. Each combination is a stratum. */
  stratum: number;
  stratumSize: number;
  /** A landmark is the first interior block, or at or next to a corner. It is run even if all before it were alike. */
  isLandmark: boolean;
}

const MOST_BLOCKS = 256;
/** Multiples of these spread evenly, and fall in step with no pattern of block indices. */
const IRRATIONAL_STEPS = [0.6180339887, 0.7548776662, 0.569840291];

const AxisPart = { first: 0, last: 1, interior: 2 } as const;

function axisPartOf(coordinate: number, size: number): number {
  if (coordinate === 0) return AxisPart.first;
  return coordinate === size - 1 ? AxisPart.last : AxisPart.interior;
}

function sampled(index: number[], grid: Dimensions, isLandmark: boolean): SampledBlock {
  const parts = index.map((coordinate, axis) => axisPartOf(coordinate, grid[axis]));
  return {
    index: index as Dimensions,
    stratum: parts[0] + 3 * parts[1] + 9 * parts[2],
    stratumSize: parts.reduce((size, part, axis) => size * (part === AxisPart.interior ? grid[axis] - 2 : 1), 1),
    isLandmark,
  };
}

function* candidates(grid: Dimensions): Generator<SampledBlock> {
  const inside = (step: number): number[] =>
    grid.map((size, axis) =>
      size > 2 ? 1 + Math.floor(((step * IRRATIONAL_STEPS[axis]) % 1) * (size - 2)) : step % size,
    );
  const within = (index: number[]): number[] =>
    index.map((coordinate, axis) => Math.max(0, Math.min(grid[axis] - 1, coordinate)));
  const landmarks = [
    inside(1),
    grid.map((size) => size - 1),
    [0, 0, 0],
    within(grid.map((size) => size - 2)),
    within([1, 1, 1]),
  ];
  for (const index of landmarks) yield sampled(index, grid, true);
  yield sampled(inside(2), grid, false);
  for (let stratum = 0; stratum < 27; stratum++) {
    const index = inside(stratum + 3).map(
      (coordinate, axis) => [0, grid[axis] - 1, coordinate][Math.floor(stratum / 3 ** axis) % 3],
    );
    yield sampled(index, grid, false);
  }
  for (let step = 30; step < 4 * MOST_BLOCKS; step++) yield sampled(inside(step), grid, false);
  // A small grid is run whole.
  for (let block = 0; block < Math.min(sizeOf(grid), MOST_BLOCKS); block++)
    yield sampled(
      [block % grid[0], Math.floor(block / grid[0]) % grid[1], Math.floor(block / grid[0] / grid[1])],
      grid,
      false,
    );
}

export function* sampleOfGrid(grid: Dimensions): Generator<SampledBlock> {
  const seen = new Set<string>();
  for (const block of candidates(grid)) {
    if (seen.size >= MOST_BLOCKS) return;
    if (seen.has(block.index.join())) continue;
    seen.add(block.index.join());
    yield block;
  }
}
