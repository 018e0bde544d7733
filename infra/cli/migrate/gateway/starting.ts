// What `migrate --to gateway` starts from: the Ingresses that one controller serves, and the settings that it has.
import { admit, NO_LEDGER } from "../../../../shared/installation/budget/admit.ts";
import { readCurrentSettings, readServed } from "../../../../shared/installation/served.ts";
import type { Cluster } from "../../../../shared/kube/cluster.ts";
import { DEFAULT_NAMESPACE, OPTIONS_NAME } from "../../../../shared/kube/names.ts";
import { type Ingress, keyOf, type Service } from "../../../../shared/kube/objects.ts";
import type { ModelInputs } from "../../../../shared/translate/ingress/context.ts";
import { select, selectionOf } from "../../../../shared/translate/ingress/selection.ts";
import { optionsFrom } from "../../manifests/options.ts";
import { firstOwners } from "../../manifests/sharing.ts";
import type { OldController } from "../controllers.ts";
import { planMigration } from "../migration.ts";
import { type Objects, withTheirMaps } from "../objects.ts";
import type { Note } from "../plan.ts";
import { serves } from "../scope.ts";

export interface Starting extends ModelInputs {
  /** The installation's namespace. */
  home: string;
  /** What is lost whichever API is used, each with its object's title. */
  notes: [string, Note][];
}

/** From a running installation, which knows who holds each host. */
export async function fromInstallation(
  cluster: Cluster,
  objects: Objects,
  overrides: Record<string, string>,
): Promise<Starting> {
  const settings = await readCurrentSettings(cluster);
  const { options } = optionsFrom({ ...settings.optionsObject.data, ...overrides });
  const { served, owners } = await readServed(cluster, {
    ...settings,
    options,
    wanted: selectionOf(options, objects.ingressClasses),
  });
  return { served, options, owners, services: withStandIns(objects), home: cluster.namespace, notes: [] };
}

/** From the options of a `forecaddie-options` among the files, if there is one, and `given`. */
export async function fromOptions(given: Record<string, unknown>, objects: Objects): Promise<Starting> {
  const stored = objects.configMaps.findLast(({ metadata }) => metadata.name === OPTIONS_NAME);
  const { options } = optionsFrom({ ...stored?.data, ...given });
  const ingresses = await withTheirMaps(objects.ingresses, options, objects);
  const { served } = admit(select(selectionOf(options, objects.ingressClasses), ingresses), options, NO_LEDGER);
  const home = stored?.metadata.namespace ?? DEFAULT_NAMESPACE;
  return { served, options, owners: firstOwners(served, options), services: withStandIns(objects), home, notes: [] };
}

/** From the options that stand for an old controller's settings. */
export async function fromController(
  controller: OldController,
  objects: Objects,
  overrides: Record<string, string>,
): Promise<Starting> {
  const { values, settings, ingresses } = await planMigration(controller, objects, overrides);
  const own = { ...objects, configMaps: [], ingresses: objects.ingresses.filter((it) => serves(controller, it)) };
  const guardsOf = (title: string, notes: Note[]): Starting["notes"] =>
    notes.filter(({ guard }) => guard).map((note) => [title, note]);
  const notes = [
    ...guardsOf("The controller's settings", settings),
    ...ingresses.flatMap((it) => guardsOf(`Ingress ${it.ingress}`, it.notes)),
  ];
  return { ...(await fromOptions(values.options as Record<string, unknown>, own)), notes };
}

/** A rule needs only a Service's name and its port's number. So one that is not in the input is made up from the Ingresses. */
function withStandIns({ ingresses, services }: Objects): Service[] {
  const known = new Set(services.map(({ metadata }) => keyOf(metadata)));
  const named = Map.groupBy(ingresses.flatMap(numberedPorts), keyOf);
  const standIns = [...named].flatMap(([key, [first, ...more]]): Service[] => {
    if (!first || known.has(key)) return [];
    const ports = [...new Set([first, ...more].map(({ port }) => port))].map((port) => ({ port }));
    return [{ metadata: { namespace: first.namespace, name: first.name }, spec: { ports } }];
  });
  return [...services, ...standIns];
}

function numberedPorts({
  metadata: { namespace },
  spec,
}: Ingress): { namespace?: string; name: string; port: number }[] {
  const paths = (spec?.rules ?? []).flatMap(({ http }) => http?.paths ?? []);
  return [spec?.defaultBackend, ...paths.map(({ backend }) => backend)].flatMap((backend) => {
    const { name, port } = backend?.service ?? {};
    return name && port?.number ? { namespace, name, port: port.number } : [];
  });
}
