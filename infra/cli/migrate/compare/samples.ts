// A request for each host and path of some Ingresses.
import regexpTree from "regexp-tree";
import type { Expression } from "regexp-tree/ast";
import { compareText, type Ingress, keyOf } from "../../../../shared/kube/objects.ts";
import { wwwTwinOf } from "../../../../shared/options/addresses.ts";
import { readAnnotations } from "../../../../shared/translate/ingress/annotations/read.ts";
import { NGINX } from "../../../../shared/translate/ingress/annotations/table.ts";

export interface Sample {
  host: string;
  /** As it is sent. */
  path: string;
  /** `namespace/name`. */
  ingress: string;
}

/** Stands in for a wildcard. */
const WORD = "sample";
/** For rules with no host. */
const NO_HOST = `${WORD}.invalid`;
const LONGEST_PATH = 1024;

export function samplesOf(ingresses: Ingress[]): Sample[] {
  const read = ingresses.map((ingress) => ({
    ingress,
    values: readAnnotations(ingress.metadata.annotations ?? {}, []).values,
  }));
  // In ingress-nginx, one Ingress makes expressions of all the paths of its hosts.
  const withExpressions = new Set(
    read
      .filter(({ values }) => values.get(`${NGINX}use-regex`) || values.has(`${NGINX}rewrite-target`))
      .flatMap(({ ingress }) => ingress.spec?.rules?.map(({ host }) => host) ?? []),
  );
  const samples = read.flatMap(({ ingress: { metadata, spec = {} }, values }) => {
    const aliases = (values.get(`${NGINX}server-alias`) as string[] | undefined) ?? [];
    return (spec.rules?.length ? spec.rules : [{}]).flatMap(({ host, http }, index) => {
      const twin = host && values.get(`${NGINX}from-to-www-redirect`) ? wwwTwinOf(host) : undefined;
      const hosts = [host ?? NO_HOST, ...(twin ? [twin] : []), ...(index === 0 ? aliases : [])];
      const paths = (http?.paths ?? []).map(({ path = "/", pathType }) =>
        samplePath(path, pathType, withExpressions.has(host)),
      );
      if (paths.length === 0) paths.push("/");
      if (spec.defaultBackend) paths.push(`/${WORD}`);
      return hosts.flatMap((name) =>
        paths.map((path) => ({ host: name.replace("*", WORD), path, ingress: keyOf(metadata) })),
      );
    });
  });
  const distinct = new Map(samples.toReversed().map((sample) => [`${sample.host} ${sample.path}`, sample]));
  return [...distinct].sort(([a], [b]) => compareText(a, b)).map(([, sample]) => sample);
}

function samplePath(path: string, pathType: string, isExpression: boolean): string {
  const plain = pathType === "Exact" ? path : isExpression ? textMatching(path) : path.replaceAll("*", WORD);
  const rooted = plain.startsWith("/") ? plain : `/${plain}`;
  return rooted.toWellFormed().replace(/[^!-~]|[?#"<>\\^`{|}]|%(?![\da-f]{2})/giu, encodeURIComponent);
}

/** A text that the expression matches, ignoring what it looks around at. Of one that cannot be read, its plain start. */
export function textMatching(expression: string): string {
  // Flags and these names of groups are PCRE's own, and change nothing here.
  const usual = expression.replace(/\(\?[imsx]+\)/g, "").replace(/\(\?(P?<\w+>|[imsx]+:)/g, "(");
  try {
    return textOf(regexpTree.parse(new RegExp(usual)).body);
  } catch {
    return /^[-\w/.]*/.exec(expression)?.[0] ?? "/";
  }
}

const CHARACTERS = [..."a1Abcdefghijklmnopqrstuvwxyz023456789BCDEFGHIJKLMNOPQRSTUVWXYZ-_./~ "];

function textOf(node: Expression | null): string {
  switch (node?.type) {
    case "Alternative":
      return node.expressions.map(textOf).join("").slice(0, LONGEST_PATH);
    case "Disjunction":
      return textOf(node.left) || textOf(node.right);
    case "Group":
      return textOf(node.expression);
    case "Repetition": {
      // What is optional is there once, so that captures are not empty.
      const { quantifier } = node;
      const times =
        quantifier.kind === "Range" ? Math.min(Math.max(1, quantifier.from), quantifier.to ?? LONGEST_PATH) : 1;
      return textOf(node.expression).repeat(Math.min(times, LONGEST_PATH)).slice(0, LONGEST_PATH);
    }
    case "Char":
    case "CharacterClass": {
      if (node.type === "Char" && node.kind === "simple") return node.value;
      const one = new RegExp(regexpTree.generate(node));
      return CHARACTERS.find((character) => one.test(character)) ?? "";
    }
    default:
      return "";
  }
}
