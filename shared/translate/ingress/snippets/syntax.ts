// Reads nginx's configuration syntax into directives. It knows nothing of what they mean.
import { InvalidValue } from "../annotations/values.ts";
import { SNIPPET_LIMITS } from "../limits.ts";

export interface Directive {
  name: string;
  /** Without their quotes and escapes. */
  args: string[];
  /** The directives between its braces, if it has any braces. */
  block?: Directive[];
  line: number;
  /** As written, up to its `;` or `{`. */
  text: string;
}

/** White space and comments. A `#` starts a comment only where a word could start. */
const GAP = /(?:[ \t\r\n]|#[^\n]*)*/y;
const QUOTED = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'/sy;
/** As in nginx, quotes, `#` and `}` are text inside a word, and so is the brace in `${name}`. */
const BARE = /(?:\\.|\$\{*|[^ \t\r\n;{\\])+/sy;
/** What may follow a closing quote. The `)` is for `if ($a = "b")`. */
const AFTER_QUOTE = /[ \t\r\n;{)]/;
/** Any other backslash stays, which is why expressions need no doubled ones. */
const ESCAPES: Record<string, string> = { '"': '"', "'": "'", "\\": "\\", t: "\t", r: "\r", n: "\n" };

/** Throws `InvalidValue`, with the line, for whatever nginx would not read either. */
export function parseSnippet(text: string): Directive[] {
  if (text.length > SNIPPET_LIMITS.characters) {
    throw new InvalidValue(`it is longer than the limit of ${SNIPPET_LIMITS.characters} characters`);
  }
  return new Reader(text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n")).block(0);
}

/** Names a directive in a message. */
export function quote({ text, line }: Pick<Directive, "text" | "line">): string {
  const short = text.replace(/\s+/g, " ").trim();
  return `\`${short.length > 160 ? `${short.slice(0, 160).toWellFormed()}…` : short}\` on line ${line}`;
}

class Reader {
  readonly #text: string;
  #at = 0;
  #line = 1;
  #directives = 0;

  constructor(text: string) {
    this.#text = text;
  }

  /** Reads up to the closing brace of `opener`, or with no opener, to the end. */
  block(depth: number, opener?: Directive): Directive[] {
    const directives: Directive[] = [];
    while (this.#next() !== (opener ? "}" : undefined)) {
      if (opener && this.#next() === undefined) throw new InvalidValue(`${quote(opener)} has no closing brace`);
      directives.push(this.#directive(depth));
    }
    this.#at++;
    return directives;
  }

  #directive(depth: number): Directive {
    const [start, line] = [this.#at, this.#line];
    const fault = (why: string): InvalidValue => {
      const text = this.#text.slice(start, this.#at) + /^.*/.exec(this.#text.slice(this.#at))?.[0];
      return new InvalidValue(`${quote({ text, line })} ${why}`);
    };
    if (++this.#directives > SNIPPET_LIMITS.directives) {
      throw fault(`is past the limit of ${SNIPPET_LIMITS.directives} directives`);
    }
    const words: string[] = [];
    while (!";{}".includes(this.#next() ?? ";")) words.push(this.#word(fault));
    const [name, ...args] = words;
    const end = this.#next();
    if (name === undefined) throw fault(`starts with an unexpected "${end}"`);
    if (end !== ";" && end !== "{") throw fault('does not end in ";"');
    const directive: Directive = { name, args, line, text: this.#text.slice(start, this.#at).trimEnd() };
    if (end === "{" && depth >= SNIPPET_LIMITS.depth) {
      throw fault(`is past the limit of ${SNIPPET_LIMITS.depth} nested blocks`);
    }
    this.#at++;
    return end === ";" ? directive : { ...directive, block: this.block(depth + 1, directive) };
  }

  #word(fault: (why: string) => InvalidValue): string {
    const isQuoted = /["']/.test(this.#next() ?? "");
    const [whole, double, single] = this.#take(isQuoted ? QUOTED : BARE) ?? [];
    if (whole === undefined) throw fault(isQuoted ? "has no closing quote" : "ends in a backslash");
    if (isQuoted && !AFTER_QUOTE.test(this.#text[this.#at] ?? ";")) throw fault("has text right after a closing quote");
    return (double ?? single ?? whole).replace(/\\(.)/gs, (both, character) => ESCAPES[character] ?? both);
  }

  /** Skips to the next character that counts, and returns it. */
  #next(): string | undefined {
    this.#take(GAP);
    return this.#text[this.#at];
  }

  #take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text);
    this.#at += found?.[0].length ?? 0;
    this.#line += (found?.[0] ?? "").split("\n").length - 1;
    return found;
  }
}
