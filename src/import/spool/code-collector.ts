import { getOrCreate } from '../../base/collections.ts';
import { messageOf } from '../../base/errors.ts';
import type { Place } from '../../base/format.ts';
import type { ByteSource } from '../../binary/byte-source.ts';
import type { Demangler } from '../../binary/demangle.ts';
import { Cubin } from '../../gpu/code/cubin.ts';
import { type CodeModule, type CodeSection, INSTRUCTION_BYTES } from '../../gpu/code/module.ts';

interface KnownModule {
  id: string;
  loadedBy?: string;
  image: ByteSource;
  cubin?: Cubin;
  symbols?: string[];
  isUnreadable?: boolean;
  sections: Map<string, CodeSection | undefined>;
  /** How many symbols had been launched, and how many sections were kept, when it was last looked at. */
  seen?: { launched: number; sections: number };
}

/** Cubins of libraries run to tens of megabytes, and are let go when this many bytes are held. */
const MAX_HELD_BYTES = 256 * 2 ** 20;

/** Picks out of the recorded cubins the functions that ran, and those that they call. */
export class CodeCollector {
  /** Why each module that could not be read failed, by its id. */
  readonly failures = new Map<string, string>();
  private readonly modules = new Map<string, KnownModule>();
  private readonly files = new Map<string, Cubin['files']>();
  private heldBytes = 0;
  hasSamples = false;

  constructor(private readonly demangle: Demangler) {}

  add(id: string, loadedBy: string | undefined, image: ByteSource): void {
    if (!this.modules.has(id)) this.modules.set(id, { id, loadedBy, image, sections: new Map() });
  }

  /** Keeps the sampled function, and says where in the source the sample is. */
  onSample(id: string, symbol: string, pc: number): Place | undefined {
    this.hasSamples = true;
    const module = this.modules.get(id);
    const section = module && this.sectionOf(module, symbol);
    // Libraries have no lines, and looking up their -1 in an array is slow.
    const frame = section?.frames.length ? section.frames[section.frameOf[pc / INSTRUCTION_BYTES]] : undefined;
    const file = frame && this.files.get(id)?.[frame.file];
    return frame && file && { file: file.path, line: frame.line };
  }

  /** The modules that have gained code since the last call, each with all of its code so far. */
  *changedModules(launchedSymbols: ReadonlySet<string>): Generator<CodeModule> {
    for (const module of this.modules.values()) {
      const { seen } = module;
      if (seen?.launched === launchedSymbols.size && seen.sections === module.sections.size) continue;
      module.symbols ??= this.attempt(module, ({ symbols }) => symbols) ?? [];
      const wanted = new Set([
        ...module.sections.keys(),
        ...module.symbols.filter((name) => launchedSymbols.has(name)),
      ]);
      module.seen = { launched: launchedSymbols.size, sections: wanted.size };
      const cubin = wanted.size === seen?.sections ? undefined : this.attempt(module, (opened) => opened);
      if (!cubin) continue;
      const sections: CodeSection[] = [];
      for (const symbol of wanted) {
        const section = this.sectionOf(module, symbol);
        if (section) sections.push(section);
        for (const call of section?.calls ?? []) wanted.add(call.symbol);
      }
      module.seen.sections = module.sections.size;
      const { id, loadedBy } = module;
      if (sections.length > 0) yield { id, loadedBy, ...cubin.notes, files: cubin.files, sections };
    }
  }

  private sectionOf(module: KnownModule, symbol: string): CodeSection | undefined {
    return getOrCreate(module.sections, symbol, () => this.attempt(module, (cubin) => cubin.section(symbol)));
  }

  /** Code that we cannot read must not cost the user the timeline. */
  private attempt<Result>(module: KnownModule, use: (cubin: Cubin) => Result): Result | undefined {
    if (module.isUnreadable) return undefined;
    try {
      module.cubin ??= this.open(module);
      return use(module.cubin);
    } catch (error) {
      module.isUnreadable = module.cubin === undefined;
      this.failures.set(module.id, `${module.loadedBy ?? module.id}: ${messageOf(error)}`);
      return undefined;
    }
  }

  private open(module: KnownModule): Cubin {
    if (this.heldBytes > MAX_HELD_BYTES) {
      for (const held of this.modules.values()) held.cubin = undefined;
      this.heldBytes = 0;
    }
    this.heldBytes += module.image.size;
    return new Cubin(
      module.image,
      this.demangle,
      getOrCreate(this.files, module.id, () => []),
    );
  }
}
