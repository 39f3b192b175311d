/**
 * Ties a line of the Python that TorchInductor generates to the user's line and module.
 *
 * A comment above each call there lists the nodes of Dynamo's graph that the call computes, and the collector has
 * written each node's stack and module. Names are unique only within a graph, so a file belongs to the graph that has most
 * of its names. Of several such, that is the last one traced before the file first ran.
 */

import { realpathSync } from 'node:fs';
import { maxBy } from '../../base/collections.ts';
import { ownerOfFrame } from '../../profile/host-code.ts';
import { readPlainFile } from '../../profile/plain-files.ts';
import type { Row } from '../../profile/tables.ts';

interface Node {
  /** As Python prints a traceback. */
  stack: string;
  /** An expression, such as `L['self'].blocks.0` or `G['net']._modules['head']`. */
  module?: string;
  moduleClass?: string;
}

export type TracedGraph = Map<string, Node>;

type Origin = Pick<Row<'operators'>, 'file' | 'line' | 'module' | 'module_class'>;

const SOURCE_NODES = /^\s+# (?:Topologically Sorted |Unsorted )?Source Nodes: \[([^\]]*)\]/;
/** These two end what a comment is about. A library's operator is the last node alone: the others made its inputs. */
const TRITON_CALL = /^[^#]*\.run\(/;
const LIBRARY_CALL = /^[^#]*\b(extern_kernels|torch\.ops)\./;
/** With fewer of a forward pass's names, a graph is another one. A backward pass also lists names of its own. */
const LEAST_KNOWN_SHARE = 0.5;
const STACK_FRAME = /^ *File "(.+)", line (\d+), in (.*)$/gm;

/** The innermost line of the user's, or else of the library that defines the model. */
function placeOf({ stack }: Node): Pick<Origin, 'file' | 'line'> | undefined {
  const frames = [...stack.matchAll(STACK_FRAME)].map(([, file, line, name]) => ({ file, line: Number(line), name }));
  const frame =
    frames.findLast(({ name, file }) => ownerOfFrame(name, file, undefined) === 'user') ??
    frames.findLast(({ file }) => !file.includes('-packages/torch/'));
  return frame && { file: frame.file, line: frame.line };
}

/** The steps to a node's module, from the variable on. `self` and `fn` are the compiled module itself. */
function stepsOf({ module }: Node, enclosing: string | undefined): string[] {
  const steps = (module?.match(/\w+/g) ?? []).filter((step) => !/^(getattr|_modules|_orig_mod)$/.test(step)).slice(1);
  if (enclosing === undefined) return steps;
  return [enclosing, ...steps.slice(/^(self|fn)$/.test(steps[0]) ? 1 : 0)];
}

/** A fused kernel belongs to the innermost module that holds all of its nodes. */
function moduleOf(nodes: Node[], enclosing: string | undefined): Pick<Origin, 'module' | 'module_class'> | undefined {
  const paths = nodes.map((node) => stepsOf(node, enclosing));
  const differing = paths[0].findIndex((step, index) => paths.some((path) => path[index] !== step));
  const shared = differing < 0 ? paths[0] : paths[0].slice(0, differing);
  const module = shared.join('.');
  if (shared.length === 0 || module === enclosing) return undefined;
  return { module, module_class: nodes.find((_, index) => paths[index].length === shared.length)?.moduleClass };
}

export class GeneratedCode {
  private constructor(
    /** For each line, the names in the comment that it stands under. */
    private readonly names: string[][],
    private readonly graph: TracedGraph,
  ) {}

  /** `graphs` are the candidates, latest first. It gives undefined if the file is gone. */
  static read(path: string, graphs: TracedGraph[], isBackward: boolean): GeneratedCode | undefined {
    try {
      return GeneratedCode.parse(readPlainFile(realpathSync(path)), graphs, isBackward);
    } catch {
      return undefined;
    }
  }

  static parse(text: string, graphs: TracedGraph[], isBackward: boolean): GeneratedCode | undefined {
    let current: string[] = [];
    const names = text.split('\n').map((line) => {
      const here = SOURCE_NODES.exec(line)?.[1].split(', ') ?? current;
      const isLibraryCall = LIBRARY_CALL.test(line);
      current = isLibraryCall || TRITON_CALL.test(line) ? [] : here;
      return isLibraryCall ? here.slice(-1) : here;
    });
    const distinct = [...new Set(names.flat())];
    const shareIn = (graph: TracedGraph): number => distinct.filter((name) => graph.has(name)).length / distinct.length;
    const graph = maxBy(graphs, shareIn);
    if (!graph || (!isBackward && shareIn(graph) < LEAST_KNOWN_SHARE)) return undefined;
    return new GeneratedCode(names, graph);
  }

  /** The line is that of the last node, whose result the kernel gives. `enclosing` is the module that ran the code. */
  originOf(line: number, enclosing: string | undefined): Origin | undefined {
    const nodes = (this.names[line - 1] ?? []).flatMap((name) => this.graph.get(name) ?? []);
    if (nodes.length === 0) return undefined;
    return { ...placeOf(nodes[nodes.length - 1]), ...moduleOf(nodes, enclosing) };
  }
}
