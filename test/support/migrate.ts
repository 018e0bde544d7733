// `migrate` in this process, and the old controllers' objects that it reads.
import { expect } from "vitest";
import { parse } from "yaml";
import { Manifests } from "../../infra/cli/manifests/manifests.ts";
import { optionsFrom } from "../../infra/cli/manifests/options.ts";
import { findControllers } from "../../infra/cli/migrate/controllers.ts";
import { planMigration } from "../../infra/cli/migrate/migration.ts";
import { MIGRATED_KINDS, objectsInFiles } from "../../infra/cli/migrate/objects.ts";
import { toYaml } from "../../infra/cli/output.ts";
import { ingress } from "./builders.ts";
import { ingressNginx, nginxAnnotations, yamlOf } from "./cli.ts";

export const AWS = "service.beta.kubernetes.io/aws-load-balancer-";

/** One for each old controller. `printed` are its values as Helm gets them. */
export async function migrations(objects, overrides = {}) {
  const manifests = new Manifests([{ file: "a.yaml", text: yamlOf(...objects) }], MIGRATED_KINDS, "default");
  expect(manifests.findings).toEqual([]);
  const read = objectsInFiles(manifests);
  const controllers = await findControllers(read, overrides);
  const all = await Promise.all(controllers.map((it) => planMigration(it, read, overrides)));
  for (const { values } of all) expect(optionsFrom(values.options).warnings).toEqual([]);
  return all.map((it) => ({ ...it, printed: parse(toYaml(it.values), { version: "1.1" }) }));
}

export const migration = async (objects, overrides?) => (await migrations(objects, overrides))[0];

export const nginx = (name, annotations = {}, paths = { "/": "web" }, options = {}) =>
  ingress(name, paths, { className: "nginx", annotations: nginxAnnotations(annotations), ...options });

export const subjects = (notes) => notes.map(({ subject }) => subject);
export const guards = ({ settings }) => subjects(settings.filter(({ guard }) => guard));
export const verdicts = ({ ingresses }) =>
  Object.fromEntries(ingresses.map(({ ingress, verdict }) => [ingress.replace("default/", ""), verdict]));

/** An object in the old controller's namespace. */
export function beside(apiVersion: string, kind: string, name: string, spec, metadata = {}) {
  return { apiVersion, kind, metadata: { namespace: "ingress-nginx", name, ...metadata }, spec };
}

/** A Service for the pods of `ingressNginx`. `ports` gives each port's target. */
export function front(name: string, { ports = { 80: "http", 443: "https" }, annotations, labels, ...spec } = {}) {
  const listed = Object.entries(ports).map(([port, targetPort]) => ({
    name: `p${port}`,
    port: Number(port),
    targetPort,
  }));
  const whole = { type: "LoadBalancer", selector: { app: "controller" }, ports: listed, ...spec };
  return beside("v1", "Service", name, whole, { annotations, labels });
}

/** `ingressNginx`, with further fields in its pod and its container. */
export function ingressNginxWith({ data = {}, flags = [], kind = "Deployment", pod = {}, container = {} }) {
  const [workload, settings] = ingressNginx(data, flags);
  const { spec } = workload.spec.template;
  Object.assign(spec.containers[0], container);
  Object.assign(spec, pod);
  return [{ ...workload, kind }, settings];
}
