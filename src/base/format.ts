const TIME_UNITS = ['ns', 'µs', 'ms', 's'];

/** Three significant digits, or as many as show `resolution`, in the largest unit that the value reaches. */
function scaled(value: number, units: readonly string[], resolution = Infinity): string {
  let unit = 0;
  let rest = value;
  while (Math.abs(rest) >= 999.5 && unit < units.length - 1) {
    rest /= 1000;
    unit += 1;
  }
  const size = Math.abs(rest);
  let decimals = 2;
  if (unit === 0 || size >= 99.95) decimals = 0;
  else if (size >= 9.995) decimals = 1;
  decimals = Math.max(decimals, Math.ceil(Math.log10(1000 ** unit / resolution)));
  return `${rest.toFixed(decimals)} ${units[unit]}`;
}

export function formatDuration(ns: number): string {
  return scaled(ns, TIME_UNITS);
}

/** "45.2 s", "12 min", "3 h 20 min" or "2 d 5 h". */
export function formatLongDuration(ns: number): string {
  const minutes = Math.round(ns / NS_PER_UNIT.min);
  if (ns < 2 * NS_PER_UNIT.min) return formatDuration(ns);
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** "3.5612 s to 3.5649 s": the last digit is at most a tenth of the interval. */
export function formatInterval(fromNs: number, toNs: number): string {
  const resolutionNs = Math.max(1, (toNs - fromNs) / 10);
  return [fromNs, toNs].map((ns) => scaled(ns, TIME_UNITS, resolutionNs)).join(' to ');
}

export function formatBytes(bytes: number): string {
  return scaled(bytes, ['B', 'kB', 'MB', 'GB', 'TB']);
}

/** "4.19M". */
export function formatLarge(count: number): string {
  return scaled(count, ['', 'k', 'M', 'G', 'T', 'P']).replace(' ', '');
}

/** "1,234,567". The first use of Intl costs over 20 ms, which every command would pay. */
export function formatCount(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function formatShare(share: number, decimals = 0): string {
  const smallest = 10 ** -decimals;
  const percent = share * 100;
  return percent > 0 && percent < smallest / 2 ? `<${smallest.toFixed(decimals)}%` : `${percent.toFixed(decimals)}%`;
}

/** "1 launch", "2 launches". */
export function counted(count: number, singular: string, plural = `${singular}s`): string {
  return `${formatCount(count)} ${count === 1 ? singular : plural}`;
}

/** "a, b, c and 4 more". */
export function listed(items: readonly string[], limit = 3, omittedWord = 'more'): string {
  if (items.length > limit)
    return `${items.slice(0, limit).join(', ')} and ${formatCount(items.length - limit)} ${omittedWord}`;
  return items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join('');
}

/** "a, b or c". */
export function alternatives(items: readonly string[]): string {
  return items.length > 1 ? `${items.slice(0, -1).join(', ')} or ${items.at(-1)}` : items.join('');
}

/** Unlike node:path, it takes both kinds of separator, and works in the page. */
export function baseName(path: string): string {
  return path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
}

const NS_PER_UNIT: Record<string, number> = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 6e10, min: 6e10, h: 3.6e12 };

/** "1.5s" or "200 ms", in nanoseconds. A bare number is in seconds. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit] = /^(\d+\.?\d*|\.\d+)\s*(ns|us|µs|ms|s|min|m|h)?$/.exec(text.trim()) ?? [];
  return amount === undefined ? undefined : Math.round(Number(amount) * NS_PER_UNIT[unit ?? 's']);
}

/** Quotes a word to paste into a shell. The package shell-quote would turn --a=b,c into --a\=b\,c. */
export function shellQuote(word: string): string {
  return /^[\w./:=@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export interface Place {
  file: string;
  line: number;
}
