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
  /** A function's statements, with its outer braces. */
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
  return text.includes('/') ? text.replace(STRING_OR_COMMENT, (token) => (token[0] === '"' ? token : ' ')) : text;
}

/** The function that a statement declares or defines, and where in its text, less comments, the name ends. */
export function functionOf({ text }: Statement): { name: string; isKernel: boolean; end: number } | undefined {
  const match = /^\.(file|section)/.test(text) ? null : FUNCTION.exec(withoutComments(text));
  return match ? { name: match[2], isKernel: match[1] === 'entry', end: match.index + match[0].length } : undefined;
}

class Parser {
  private position = 0;
  private line = 1;

  constructor(private readonly text: string) {}

  module(): PtxModule {
    const declarations: Declaration[] = [];
    for (;;) {
      const lead = this.lead();
      if (this.position === this.text.length) return { declarations, trail: lead };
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
      const first = this.text[this.position];
      const labelEnd = this.endOf(LABEL);
      if (first === '{' || first === '}') {
        depth += first === '{' ? 1 : -1;
        body.push(this.statement(first === '{' ? 'open' : 'close', lead, this.position + 1));
      } else if (labelEnd) body.push(this.statement('label', lead, labelEnd));
      else {
        const end = this.endOf(WITHOUT_SEMICOLON) ?? this.next(';', this.position) + 1;
        body.push(this.statement(first === '.' || first === '#' ? 'directive' : 'instruction', lead, end));
      }
    }
    return body;
  }

  /** Where the next declaration ends: before a function's body, after a semicolon, or after the braces of a section. */
  private declarationEnd(): number {
    let offset = this.next(';{=', this.position);
    const heading = (): string => this.text.slice(this.position, offset);
    while (/\.(entry|func)\b.*\.pragma[^;]*$/s.test(heading()) && this.text[offset] === ';')
      offset = this.next(';{', offset + 1);
    if (this.text[offset] !== '{') return this.next(';', offset) + 1;
    if (FUNCTION.test(withoutComments(heading()))) return offset;
    for (let depth = 1; depth > 0; ) {
      offset = this.next('{}', offset + 1);
      depth += this.text[offset] === '{' ? 1 : -1;
    }
    return offset + 1;
  }

  private next(wanted: string, from: number): number {
    PUNCTUATION.lastIndex = from;
    for (let token = PUNCTUATION.exec(this.text); token; token = PUNCTUATION.exec(this.text))
      if (wanted.includes(token[0])) return token.index;
    throw new HotwarpError(`the PTX is cut off after line ${this.line}`);
  }

  private endOf(pattern: RegExp, from = this.position): number | undefined {
    pattern.lastIndex = from;
    return pattern.test(this.text) ? pattern.lastIndex : undefined;
  }

  private lead(): string {
    let end = this.position;
    for (let next = this.endOf(LEAD); next; next = this.endOf(LEAD, end)) end = next;
    return this.take(end);
  }

  private statement(kind: Statement['kind'], lead: string, end: number): Statement {
    return { kind, lead, line: this.line, text: this.take(end) };
  }

  private take(end: number): string {
    const taken = this.text.slice(this.position, end);
    for (let offset = taken.indexOf('\n'); offset >= 0; offset = taken.indexOf('\n', offset + 1)) this.line += 1;
    this.position = end;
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
