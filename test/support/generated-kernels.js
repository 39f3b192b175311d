// Random kernels, each as CUDA source and as a plain enumeration of its threads that shares no code with the product.
import { Random } from './random.js';

const SHARED_WORDS = 2048;
const OPERATORS = {
  '+': (a, b) => a + b,
  '*': Math.imul,
  '^': (a, b) => a ^ b,
  '&': (a, b) => a & b,
  '>>': (a, b) => a >>> b,
  '/': (a, b) => Math.floor(a / b),
  '%': (a, b) => a % b,
};

const named = (text) => ({ text, of: (values) => values[text] });
const constant = (value) => ({ text: `${value}u`, of: () => value });
const binary = (left, operator, right) => ({
  text: `(${left.text} ${operator} ${right.text})`,
  of: (values) => OPERATORS[operator](left.of(values), right.of(values)) >>> 0,
});

class Generator {
  lines = [];

  constructor(random, firstLine) {
    Object.assign(this, { random, firstLine });
  }

  expression(names, depth) {
    const { random } = this;
    if (depth === 0) return named(random.pick(names));
    const operator = random.pick(['+', '+', '+', '*', '*', '^', '&', '>>', '/', '%']);
    const left = this.expression(names, depth - 1);
    if (operator === '>>') return binary(left, operator, constant(1 + random.below(3)));
    if (operator === '+' || operator === '^')
      return binary(left, operator, this.expression(names, random.below(depth)));
    return binary(left, operator, random.pick([named('n'), named('m'), constant(random.pick([2, 3, 7, 8, 32, 33]))]));
  }

  access(names) {
    const [space, type] = [this.random.pick(['global', 'global', 'shared']), this.random.pick(['float', 'double'])];
    const bytes = space === 'global' && type === 'double' ? 8 : 4;
    const spread = binary(this.expression(names, 1 + this.random.below(3)), '+', named(names.at(-1)));
    const index = binary(spread, '&', constant(space === 'shared' ? SHARED_WORDS - 1 : 2 ** 28 - 1));
    const place = `${space === 'shared' ? 'tile' : `${type}s`}[${index.text}]`;
    const line = this.firstLine + this.lines.push(this.random.below(2) ? `sum += ${place};` : `${place} = sum;`);
    return (lanes, count) =>
      count(
        line,
        space,
        lanes.map((values) => index.of(values) * bytes),
      );
  }

  branch(names, depth) {
    const [left, limit] = [binary(this.expression(names, 2), '%', constant(16)), 3 + this.random.below(12)];
    this.lines.push(`if (${left.text} < ${limit}u) {`);
    const body = this.block(names, depth - 1);
    return (lanes, count) =>
      body(
        lanes.filter((values) => left.of(values) < limit),
        count,
      );
  }

  /** Unrolling changes which lanes run together, unless all go round equally often. */
  loop(names, depth) {
    const counter = `i${depth}`;
    const isLong = depth === 2 && this.random.below(2) === 0;
    const [from, step] = isLong ? [constant(0), 1] : [binary(this.expression(names, 1), '&', constant(7)), 3];
    const bound = named(isLong ? 'n' : 'm');
    if (!isLong) this.lines.push('#pragma unroll 1');
    this.lines.push(`for (unsigned ${counter} = ${from.text}; ${counter} < ${bound.text}; ${counter} += ${step}) {`);
    const body = this.block([...names, counter], depth - 1);
    return (lanes, count) => {
      let going = lanes;
      for (const values of lanes) values[counter] = from.of(values) - step;
      while (going.length > 0) {
        for (const values of going) values[counter] += step;
        going = going.filter((values) => values[counter] < bound.of(values));
        body(going, count);
      }
    };
  }

  block(names, depth) {
    const kinds = depth > 0 ? ['access', 'branch', 'loop'] : ['access'];
    const statements = Array.from({ length: 1 + this.random.below(2) }, () =>
      this[this.random.pick(kinds)](names, depth),
    );
    this.lines.push('}');
    return (lanes, count) => {
      for (const statement of lanes.length > 0 ? statements : []) statement(lanes, count);
    };
  }
}

/** Sectors of 32 bytes, or the most words in one of 32 banks. */
function transactionsOf(space, addresses) {
  if (space === 'global') return new Set(addresses.map((address) => Math.floor(address / 32))).size;
  const depths = Array(32).fill(0);
  for (const address of new Set(addresses)) depths[(address / 4) % 32] += 1;
  return Math.max(...depths);
}

function enumerate(body, { grid, block, n, m }) {
  const byLine = new Map();
  const count = (line, space, addresses) => {
    const { lanes, transactions } = byLine.get(line) ?? { lanes: 0, transactions: 0 };
    byLine.set(line, {
      lanes: lanes + addresses.length,
      transactions: transactions + transactionsOf(space, addresses),
    });
  };
  for (let index = 0; index < grid[0] * grid[1]; index++) {
    const [bx, by] = [index % grid[0], Math.floor(index / grid[0])];
    const threads = Array.from({ length: block[0] * block[1] }, (_, thread) => {
      const [tx, ty] = [thread % block[0], Math.floor(thread / block[0])];
      return { n, m, bx, by, tx, ty, x: bx * block[0] + tx };
    });
    for (let first = 0; first < threads.length; first += 32) body(threads.slice(first, first + 32), count);
  }
  return byLine;
}

/** One source file of `count` kernels. Each takes two pointers, then `n` and `m`, and has a launch and its counts by line. */
export function generatedKernels(seed, count) {
  const lines = [];
  const kernels = Array.from({ length: count }, (_, index) => {
    const random = new Random(seed, index);
    lines.push(
      `extern "C" __global__ void k${index}(volatile float* floats, volatile double* doubles, unsigned n, unsigned m) {`,
      `__shared__ volatile float tile[${SHARED_WORDS}]; float sum = 0;`,
      'const unsigned tx = threadIdx.x, ty = threadIdx.y, bx = blockIdx.x, by = blockIdx.y, x = bx * blockDim.x + tx;',
    );
    const generator = new Generator(random, lines.length);
    const body = generator.block(['bx', 'by', 'ty', 'x', 'tx'], 2);
    // Without a use of the sum, the compiler moves loads past the branches that follow them.
    lines.push(...generator.lines.slice(0, -1), 'floats[0] = sum; }');
    const launch = {
      grid: random.pick([
        [1, 1, 1],
        [3, 2, 1],
        [37, 1, 1],
        [9, 7, 1],
      ]),
      block: random.pick([
        [32, 1, 1],
        [100, 1, 1],
        [16, 4, 1],
        [5, 13, 1],
      ]),
      n: 1 + random.below(300),
      m: 1 + random.below(20),
    };
    return { name: `k${index}`, launch, enumerate: () => enumerate(body, launch) };
  });
  return { source: `${lines.join('\n')}\n`, kernels };
}
