/** Numbers that are kept for each of millions of events until the file has been read. */

type Numbers = Float64Array | Int32Array;

const BLOCK_BITS = 14;
const BLOCK_LENGTH = 2 ** BLOCK_BITS;
const FIRST_LENGTH = 16;

/** It grows by blocks, since doubling would need three times the room. Only the first block doubles, as most threads are small. */
export class GrowingColumn {
  length = 0;
  private readonly blocks: Numbers[];

  constructor(private readonly Block: new (length: number) => Numbers) {
    this.blocks = [new Block(FIRST_LENGTH)];
  }

  push(value: number): void {
    const { blocks, length } = this;
    const offset = length % BLOCK_LENGTH;
    if (length > 0 && offset === 0) blocks.push(new this.Block(BLOCK_LENGTH));
    else if (length === blocks[0].length) {
      const doubled = new this.Block(2 * length);
      doubled.set(blocks[0]);
      blocks[0] = doubled;
    }
    blocks[blocks.length - 1][offset] = value;
    this.length += 1;
  }

  at(index: number): number {
    return this.blocks[index >>> BLOCK_BITS][index % BLOCK_LENGTH];
  }
}

/** The indices below `length` in the order of `compare`. Most files are in order already, and cost no sort. */
export function sortedIndices(length: number, compare: (a: number, b: number) => number): (rank: number) => number {
  let index = 1;
  while (index < length && compare(index - 1, index) <= 0) index++;
  if (index >= length) return (rank) => rank;
  const order = new Uint32Array(length).map((_, rank) => rank).sort(compare);
  return (rank) => order[rank];
}
