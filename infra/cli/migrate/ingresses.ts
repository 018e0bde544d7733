// The verdict on each Ingress. What is a problem, and how grave, is decided as for `check`.
import { admit, NO_LEDGER } from "../../../shared/installation/budget/admit.ts";
import { compareText, type Ingress, keyOf } from "../../../shared/kube/objects.ts";
import { closes, type Finding, isHonoured } from "../../../shared/model/verdict.ts";
import type { Options } from "../../../shared/options/options.ts";
import { annotationTable, NGINX } from "../../../shared/translate/ingress/annotations/table.ts";
import { buildModel } from "../../../shared/translate/ingress/build.ts";
import { classOf, type ServedIngress, select, selectionOf } from "../../../shared/translate/ingress/selection.ts";
import { type Judged, judge } from "../manifests/judge.ts";
import { firstOwners } from "../manifests/sharing.ts";
import type { OldController } from "./controllers.ts";
import type { Objects } from "./objects.ts";
import type { Note } from "./plan.ts";

export type Verdict = "same" | Note["verdict"];

export interface IngressVerdict {
  ingress: string;
  verdict: Verdict;
  notes: Note[];
}

export interface Assessment {
  ingresses: IngressVerdict[];
  /** The notes on other objects, and on Ingresses that the old controller does not serve. */
  others: Note[];
}

/** Translates the old controller's `own` Ingresses under the planned options. */
export function assess(own: Ingress[], controller: OldController, objects: Objects, options: Options): Assessment {
  const selection = selectionOf(options, objects.ingressClasses);
  const { served } = admit(select(selection, own), options, NO_LEDGER);
  const { verdicts } = buildModel({
    served,
    services: objects.services,
    options,
    owners: firstOwners(served, options),
  });
  const titleOf = ({ object }: Pick<Judged, "object">): string => `${object.kind} ${keyOf(object)}`;
  const problems = Map.groupBy(judge(verdicts, objects), titleOf);
  const findings = new Map(verdicts.map((it) => [titleOf(it), it.findings]));
  const byIngress = new Map(served.map((it) => [it.ingress, it]));
  const ingresses = own.map((ingress): IngressVerdict => {
    const [key, taken] = [keyOf(ingress.metadata), byIngress.get(ingress)];
    const notes = taken
      ? [
          ...notesOnVerdict(problems.get(`Ingress ${key}`) ?? [], findings.get(`Ingress ${key}`) ?? []),
          ...notesOnPaths(taken, controller),
          ...notesOnPrefix(ingress, controller),
        ]
      : [notTaken(ingress, controller)];
    const verdict = notes.some((note) => note.verdict === "change") ? "change" : (notes[0]?.verdict ?? "same");
    return { ingress: key, verdict, notes };
  });
  const ofOthers = [...problems].filter(([title]) => !title.startsWith("Ingress "));
  const old = new Set(own.map(({ metadata }) => keyOf(metadata)));
  const others = [
    ...ofOthers.flatMap(([subject, all]) => all.flatMap(noteOnProblem).map((note) => ({ ...note, subject }))),
    ...select(selection, objects.ingresses).flatMap(({ ingress }) =>
      old.has(keyOf(ingress.metadata)) ? [] : newlyServed(ingress),
    ),
  ];
  return { ingresses: ingresses.sort((a, b) => compareText(a.ingress, b.ingress)), others };
}

function notTaken(ingress: Ingress, { scope }: OldController): Note {
  const why = classOf(ingress)
    ? `its class "${classOf(ingress)}" is not among ours`
    : "it has no class, and ours is not the default";
  const message = `It would not be served: ${why}. Give it the class "${scope.classes[0]}".`;
  return { subject: "class", verdict: "change", guard: false, message };
}

function newlyServed({ metadata }: Ingress): Note {
  const message = "The old controller does not serve it, and these options would. Delete it, or give it another class.";
  return { subject: `Ingress ${keyOf(metadata)}`, verdict: "change", guard: true, message };
}

function notesOnVerdict(problems: Judged[], findings: Finding[]): Note[] {
  const reported = new Set(problems.map(({ finding }) => finding));
  return [
    ...problems.flatMap(noteOnProblem),
    ...findings.filter((it) => !reported.has(it)).flatMap(noteOnQuietFinding),
  ];
}

export function noteOnProblem({ reason, message, severity, finding }: Judged): Note[] {
  const subject = finding?.annotation ?? reason;
  if (severity === "warning") {
    // An object that may be elsewhere is no difference, nor an annotation that lacked its companion before too.
    const differs = reason === "AnnotationDiffers" || subject === `${NGINX}custom-http-errors`;
    return differs && finding ? [{ subject, verdict: "differs", message: finding.message, guard: false }] : [];
  }
  const row = annotationTable.get(subject);
  const guard =
    reason === "RoutesClosed" ||
    (finding !== undefined && (closes(finding) || Boolean(row?.protects || finding.guard)));
  return [{ subject, verdict: "change", message: finding && !isHonoured(finding) ? finding.message : message, guard }];
}

/** For an annotation that raises no Warning: it may still work differently, or be waived. */
function noteOnQuietFinding(finding: Finding): Note[] {
  const { annotation: subject, outcome, waived } = finding;
  if (outcome === "same" || outcome === "inert") return [];
  const message =
    waived && !isHonoured(finding) ? `It is waived, and has no effect. ${finding.message}` : finding.message;
  return [{ subject, verdict: "differs", message, guard: false }];
}

/** Where caddyserver/ingress read a path differently. ingress-nginx's own rules apply to its classes. */
function notesOnPaths({ ingress }: ServedIngress, { product }: OldController): Note[] {
  if (product === "ingress-nginx") return [];
  const paths = (ingress.spec?.rules ?? []).flatMap(({ http }) => http?.paths ?? []);
  const note = (path: string, verdict: Note["verdict"], message: string): Note[] => [
    { subject: `path ${path}`, verdict, message, guard: false },
  ];
  return paths.flatMap(({ path, pathType }) => {
    const specific = pathType === "ImplementationSpecific";
    if (!path) return [];
    // A * inside an ImplementationSpecific path has the Warning PathIsText.
    if (specific && path.slice(0, -1).includes("*")) return [];
    if (!specific && path.includes("*"))
      return note(path, "change", "A * there is no wildcard here. Use a Prefix path, or use-regex.");
    const widened = "It matched only this path, and now also matches what is below it. Use Exact to keep it narrow.";
    return specific && !path.endsWith("*") ? note(path, "differs", widened) : [];
  });
}

function notesOnPrefix({ metadata }: Ingress, { flags }: OldController): Note[] {
  const prefix = `${flags.get("annotations-prefix")}/`;
  const unread =
    prefix === NGINX ? [] : Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith(prefix));
  return unread
    .map((subject) => ({ subject, copy: NGINX + subject.slice(prefix.length) }))
    .filter(({ copy }) => metadata.annotations?.[copy] === undefined)
    .map(({ subject, copy }) => ({
      subject,
      verdict: "change",
      message: `It is not read. Copy it to ${copy}.`,
      guard: Boolean(annotationTable.get(copy)?.guard || annotationTable.get(copy)?.protects),
    }));
}
