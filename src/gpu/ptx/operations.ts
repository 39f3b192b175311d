/** What one PTX instruction does. */
import type { MemorySpace } from '../sass-metrics.ts';
import { withoutComments } from './syntax.ts';

export interface Operation {
  /** Such as "%p1" or "!%p1". */
  guard?: string;
  /** Such as "ld.global.f32". */
  opcode: string;
  /** Such as "ld". */
  name: string;
  operands: string[];
}

export interface Access {
  kind: 'load' | 'store' | 'atomic';
  /** Absent for a generic address, whose space shows only at run time. */
  space?: MemorySpace;
  /** The width of one thread's access. */
  bytes: number;
  /** A register, a variable or a number. */
  base: string;
  offset: number;
}

const ACCESS_KINDS = new Map<string, Access['kind']>([
  ['ld', 'load'],
  ['ldu', 'load'],
  ['st', 'store'],
  ['atom', 'atomic'],
  ['red', 'atomic'],
]);
const ADDRESS = /^\[([\w$%]+)(?:\+?(-?)(0x[\da-f]+|0|[1-9]\d*))?\]/i;

function splitOperands(text: string): string[] {
  const operands = [''];
  let depth = 0;
  for (const [piece] of text.replace(/[\s;]+/g, '').matchAll(/[^,()[\]{}]+|./g)) {
    depth += Number('([{'.includes(piece)) - Number(')]}'.includes(piece));
    if (piece === ',' && depth === 0) operands.push('');
    else operands[operands.length - 1] += piece;
  }
  return operands.filter(Boolean);
}

export function parseOperation(text: string): Operation {
  const [, guard, opcode = '', rest = ''] =
    /^(?:@\s*(!?\s*[\w$%]+)\s*)?([\w.:]+)(.*)/s.exec(withoutComments(text)) ?? [];
  return { guard: guard?.replace(/\s/g, ''), opcode, name: opcode.split('.')[0], operands: splitOperands(rest) };
}

export function operationText({ guard, opcode, operands }: Operation): string {
  return `${guard ? `@${guard} ` : ''}${opcode} ${operands.join(', ')}`.trimEnd();
}

/** The registers, variables, labels and functions that a piece of PTX names. */
export function namesIn(text: string): string[] {
  return text.match(/(?<![\w$%.])[A-Za-z_$%][\w$]*/g) ?? [];
}

/** The registers that an instruction may change. */
export function targetsOf({ operands: [first = ''] }: Operation): string[] {
  return first.startsWith('[') ? [] : namesIn(first);
}

/** The function or register that a call goes to. */
export function calleeOf({ name, operands }: Operation): string | undefined {
  return name === 'call' ? operands.find((operand) => !operand.startsWith('(')) : undefined;
}

/** Whether an instruction waits for the block's other warps. */
export function isBarrier({ opcode }: Operation): boolean {
  return /^bar(rier)?(\.cta)?\.(sync|red)/.test(opcode);
}

function bytesOf(opcode: string): number {
  const [, bits, pair = 1] = /\.(?:[bsuf]|bf)(8|16|32|64|128)(?:x(2))?(?=\.|$)/.exec(opcode) ?? [];
  return (Number(bits) / 8) * Number(pair) * Number(/\.v(\d)\b/.exec(opcode)?.[1] ?? 1);
}

/** Undefined for all but plain accesses to global, local and shared memory. An asynchronous copy is its load. */
export function accessOf({ name, opcode, operands }: Operation): Access | undefined {
  const isCopy = /^cp\.async\.c[ag]\./.test(opcode);
  const kind = isCopy ? 'load' : ACCESS_KINDS.get(name);
  if (!kind || (!isCopy && /\.(param|const|async|bulk)\b/.test(opcode))) return undefined;
  const address = operands.findLast((operand) => operand.startsWith('['));
  const [, base, sign, offset = 0] = ADDRESS.exec(address ?? '') ?? [];
  const bytes = isCopy ? Number(operands[2]) : bytesOf(opcode);
  if (!base || !bytes) return undefined;
  const space = isCopy ? 'global' : (/\.(global|local|shared)\b/.exec(opcode)?.[1] as MemorySpace | undefined);
  return { kind, space, bytes, base, offset: sign ? -Number(offset) : Number(offset) };
}
