import { admit, NO_LEDGER } from "../../../shared/installation/budget/admit.ts";
import { compareText, type Ingress, keyOf } from "../../../shared/kube/objects.ts";
import { closes, type Finding, type Verdict as ObjectVerdict } from "../../../shared/model/verdict.ts";
import type { Options } from "../../../shared/options/options.ts";
import { annotationTable, NGINX } from "../../../shared/translate/ingress/annotations/table.ts";
import { buildModel } from "../../../shared/translate/ingress/build.ts";
import { classOf, type ServedIngress, select, selectionOf } from "../../../shared/translate/ingress/selection.ts";
import { optionsFrom } from "../manifests/options.ts";
import { firstOwners, type Sharing, sharingOf } from "../manifests/sharing.ts";
import { planCaddy } from "./caddy.ts";
import { nameOf, type OldController, type Product, serves } from "./controllers.ts";
import { planNginx } from "./nginx.ts";
import { type Objects, withTheirMaps } from "./objects.ts";
import { type Note, Plan, type StreamService } from "./plan.ts";
import { planService } from "./service.ts";

export type Verdict = "same" | Note["verdict"];

export interface IngressVerdict {
  ingress: string;
  verdict: Verdict;
  notes: Note[];
}

/** What it takes to migrate from one old controller. */
export interface Migration {
  product: Product;
  controller: string;
  ingresses: IngressVerdict[];
  totals: Record<Verdict, number>;
  /** The notes on the controller's ConfigMap, flags and Service. */
  settings: Note[];
  needless: string[];
  streams: StreamService[];
  /** The hosts that span namespaces. The options that keep them served are in `values`. */
  sharing: Sharing;
  /** How many guards cannot be carried over. */
  lostGuards: number;
  values: Record<string, unknown>;
}

/** Left out of the report. The first two give 503 under the old controller too; `notesOnPaths` covers the third. */
const UNCHANGED_PROBLEMS = new Set(["ServiceNotFound", "PortNotFound", "PathIsText"]);

/** `overrides` are options that the user has already decided on. */
export async function planMigration(
  controller: OldController,
  objects: Objects,
  overrides: Record<string, string>,
): Promise<Migration> {
  const plan = new Plan();
  await (controller.product === "ingress-nginx" ? planNginx : planCaddy)(plan, controller, objects);
  if (controller.namespace) plan.set("the watched namespace", { watchNamespaces: [controller.namespace] });
  // What the old controller left unserved must not become public.
  if (!controller.servesClassless) plan.set("classes", { classRequired: true });
  planService(plan, controller, objects);
  const settings = plan.notes.filter(
    ({ subject }) => !(subject === "--watch-namespace-selector" && overrides.watchNamespaces),
  );

  const { options } = optionsFrom({ ...plan.options, ...overrides });
  const own = await withTheirMaps(
    objects.ingresses.filter((ingress) => serves(controller, ingress)),
    options,
    objects,
  );
  const { served } = admit(select(selectionOf(options, objects.ingressClasses), own), options, NO_LEDGER);
  const sharing = sharingOf(served, options, firstOwners(served, options));
  // The old controller serves every namespace on every host, and a migration must not take a route away.
  const chosen = { ...plan.options, ...overrides, ...sharing.options };
  const ingresses = assess(own, controller, objects, optionsFrom(chosen).options);
  const totalOf = (wanted: Verdict): number => ingresses.filter(({ verdict }) => verdict === wanted).length;
  return {
    product: controller.product,
    controller: nameOf(controller),
    ingresses,
    totals: { same: totalOf("same"), differs: totalOf("differs"), change: totalOf("change") },
    settings,
    needless: plan.needless.sort(),
    streams: plan.streams,
    sharing,
    lostGuards: [...settings, ...ingresses.flatMap(({ notes }) => notes)].filter(({ guard }) => guard).length,
    values: { options: chosen, ...plan.values },
  };
}

/** Translates the Ingresses under the planned options, and words each one's verdict as notes. */
function assess(own: Ingress[], controller: OldController, objects: Objects, options: Options): IngressVerdict[] {
  const { served } = admit(select(selectionOf(options, objects.ingressClasses), own), options, NO_LEDGER);
  const byIngress = new Map(served.map((it) => [it.ingress, it]));
  const { verdicts } = buildModel({
    served,
    services: objects.services,
    options,
    owners: firstOwners(served, options),
  });
  const byKey = new Map(verdicts.filter(({ object }) => object.kind === "Ingress").map((it) => [keyOf(it.object), it]));
  const results = own.map((ingress): IngressVerdict => {
    const key = keyOf(ingress.metadata);
    const [taken, found] = [byIngress.get(ingress), byKey.get(key)];
    const notes =
      taken && found
        ? [...notesOnVerdict(found), ...notesOnPaths(taken, controller), ...notesOnPrefix(ingress, controller)]
        : [notTaken(ingress, controller)];
    const verdict = notes.some((note) => note.verdict === "change") ? "change" : (notes[0]?.verdict ?? "same");
    return { ingress: key, verdict, notes };
  });
  return results.sort((a, b) => compareText(a.ingress, b.ingress));
}

function notTaken(ingress: Ingress, { classes: [name] }: OldController): Note {
  const why = classOf(ingress)
    ? `its class "${classOf(ingress)}" is not among ours`
    : "it has no class, and ours is not the default";
  const message = `It would not be served: ${why}. Give it the class "${name}".`;
  return { subject: "class", verdict: "change", guard: false, message };
}

function notesOnVerdict({ findings, problems }: ObjectVerdict): Note[] {
  const notes = findings.flatMap(noteOnAnnotation);
  const reported = new Set(notes.map(({ subject }) => subject));
  for (const { reason, message, field } of problems) {
    if (UNCHANGED_PROBLEMS.has(reason) || reported.has(String(field?.[2]))) continue;
    notes.push({ subject: reason, verdict: "change", message, guard: reason === "RoutesClosed" });
  }
  return notes;
}

function noteOnAnnotation(finding: Finding): Note[] {
  const { annotation: subject, outcome, waived } = finding;
  if (outcome === "same" || outcome === "inert") return [];
  const message = waived ? `It is waived, and has no effect. ${finding.message}` : finding.message;
  const mild = waived || outcome === "differs" || outcome === "unused";
  return [{ subject, verdict: mild ? "differs" : "change", message, guard: closes(finding) }];
}

/** Where the old controller read a path differently. Each controller gives ImplementationSpecific its own meaning. */
function notesOnPaths({ ingress, nginx }: ServedIngress, { product }: OldController): Note[] {
  const paths = (ingress.spec?.rules ?? []).flatMap(({ http }) => http?.paths ?? []);
  const note = (path: string, verdict: Note["verdict"], message: string): Note[] => [
    { subject: `path ${path}`, verdict, message, guard: false },
  ];
  return paths.flatMap(({ path, pathType }) => {
    const specific = pathType === "ImplementationSpecific";
    if (!path || nginx) return [];
    if (product === "ingress-nginx") {
      const lost =
        "With no class it matches whole segments only. Give the Ingress its class to keep ingress-nginx's path rules.";
      return specific && !path.endsWith("/") ? note(path, "differs", lost) : [];
    }
    if ((specific ? path.slice(0, -1) : path).includes("*"))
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
      guard: annotationTable.get(copy)?.guard ?? false,
    }));
}
