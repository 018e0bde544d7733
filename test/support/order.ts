// The order of test files. A worker keeps one stack, so files that ask for the same one must follow each other.
import { readFileSync } from "node:fs";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** A test's parameter names its fixtures. */
const USES_STACK = /async \((?:[^(){}]+,\s*)?\{[^(){}]*\b(?:clusters?|stack)\b[^(){}]*\}\) =>/;
/** A file's own `testWith(…)`, or the module whose `test` it imports, if that one has options. */
const STACK_OPTIONS = /testWith\(\{[^)]*|(?<=\btest\b[\w\s,]*\} from "[^"]*\/)(?!index|routes|fixtures)[\w-]+\.ts/;

/** These take a minute or more. Vitest would start them last, because it judges a file by its size. */
const LONG = /\/(federation|gateways|seeds|quiet-streams|awkward)\.test\.ts$/;

/** A key for the shared stack that a file's tests ask for, or "" for none. A wrong guess only costs time. */
function stackOf(source: string): string {
  return USES_STACK.test(source) ? (STACK_OPTIONS.exec(source)?.[0] ?? "plain") : "";
}

/**
 * Files that share no stack run first, so that none idles beside them. Then each stack's files run together. The stack
 * with the most files is last, since that lets the workers end together.
 */
export class ByStack extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isLong = ({ moduleId }: TestSpecification) => Number(LONG.test(moduleId));
    const sorted = (await super.sort(files)).sort((a, b) => isLong(b) - isLong(a));
    const groups = Map.groupBy(sorted, ({ moduleId }) => stackOf(readFileSync(moduleId, "utf8")));
    const rank = (stack: string) => (stack ? groups.get(stack).length : 0);
    return [...groups.keys()].sort((a, b) => rank(a) - rank(b)).flatMap((stack) => groups.get(stack));
  }
}
