/** Cuts one kernel out of its module, with all that it needs. */

import { unique } from '../../base/collections.ts';
import { HotwarpError } from '../../base/errors.ts';
import type { GpuApi } from '../../gpu/device.ts';
import { calleeOf, namesIn, parseOperation } from '../../gpu/ptx/operations.ts';
import { type Declaration, functionOf, type PtxModule, type Statement, withoutComments } from '../../gpu/ptx/syntax.ts';

export interface PtxFunction {
  name: string;
  heading: Statement;
  body: Statement[];
  /** The registers and variables that its instructions name. */
  uses: Set<string>;
}

export interface Extract {
  /** The version, target, variables and outside functions, and whatever we do not know. */
  preamble: string[];
  /** Each function comes after those that it calls, so the kernel is last. */
  functions: PtxFunction[];
  /** The program's variables. The copy must use the same global ones, and be given the values of the constant ones. */
  globals: string[];
  constants: string[];
}

const VARIABLE =
  /^(?:\.\w+\s+)*?\.(global|const|shared|local|tex)\b(?:\s*\.attribute\s*\(.*?\)+|\s*\.align\s+\d+|\s*\.\w+)*\s*([\w$%]+)/s;
/** Strings and tables that nothing writes to, and that the driver may not know by name. */
const COMPILERS_OWN = /^(_?\$_?str\b|_?\$_?str[$_]|__cudart_|__unnamed_\d|__const[_$.]|__conststring)/;
const DRIVERS_FUNCTIONS: readonly string[] = ['vprintf', 'malloc', 'free', '__assertfail', 'cudaGraphSetConditional'];
const DEBUG_INFORMATION = /^\.(file|loc|section|metadata_section|alias)\b/;

class Extractor {
  readonly extract: Extract = { preamble: [], functions: [], globals: [], constants: [] };
  private readonly byName = new Map<string, Declaration>();
  private readonly states = new Map<string, 'open' | 'done'>();

  constructor(
    { declarations }: PtxModule,
    private readonly api: GpuApi,
  ) {
    for (const declaration of declarations) {
      const name = functionOf(declaration)?.name ?? VARIABLE.exec(declaration.text)?.[2];
      if (name && !this.byName.get(name)?.body) this.byName.set(name, declaration);
      if (!name && !DEBUG_INFORMATION.test(declaration.text)) this.extract.preamble.push(declaration.text);
    }
  }

  addFunction(name: string): void {
    if (this.states.get(name) === 'open') throw new HotwarpError('recursion with probes could overflow the stack');
    if (this.states.has(name)) return;
    const heading = this.byName.get(name);
    if (!heading) throw new HotwarpError('a call through a pointer would leave the probed copy');
    if (!heading.body && this.api === 'cuda' && !DRIVERS_FUNCTIONS.includes(name))
      throw new HotwarpError('a call goes to separately compiled code. Compile without -rdc');
    this.states.set(name, 'open');
    if (heading.body) this.addBody(name, heading, heading.body);
    else this.extract.preamble.push(heading.text);
    this.states.set(name, 'done');
  }

  private addBody(name: string, heading: Statement, body: Statement[]): void {
    const uses = new Set<string>();
    for (const { kind, text } of body) {
      if (text.startsWith('.global')) throw new HotwarpError('a probed copy cannot share a variable inside a function');
      if (kind !== 'instruction') continue;
      const operation = parseOperation(text);
      const callee = calleeOf(operation);
      if (callee) this.addFunction(callee);
      else for (const used of namesIn(operation.operands.join())) uses.add(used);
    }
    for (const used of uses) this.addVariable(used);
    this.extract.functions.push({ name, heading, body, uses });
  }

  private addVariable(name: string): void {
    const declaration = this.byName.get(name);
    if (declaration && functionOf(declaration)) throw new HotwarpError('the code takes the address of a function');
    if (!declaration || this.states.has(name)) return;
    this.states.set(name, 'done');
    const [heading, ...value] = withoutComments(declaration.text).split('=');
    const space = VARIABLE.exec(heading)?.[1];
    const isHandle = /\.(tex|texref|surfref|samplerref)\b/.test(heading);
    const isFixed = COMPILERS_OWN.test(name) || (this.api === 'opencl' && (space === 'const' || isHandle));
    if (isFixed || space === 'shared' || space === 'local') {
      for (const used of unique(namesIn(value.join()))) this.addVariable(used);
      this.extract.preamble.push(declaration.text);
    } else if (this.api === 'opencl' || isHandle) {
      throw new HotwarpError(`a probed copy cannot share the ${isHandle ? 'reference' : 'variable'} ${name}`);
    } else if (space === 'const') {
      this.extract.constants.push(name);
      this.extract.preamble.push(`.visible ${heading.slice(heading.indexOf('.const')).replace(';', '')};`);
    } else this.extract.globals.push(name);
  }
}

export function extractKernel(module: PtxModule, symbol: string, api: GpuApi): Extract {
  const extractor = new Extractor(module, api);
  extractor.addFunction(symbol);
  return extractor.extract;
}
