/** Splits PTX into statements without judging them, so that what a later version adds passes through. */
import { HotwarpError } from '../../base/errors.ts';

export interface Statement {
  kind: 'instruction' | 'directive' | 'label' | 'open' | 'close';
  /** The space and comments before it. */
  lead: string;
  text: string;
  line: number;
}

/** A statement outside any function. That of a function's definition is its heading, and has a body. */
export interface Declaration extends Statement {
  /** With its outer braces. */
  body?: Statement[];
}

export interface PtxModule {
  declarations: Declaration[];
  trail: string;
}

const STRING = String.raw`"(?:\\.|[^"\\])*"`;
const COMMENT = String.raw`//[^\n]*|/\*[^]*?\*/`;
const LEAD = new RegExp(String.raw`\s+|${COMMENT}`, 'y');
const STRING_OR_COMMENT = new RegExp(`${STRING}|${COMMENT}`, 'g');
const PUNCTUATION = new RegExp(`${STRING}|${COMMENT}|[;{}=]`, 'g');
const WITHOUT_SEMICOLON = new RegExp(
  String.raw`\.(?:version|address_size)\s+[\d.]+|\.target\s+\w+(?:\s*,\s*\w+)*|(?:\.file\s|\.loc\s|#)(?:${STRING}|[^\n/"])*`,
  'y',
);
const LABEL = /[\w$%]+\s*:(?!:)/y;
const FUNCTION = /\.(entry|func)\b\s*(?:\.attribute\s*\((?:[^()]|\([^()]*\))*\)\s*)?(?:\([^)]*\)\s*)?([\w$%]+)/;

export function withoutComments(text: string): string {
  return text.includes('/') ? text.replace(STRING_OR_COMMENT, (found) => (found[0] === '"' ? found : ' ')) : text;
}

/** The function that a statement declares or defines, and where in its text, less comments, the name ends. */
export function functionOf({ text }: Statement): { name: string; isKernel: boolean; end: number } | undefined {
  const found = /^\.(file|section)/.test(text) ? null : FUNCTION.exec(withoutComments(text));
  return found ? { name: found[2], isKernel: found[1] === 'entry', end: found.index + found[0].length } : undefined;
}

class Parser {
  private at = 0;
  private line = 1;

  constructor(private readonly text: string) {}

  module(): PtxModule {
    const declarations: Declaration[] = [];
    for (;;) {
      const lead = this.lead();
      if (this.at === this.text.length) return { declarations, trail: lead };
      const end = this.endOf(WITHOUT_SEMICOLON) ?? this.declarationEnd();
      const declaration: Declaration = this.statement('directive', lead, end);
      if (!declaration.text.endsWith(';') && functionOf(declaration)) declaration.body = this.body();
      declarations.push(declaration);
    }
  }

  private body(): Statement[] {
    const body: Statement[] = [];
    for (let depth = 0; depth > 0 || body.length === 0; ) {
      const lead = this.lead();
      const [first, labelEnd] = [this.text[this.at], this.endOf(LABEL)];
      if (first === '{' || first === '}') {
        depth += first === '{' ? 1 : -1;
        body.push(this.statement(first === '{' ? 'open' : 'close', lead, this.at + 1));
      } else if (labelEnd) body.push(this.statement('label', lead, labelEnd));
      else {
        const end = this.endOf(WITHOUT_SEMICOLON) ?? this.next(';', this.at) + 1;
        body.push(this.statement(first === '.' || first === '#' ? 'directive' : 'instruction', lead, end));
      }
    }
    return body;
  }

  /** Before a function's body, after the semicolon, or after the braces of something like a section. */
  private declarationEnd(): number {
    let at = this.next(';{=', this.at);
    const heading = (): string => this.text.slice(this.at, at);
    while (/\.(entry|func)\b.*\.pragma[^;]*$/s.test(heading()) && this.text[at] === ';') at = this.next(';{', at + 1);
    if (this.text[at] !== '{') return this.next(';', at) + 1;
    if (FUNCTION.test(withoutComments(heading()))) return at;
    for (let depth = 1; depth > 0; ) {
      at = this.next('{}', at + 1);
      depth += this.text[at] === '{' ? 1 : -1;
    }
    return at + 1;
  }

  private next(wanted: string, from: number): number {
    PUNCTUATION.lastIndex = from;
    for (let found = PUNCTUATION.exec(this.text); found; found = PUNCTUATION.exec(this.text))
      if (wanted.includes(found[0])) return found.index;
    throw new HotwarpError(`the PTX is cut off after line ${this.line}`);
  }

  private endOf(pattern: RegExp, from = this.at): number | undefined {
    pattern.lastIndex = from;
    return pattern.test(this.text) ? pattern.lastIndex : undefined;
  }

  private lead(): string {
    let end = this.at;
    for (let next = this.endOf(LEAD); next; next = this.endOf(LEAD, end)) end = next;
    return this.take(end);
  }

  private statement(kind: Statement['kind'], lead: string, end: number): Statement {
    return { kind, lead, line: this.line, text: this.take(end) };
  }

  private take(end: number): string {
    const taken = this.text.slice(this.at, end);
    for (let at = taken.indexOf('\n'); at >= 0; at = taken.indexOf('\n', at + 1)) this.line += 1;
    this.at = end;
    return taken;
  }
}

export function parsePtx(text: string): PtxModule {
  return new Parser(text).module();
}

export function printPtx({ declarations, trail }: PtxModule): string {
  const print = ({ lead, text, body = [] }: Declaration): string => lead + text + body.map(print).join('');
  return declarations.map(print).join('') + trail;
}
