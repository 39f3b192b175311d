const TIME_UNITS: [string, number][] = [
  ['s', 1e9],
  ['ms', 1e6],
  ['µs', 1e3],
  ['ns', 1],
];

/** Formats a time with as many digits as tell it from a time `stepNs` away. */
export function momentText(timeNs: number, stepNs: number, largestNs = timeNs): string {
  const [unit, unitNs] = TIME_UNITS.find(([, size]) => Math.abs(largestNs) >= size) ?? TIME_UNITS[3];
  const decimals = Math.max(0, Math.ceil(Math.log10(unitNs / Math.max(1, stepNs)) - 1e-9));
  return `${(timeNs / unitNs).toFixed(decimals).replace(/(?<=\.(\d{3})+)(?=\d)/g, '\u2009')} ${unit}`;
}
