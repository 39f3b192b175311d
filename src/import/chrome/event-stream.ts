/**
 * The events of a Chrome trace, from a file of any size that may be damaged or cut off. JSON.parse over slices of
 * many events is several times faster than any streaming parser. A slice that fails is gone through event by event.
 */
import { isAscii } from 'node:buffer';
import { HotwarpError } from '../../base/errors.ts';
import { formatBytes } from '../../base/format.ts';
import { LIMITS } from '../../base/limits.ts';

export interface TraceEvent {
  ph?: string;
  cat?: string;
  name?: string;
  pid?: number | string;
  tid?: number | string;
  /** Text where a double would round it. */
  ts?: number | string;
  dur?: number | string;
  /** It pairs the start and end of an asynchronous event. */
  id?: number | string;
  args?: Record<string, unknown>;
}

const [QUOTE, BACKSLASH, OPEN, CLOSE, CLOSE_LIST, COMMA, SPACE] = Buffer.from('"\\{}], ');
const EVENTS_KEY = /"traceEvents"\s*:\s*\[/;
const REOPENING = Buffer.from('{"traceEvents":[');
const LONG_TIME = /("ts":\s*)((?:[4-9]\d{12}|\d{14,})\.\d+)/g;
/** JSON has none, but tracers print them, as for the bandwidth of a copy that took no time. */
const NON_FINITE = /((?<!\\)":\s*)-?(?:nan|inf(?:inity)?)(?=\s*[,}])/gi;
const NEXT_EVENT = /\}\s*,\s*(?=\{\s*"(?:ph|name|cat|pid|tid|ts|id|args|dur)"\s*:)/;

/** Latin-1 is only a copy, where UTF-8 has to be decoded. */
function textOf(bytes: Buffer): string {
  return bytes.toString(isAscii(bytes) ? 'latin1' : 'utf8');
}

function parsed<Value>(text: string): Value | undefined {
  try {
    return JSON.parse(text.replace(LONG_TIME, '$1"$2"'));
  } catch {
    return undefined;
  }
}

function eventsIn(bytes: Buffer): number {
  return bytes.toString('latin1').match(/"ph"\s*:/g)?.length ?? 0;
}

/** Just past the last "}" that a comma and a "{" follow. It ends an event, unless it is inside one. */
function lastBoundary(bytes: Buffer): number {
  for (let open = bytes.lastIndexOf(OPEN); open > 0; open = bytes.lastIndexOf(OPEN, open - 1)) {
    let [at, commas] = [open - 1, 0];
    for (; bytes[at] <= SPACE || bytes[at] === COMMA; at--) commas += Number(bytes[at] === COMMA);
    if (commas === 1 && bytes[at] === CLOSE) return at + 1;
  }
  return 0;
}

/** Just past the object that starts at `start`, or 0 if it does not end. */
function endOfObject(bytes: Buffer, start: number): number {
  for (let [at, depth, inText] = [start, 0, false]; at < bytes.length; at++) {
    if (inText && bytes[at] === BACKSLASH) at++;
    else if (bytes[at] === QUOTE) inText = !inText;
    else if (!inText && bytes[at] === OPEN) depth++;
    else if (!inText && bytes[at] === CLOSE && --depth === 0) return at + 1;
  }
  return 0;
}

export class EventStream {
  /** The keys beside traceEvents. Those that follow it are here only at the end. */
  surroundings: Record<string, unknown> = {};
  isCutOff = false;
  /** What follows the end of the JSON, as when two programs wrote to one file. */
  excess?: { offset: number; bytes: number; events: number };
  private pending: Buffer = Buffer.alloc(0);
  private offset = 0;
  private isBareList = false;
  private state: 'before' | 'within' | 'after' = 'before';

  constructor(private readonly onDamaged: (offset: number) => void) {}

  async *read(chunks: AsyncIterable<Buffer>): AsyncGenerator<TraceEvent[]> {
    const tail: Buffer[] = [];
    let [tailBytes, triedBytes, unheldEvents] = [0, 0, 0];
    for await (const chunk of chunks) {
      if (this.state === 'after') {
        tailBytes += chunk.length;
        if (tailBytes < LIMITS.surroundingsBytes) tail.push(chunk);
        else unheldEvents += eventsIn(chunk);
        continue;
      }
      this.pending = Buffer.concat([this.pending, chunk]);
      // What is unfinished is searched again only once it has doubled, which keeps a huge event linear.
      if (this.pending.length < Math.min(2 * triedBytes, this.limit)) continue;
      if (this.state === 'before') this.findEvents();
      if (this.state === 'within') yield this.takeSlice() ?? this.takeOneByOne(false);
      triedBytes = this.pending.length;
      const what = this.state === 'within' ? 'one event' : 'what is not an event';
      if (!this.hasEnded && this.pending.length > this.limit)
        throw new HotwarpError(
          `What starts at byte ${this.offset} is larger than the limit of ${formatBytes(this.limit)} for ${what}`,
        );
    }
    if (this.state === 'before') this.findEvents();
    if (this.state === 'before') throw new HotwarpError('It is JSON, but has no traceEvents');
    if (this.state === 'within') yield this.takeOneByOne(true);
    if (this.state === 'after') this.readEnding(tail, this.pending.length + tailBytes, unheldEvents);
  }

  /** `pending` starts with the bracket that closes the events. */
  private readEnding(tail: Buffer[], bytes: number, unheldEvents: number): void {
    const ending = Buffer.concat([REOPENING, this.pending, ...tail]);
    const end = this.isBareList ? REOPENING.length + 1 : endOfObject(ending, 0);
    if (end === 0) return;
    Object.assign(this.surroundings, parsed(ending.toString('utf8', 0, end)));
    const rest = ending.subarray(end);
    if (rest.every((byte) => byte <= SPACE)) return;
    const soundBytes = end - REOPENING.length;
    this.excess = {
      offset: this.offset + soundBytes,
      bytes: bytes - soundBytes,
      events: eventsIn(rest) + unheldEvents,
    };
  }

  private get hasEnded(): boolean {
    return this.state === 'after';
  }

  private get limit(): number {
    return this.state === 'within' ? LIMITS.lineBytes : LIMITS.surroundingsBytes;
  }

  private consume(count: number): void {
    this.pending = this.pending.subarray(count);
    this.offset += count;
  }

  private findEvents(): void {
    const text = this.pending.toString('latin1');
    const list = /^\s*\[/.exec(text);
    const found = list ?? EVENTS_KEY.exec(text) ?? /^\[(?=\s*\{)/m.exec(text.trimStart().startsWith('{') ? '' : text);
    if (!found) return;
    const end = found.index + found[0].length;
    // A bare list may lack its closing bracket, by the format's own rules.
    this.isBareList = !found[0].startsWith('"');
    this.isCutOff = !this.isBareList;
    if (this.isCutOff)
      this.surroundings = parsed(`${this.pending.toString('utf8', text.search(/^[ \t]*\{/m), end)}]}`) ?? {};
    this.consume(end);
    this.state = 'within';
  }

  private skipSeparators(): void {
    let at = 0;
    while (this.pending[at] <= SPACE || this.pending[at] === COMMA) at++;
    this.consume(at);
  }

  private takeSlice(): TraceEvent[] | undefined {
    this.skipSeparators();
    const end = lastBoundary(this.pending);
    const events = end > 0 ? parsed<TraceEvent[]>(`[${textOf(this.pending.subarray(0, end))}]`) : undefined;
    if (events) this.consume(end);
    return events;
  }

  private takeOneByOne(isLast: boolean): TraceEvent[] {
    const events: TraceEvent[] = [];
    for (this.skipSeparators(); this.pending.length > 0; this.skipSeparators()) {
      if (this.pending[0] === CLOSE_LIST) {
        [this.state, this.isCutOff] = ['after', false];
        break;
      }
      const end = this.pending[0] === OPEN ? endOfObject(this.pending, 0) : 0;
      const event = parsed<TraceEvent>(this.pending.toString('utf8', 0, end).replace(NON_FINITE, '$1null'));
      if (event) {
        events.push(event);
        this.consume(end);
      } else if (!this.skipDamaged(isLast)) break;
    }
    return events;
  }

  /** False if more input is needed to tell where the next event starts. */
  private skipDamaged(isLast: boolean): boolean {
    const text = this.pending.toString('latin1');
    const next = NEXT_EVENT.exec(text) ?? (isLast ? /\}\s*(?=\]\s*(,\s*"|\}|$))/.exec(text) : null);
    if (!next && !isLast) return false;
    this.onDamaged(this.offset);
    this.isCutOff ||= !next;
    this.consume(next ? next.index + next[0].length : text.length);
    return true;
  }
}
