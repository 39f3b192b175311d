/**
 * PyTorch's profiler names a module by its class and a number, as in "Linear_3", and not by its attribute. The path is
 * made from the modules that called it. Where a module calls several of one class, they are numbered within it:
 *
 *   Model_0 > Block_1 > Linear_3      becomes      Model.Block.1.Linear.1
 */
import { getOrCreate, groupBy } from '../../base/collections.ts';

export interface ModuleInstance {
  className: string;
  number: number;
  parent?: ModuleInstance;
  /** Set by `finish`. */
  path?: string;
}

const NUMBERED = /^(.*)_(\d+)$/;
const DEEPEST = 64;

function ancestryOf(module: ModuleInstance | undefined): ModuleInstance[] {
  const ancestry: ModuleInstance[] = [];
  for (let next = module; next && ancestry.length < DEEPEST; next = next.parent) ancestry.push(next);
  return ancestry;
}

export class ModulePaths {
  private readonly instances = new Map<string, ModuleInstance>();

  /**
   * A module keeps the first caller that it is seen with. It has none where the trace began inside that caller, or where
   * the backward pass runs it again.
   */
  called(name: string, caller?: ModuleInstance): ModuleInstance {
    const module = getOrCreate(this.instances, name, () => {
      const [, className = name, number = 0] = NUMBERED.exec(name) ?? [];
      return { className, number: Number(number) };
    });
    if (caller && !module.parent && !ancestryOf(caller).includes(module)) module.parent = caller;
    return module;
  }

  finish(): void {
    const labels = new Map<ModuleInstance, string>();
    for (const siblings of groupBy(this.instances.values(), ({ parent }) => parent).values())
      for (const [className, alike] of groupBy(siblings, (module) => module.className))
        for (const [index, module] of alike.sort((a, b) => a.number - b.number).entries())
          labels.set(module, alike.length > 1 ? `${className}.${index}` : className);
    for (const module of this.instances.values())
      module.path = ancestryOf(module)
        .map((ancestor) => labels.get(ancestor))
        .reverse()
        .join('.');
  }
}
