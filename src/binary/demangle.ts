import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { getOrCreate } from '../base/collections.ts';

export type Demangler = (symbol: string) => string;

interface Glue {
  __wbg_set_wasm(exports: unknown): void;
  demangle_any(symbol: string): string;
}

/** Node has WebAssembly, but its types come only with the DOM's. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { __wbindgen_start(): void } };
};

/** The package is built for bundlers, so under Node we link its WebAssembly ourselves. */
async function link(): Promise<Demangler> {
  const entry = pathToFileURL(createRequire(import.meta.url).resolve('gecko-profiler-demangle'));
  const glue: Glue = await import(new URL('index_bg.js', entry).href);
  const module = new WebAssembly.Module(readFileSync(new URL('index_bg.wasm', entry)));
  const instantiate = (): void => {
    const { exports } = new WebAssembly.Instance(module, { './index_bg.js': glue });
    glue.__wbg_set_wasm(exports);
    exports.__wbindgen_start();
  };
  try {
    instantiate();
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    process.emitWarning('C++ names stay mangled: under ulimit -v, Node needs --disable-wasm-trap-handler.');
    return (symbol) => symbol;
  }

  const declarations = new Map<string, string>();
  const demangle = (symbol: string): string => {
    try {
      // What it cannot read comes back without its first underscore.
      const declaration = glue.demangle_any(symbol);
      return declaration === symbol.slice(1) ? symbol : declaration;
    } catch {
      // A trap leaves the instance's memory in an unknown state.
      instantiate();
      return symbol;
    }
  };
  return (symbol) => (symbol.startsWith('_Z') ? getOrCreate(declarations, symbol, () => demangle(symbol)) : symbol);
}

let linked: Promise<Demangler> | undefined;

/** A function that turns a C++ symbol into its declaration, and leaves any other name as it is. */
export function loadDemangler(): Promise<Demangler> {
  linked ??= link();
  return linked;
}

/** "a::b::c" from "void a::b<int>::c(float) const". */
export function bareName(declaration: string): string {
  const cleaned = declaration.replace(/\(anonymous namespace\)::| ?\[(clone|abi:)[^\]]*\]/g, '');
  let depth = 0;
  let bare = '';
  for (const [token] of cleaned.matchAll(
    /operator\s*(?:\(\)|[<>=!-]+)|[<({]|[>)}]|(?:(?!operator)[^<>(){}])+|operator/g,
  )) {
    if (token === '{' && depth === 0) bare += 'lambda';
    if ('<({'.includes(token)) depth += 1;
    else if ('>)}'.includes(token)) depth -= 1;
    else if (depth === 0) bare += token;
  }
  const words = bare.replace(/ (const|volatile|&+)(?= |::|$)/g, '').replace(/operator (?=\w)/, 'operator\u00a0');
  return words.trim().split(' ').at(-1)?.replace('\u00a0', ' ') || declaration;
}
