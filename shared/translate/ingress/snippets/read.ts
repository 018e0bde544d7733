// Reads a snippet whole, or throws at the first directive that cannot be carried over.
import { isVariable, type TemplatePart } from "../../../model/template.ts";
import { headerName, InvalidValue, type Parser, UnsupportedValue } from "../annotations/values.ts";
import { SNIPPET_LIMITS } from "../limits.ts";
import { withAccess } from "./access.ts";
import { CAPTURES, conditionOf, expectArguments, NO_SCOPE, type Scope } from "./arguments.ts";
import { type Block, type DirectiveReader, emptyBlock, type Place, type Reading, type Step } from "./block.ts";
import { HEADER_DIRECTIVES } from "./headers.ts";
import { pathOf } from "./locations.ts";
import { STEP_DIRECTIVES, withGroups } from "./steps.ts";
import { type Directive, parseSnippet, quote } from "./syntax.ts";
import { annotationOf, isTuning } from "./tuning.ts";

export function snippet(place: "configuration" | "server" | "auth"): Parser<Block> {
  return (text) => {
    const directives = parseSnippet(text);
    const scope = place === "configuration" ? routeScope(directives) : NO_SCOPE;
    const block = readBlock(directives, place, scope);
    checkSize(block);
    return block;
  };
}

/** In a route's own snippet: its captures, its port, and the headers that `auth_request_set` names. */
function routeScope(directives: Directive[]): Scope {
  const named = new Map<string, TemplatePart>([["service_port", { variable: "servicePort" }]]);
  for (const directive of directives.filter(({ name }) => name === "auth_request_set")) {
    blaming(directive, () => {
      const [, variable, header] =
        /^\$(\w+) \$upstream_http_(?!set_cookie$)(\w+)$/i.exec(directive.args.join(" ")) ?? [];
      if (!variable || !header)
        throw new InvalidValue("it can take only a header of the answer, other than Set-Cookie");
      named.set(variable, { from: "auth", name: headerName(header.replaceAll("_", "-")) });
    });
  }
  return (name) => named.get(name) ?? CAPTURES(name);
}

function readBlock(directives: Directive[], place: Place, scope: Scope): Block {
  const block = emptyBlock();
  for (const directive of directives) {
    blaming(directive, () => {
      const known = block.steps.length;
      readDirective({ block, place, scope, directive });
      for (let index = known; index < block.steps.length; index++) checkStep(block.steps, index, place);
    });
  }
  return block;
}

/** Puts the directive into the message of what `read` throws. */
function blaming(directive: Directive, read: () => void): void {
  try {
    read();
  } catch (error) {
    if (!(error instanceof InvalidValue) || error instanceof UnsupportedValue) throw error;
    throw new UnsupportedValue(`${quote(directive)} cannot be carried over: ${error.message}`);
  }
}

const PLACES: Record<Place, string> = {
  configuration: "configuration-snippet",
  server: "server-snippet, outside a location",
  auth: "auth-snippet",
  location: "a location",
  if: "an if",
};

function readDirective(reading: Reading): void {
  const { directive, place, block } = reading;
  const { name, args } = directive;
  const reader = Object.hasOwn(DIRECTIVES, name) ? DIRECTIVES[name] : undefined;
  const takesBlock = name === "if" || name === "location";
  if (takesBlock && !directive.block) throw new InvalidValue("it needs a block in braces");
  if (takesBlock === (directive.block !== undefined)) {
    const annotation = annotationOf(directive, place);
    if (annotation) block.annotations[annotation[0]] = annotation[1];
    else if (reader?.places.includes(place)) reader.read(args, reading);
    else if (reader) throw new InvalidValue(`it is not supported in ${PLACES[place]}`);
    if (annotation || reader || isTuning(directive, place)) return;
  }
  throw new InvalidValue("this directive is not supported");
}

const ifReader: DirectiveReader = {
  places: ["configuration", "server", "auth", "location"],
  read(args, { block, scope, directive }) {
    const condition = conditionOf(args);
    const hasGroups = "pattern" in condition && !condition.negated;
    const within = readBlock(directive.block ?? [], "if", hasGroups ? withGroups(scope, condition.pattern) : scope);
    if (JSON.stringify([within.set, within.add]).includes('{"group":')) {
      throw new InvalidValue("a header cannot use the condition's groups");
    }
    for (const step of within.steps) block.steps.push({ ...step, when: [condition, ...step.when], within });
    if (within.steps.every(({ when }) => when.length > 0)) block.steps.push({ when: [condition], within, directive });
  },
};

const locationReader: DirectiveReader = {
  places: ["server"],
  read(args, { block, directive }) {
    const found = pathOf(args);
    const inner = readBlock(directive.block ?? [], "location", found.path.type === "regex" ? CAPTURES : NO_SCOPE);
    if (!inner.access && !inner.steps.some(({ answer }) => answer)) throw new InvalidValue("it must deny or return");
    if (block.locations.push({ ...found, block: inner, directive }) > SNIPPET_LIMITS.locations) {
      throw new InvalidValue(`it is past the limit of ${SNIPPET_LIMITS.locations} locations`);
    }
  },
};

function accessReader(list: "allowed" | "denied"): DirectiveReader {
  return {
    places: ["configuration", "server", "location"],
    read(args, { block }) {
      block.access = withAccess(block.access, list, args);
    },
  };
}

/** No client can ask for an internal location. */
const internalReader: DirectiveReader = {
  places: ["location"],
  read(args, { block, directive }) {
    expectArguments(args, 0);
    block.steps.unshift({ when: [], answer: { status: 404 }, directive });
  },
};

const DIRECTIVES: Record<string, DirectiveReader> = {
  ...HEADER_DIRECTIVES,
  ...STEP_DIRECTIVES,
  if: ifReader,
  location: locationReader,
  allow: accessReader("allowed"),
  deny: accessReader("denied"),
  internal: internalReader,
  // `routeScope` has read it.
  auth_request_set: { places: ["configuration"], read: () => {} },
};

/** Refuses a step whose meaning would depend on what an earlier one did. */
function checkStep(steps: Step[], index: number, place: Place): void {
  if (index >= SNIPPET_LIMITS.steps) throw new InvalidValue(`it is past the limit of ${SNIPPET_LIMITS.steps} steps`);
  const [earlier, step] = [steps.slice(0, index), steps[index]];
  if (place === "auth" && step?.when.some((it) => "subject" in it && isVariable(it.subject, "path", "query"))) {
    throw new InvalidValue("here $uri and $args are those of auth-url, so use $request_uri");
  }
  if (earlier.some(({ rewrite }) => rewrite && (!rewrite.final || (place !== "server" && !step?.rewrite)))) {
    throw new InvalidValue("it must come before the rewrite that does not redirect");
  }
  const hasHeaders = ({ answer, within }: Step): boolean =>
    !answer && Boolean(within && (within.set.length > 0 || within.add || within.expires));
  if (step?.answer && !step.within && earlier.some(hasHeaders)) {
    throw new InvalidValue("it must come before the if that sets headers");
  }
}

/** Each step and each location has a copy of the headers that it inherits. */
function checkSize(top: Block): void {
  const own = ({ set, add = [], expires = [] }: Block): number => set.length + add.length + expires.length;
  const total = (block: Block, inherited: number): number => {
    const edits = inherited + own(block);
    const inSteps = block.steps.map(({ within }) => edits + (within ? own(within) : 0));
    const inLocations = block.locations.map((location) => total(location.block, edits));
    return [...inSteps, ...inLocations].reduce((sum, count) => sum + count, edits);
  };
  const others = top.input.length + top.proxy.length + top.grpc.length + (top.hide?.length ?? 0);
  if (total(top, 0) + others <= SNIPPET_LIMITS.headers) return;
  throw new InvalidValue(`it is past the limit of ${SNIPPET_LIMITS.headers} header edits, counting inherited ones`);
}
