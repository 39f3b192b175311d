/** What an importer is. docs/architecture.md says how to add one. */
import type { InputFile } from './input-file.ts';
import type { Trace } from './trace.ts';

export interface Source {
  file: InputFile;
  /** Its first few megabytes as text, with plain line ends. */
  head: string;
}

export interface Importer {
  /** By content alone. */
  detect(head: string): boolean;
  /** Returns the name of the format, as `source.format` gives it. */
  read(source: Source, trace: Trace): Promise<string>;
}
