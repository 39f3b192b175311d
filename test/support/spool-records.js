// Splits a spool into its records, following docs/formats.md and not the reader's code.
export const SPOOL_HEADER_BYTES = 16;
export const Type = { text: 1, fact: 2, call: 3, kernel: 4, copy: 5, module: 12, probed: 25, arguments: 26 };

/** The whole records. `bytes` has a record's header but not its padding. */
export function recordsOf(spool) {
  const records = [];
  for (let start = SPOOL_HEADER_BYTES; start + 8 <= spool.length; ) {
    const size = spool.readUInt32LE(start);
    if (size < 8 || start + size > spool.length) break;
    records.push({
      type: spool.readUInt32LE(start + 4),
      end: start + size,
      bytes: spool.subarray(start, start + size),
    });
    start += Math.ceil(size / 8) * 8;
  }
  return records;
}
