// Turns a host's ordered rows into questions that Caddy can answer with a file look-up each. Whatever the questions,
// a request ends at the first row that matches it.
import { LONGEST_START, type PathTest, type Row } from "../../../shared/protocol/hosts.ts";
import { firstThatHolds, outcomeOf } from "./choices.ts";
import { END, FOLD_CASE, PATH_TO_KEY, replaceEach, SLASH } from "./names.ts";

/** A row's text, or a question. */
export type Decision = string | Question;

export interface Question {
  /**
   * - `segment`, `text` and `anyCase` take the key from the unread part of the path: its next segment, or its next
   *   `length` characters, as they are or in lower case. If the key has a case, those characters count as read.
   * - `expression` has the key "yes" if that expression matches after the first `length` characters.
   * - `holds` has the key "yes" if the conditions in `text` hold: see conditions.ts.
   * - `odd` has the key "yes" if the path has a head: see shared/model/spellings.ts.
   * - `head` and `path` have no key. They start reading that text from its beginning.
   * - `resolve` resolves the path, and starts the whole look-up again.
   */
  ask: "segment" | "text" | "anyCase" | "expression" | "holds" | "odd" | "head" | "path" | "resolve";
  length?: number;
  expression?: string;
  text?: string;
  cases?: Map<string, Decision>;
  otherwise?: Decision;
}

type Test = PathTest & Pick<Row, "conditions">;

/** A test that the request may still pass, given what has been read of it. */
interface Candidate {
  order: number;
  test: Test;
  outcome: Decision;
  /** What must come next, in the form of a key. */
  unread: string;
  /** A slash or the end must follow that. */
  whole: boolean;
}

/** Deeper than this, a path is read in longer pieces, which take fewer files and look-ups. */
const SEGMENT_QUESTIONS = 4;
const LONGEST_SEGMENT_BYTES = 200;

/** Rows that overlap a lot could take questions without end. They are then tried in groups of these sizes, in turn. */
const GROUP_SIZES = [64, 8, 1];

/** `root` is the decision for a path that needs no resolving. `missing` is the row for a request that matches none. */
export function decisionsFor(rows: Row[], boundaries: PathTest[], missing: string): Record<"start" | "root", Decision> {
  const root = decideAmong(candidatesOf(rows.map((row) => [row, outcomeOf(row)])), missing, "path");
  if (boundaries.length === 0 || typeof root === "string") return { start: root, root };
  const resolve: Question = { ask: "resolve" };
  const tests = candidatesOf(boundaries.map((test) => [test, resolve]));
  const atBoundary = decideAmong(tests, { ask: "path", otherwise: root }, "head");
  const cases = new Map<string, Decision>([["yes", { ask: "head", otherwise: atBoundary }]]);
  return { start: { ask: "odd", cases, otherwise: root }, root };
}

function candidatesOf(tests: [Test, Decision][]): Candidate[] {
  return tests.map(([test, outcome], order) => {
    const isPrefix = test.type === "prefix";
    const text = isPrefix && test.path === "/" ? "" : replaceEach(test.path, PATH_TO_KEY);
    return { order, test, outcome, unread: test.type === "exact" ? text + END : text, whole: isPrefix && text !== "" };
  });
}

function decideAmong(all: Candidate[], otherwise: Decision, subject: "head" | "path", sizes = GROUP_SIZES): Decision {
  try {
    return new Planner(all, otherwise).decide(all, SEGMENT_QUESTIONS);
  } catch (error) {
    const [size, ...smaller] = sizes;
    if (!(error instanceof TooIntricate) || !size) throw error;
    let decision = otherwise;
    for (let start = Math.floor((all.length - 1) / size) * size; start >= 0; start -= size) {
      const next: Decision = decision === otherwise ? otherwise : { ask: subject, otherwise: decision };
      decision = decideAmong(all.slice(start, start + size), next, subject, smaller);
    }
    return decision;
  }
}

class TooIntricate extends Error {}

class Planner {
  readonly #otherwise: Decision;
  /** What is left to spend, of entries and of comparisons. Both start in proportion to the rows. */
  #entries: number;
  #comparisons: number;

  constructor(candidates: Candidate[], otherwise: Decision) {
    const characters = candidates.reduce((sum, { unread }) => sum + unread.length, 0);
    this.#otherwise = otherwise;
    this.#entries = 32 + 16 * candidates.length + characters / 8;
    this.#comparisons = 20_000 + 64 * candidates.length;
  }

  /** `segments` is how many further questions may ask for a segment. It is 0 unless a segment starts here. */
  decide(all: Candidate[], segments: number): Decision {
    const certain = all.findIndex(
      (candidate) => isRead(candidate) && !candidate.test.expression && !candidate.test.conditions,
    );
    const candidates = certain < 0 ? all : all.slice(0, certain + 1);
    this.#spend(1, candidates.length);
    const [first] = candidates;
    if (!first) return this.#otherwise;
    if (certain === 0) return first.outcome;
    if (!isRead(first)) return (segments > 0 && this.#bySegment(candidates, segments)) || this.#byText(candidates);
    if (first.test.conditions) return this.#byConditions(candidates, segments);
    const { path, expression } = first.test;
    const [cases, otherwise] = [new Map([["yes", first.outcome]]), this.decide(candidates.slice(1), segments)];
    return { ask: "expression", length: path.length, expression, cases, otherwise };
  }

  /** For the candidates at the start whose path has passed. */
  #byConditions(candidates: Candidate[], segments: number): Decision {
    const end = candidates.findIndex((one) => !isRead(one) || !one.test.conditions);
    const passed = end < 0 ? candidates : candidates.slice(0, end);
    this.#spend(2 * passed.length, 0);
    const rows = passed.map(({ test, outcome }) => ({ conditions: test.conditions ?? [], outcome }));
    return firstThatHolds(rows, this.decide(candidates.slice(passed.length), segments));
  }

  #bySegment(candidates: Candidate[], segments: number): Decision | undefined {
    const keyed = new Map<string, Candidate[]>();
    const loose: Candidate[] = [];
    for (const candidate of candidates) {
      const { unread, whole, test } = candidate;
      const [key = ""] = /^(?:\|[^|$]*|\$)/.exec(unread) ?? [];
      const usable = key !== "" && Buffer.byteLength(key) <= LONGEST_SEGMENT_BYTES;
      // A test that other keys can pass too still gets the key of its own spelling, which most of its requests have.
      if (usable && !keyed.has(key)) keyed.set(key, []);
      const needsKey = usable && test.type !== "anyCase" && (whole || key === END || key !== unread);
      (needsKey ? keyed.get(key) : loose)?.push(candidate);
    }
    if (keyed.size === 0) return undefined;
    return this.#branch({ ask: "segment" }, keyed, loose, segments - 1);
  }

  #byText(written: Candidate[]): Decision {
    const candidates = written.flatMap((one) =>
      one.whole ? [SLASH, END].map((mark) => ({ ...one, unread: one.unread + mark, whole: false })) : one,
    );
    // The tests in which case matters go first. A key in lower case could not tell anything about them.
    const ask = candidates.some((one) => !isRead(one) && one.test.type !== "anyCase") ? "text" : "anyCase";
    const isAsked = (one: Candidate): boolean => !isRead(one) && (one.test.type === "anyCase") === (ask === "anyCase");
    const asked = candidates.filter(isAsked);
    const start = ({ unread }: Candidate): string[] => [...unread.slice(0, 2 * LONGEST_START)];
    const length = asked.reduce((least, one) => Math.min(least, start(one).length), LONGEST_START);
    const keyed = Map.groupBy(asked, (one) => start(one).slice(0, length).join(""));
    const loose = candidates.filter((one) => !isAsked(one));
    return this.#branch({ ask, length }, keyed, loose, 0);
  }

  /** `keyed` are the candidates that need one key, and `loose` those that may pass with any key or with none. */
  #branch(question: Question, keyed: Map<string, Candidate[]>, loose: Candidate[], segments: number): Decision {
    const cases = new Map<string, Decision>();
    for (const [key, own] of keyed) {
      this.#spend(0, loose.length);
      const folded = replaceEach(key, FOLD_CASE);
      const left = [...own, ...loose].flatMap(
        (one) => after(one, one.test.type === "anyCase" ? folded : key, question.ask === "segment") ?? [],
      );
      cases.set(
        key,
        this.decide(
          left.sort((a, b) => a.order - b.order),
          segments,
        ),
      );
    }
    const otherwise = this.decide(loose, 0);
    const isPointless = typeof otherwise === "string" && cases.values().every((decision) => decision === otherwise);
    return isPointless ? otherwise : { ...question, cases, otherwise };
  }

  #spend(entries: number, comparisons: number): void {
    this.#entries -= entries;
    this.#comparisons -= comparisons;
    if (this.#entries < 0 || this.#comparisons < 0) throw new TooIntricate();
  }
}

function isRead({ unread, whole }: Candidate): boolean {
  return unread === "" && !whole;
}

/** What is left of a candidate once `key` has been read, or undefined if it can no longer pass. */
function after(candidate: Candidate, key: string, isSegment: boolean): Candidate | undefined {
  const { unread, whole } = candidate;
  if (key.startsWith(unread)) return whole && key !== unread ? undefined : { ...candidate, unread: "", whole: false };
  const left = unread.slice(key.length);
  const fits = unread.startsWith(key) && (!isSegment || left.startsWith(SLASH) || left.startsWith(END));
  return fits ? { ...candidate, unread: left } : undefined;
}
