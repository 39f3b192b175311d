/** How much one part of a file may ask of us. All are far above what real files need. docs/robustness.md lists them. */
const MB = 2 ** 20;

export const LIMITS = {
  /** Kernel names of 512 KB exist. */
  nameBytes: 4 * MB,
  /** A line of text, or one event of a trace. */
  lineBytes: 16 * MB,
  /** What lies around a trace's events, which is held whole. */
  surroundingsBytes: 64 * MB,
  /** A manifest, a code file once unpacked, or the JSON of a spool's record. */
  documentBytes: 500 * MB,
  /** One cubin or PTX text, once unpacked. */
  imageBytes: 1024 * MB,
  sourceBytes: 16 * MB,
  /** A trace may be of any size, but gzip packs real ones far less than this, and filler about 1,000 to 1. */
  packingRatio: 500,
  /** `packingRatio` holds only once this much has been unpacked. */
  freelyUnpackedBytes: 256 * MB,
  /** Beyond this many lines, a packed file may have no more lines than bytes. */
  freelyUnpackedLines: 1_000_000,
  jsonDepth: 64,
  /** Calls within calls: a host stack, or a chain of inlining. */
  callDepth: 1024,
} as const;
