// Real Caddy with the real model, renderer and sidecar's installer, but no cluster: a load takes milliseconds.

import { listen } from "../../infra/local/ports.ts";
import { remoteLookup } from "../../infra/sidecar/dns/external-names.ts";
import { dnsServer } from "../../infra/sidecar/dns/server.ts";
import { render } from "../../shared/caddy/render.ts";
import { NO_OWNERS } from "../../shared/model/owners.ts";
import { warningsOf } from "../../shared/model/verdict.ts";
import { awaitsUpgrade } from "../../shared/options/upgrade.ts";
import { contentsOf, withMaps } from "../../shared/translate/ingress/annotations/config-maps.ts";
import { buildModel } from "../../shared/translate/ingress/build.ts";
import { withOptionMaps } from "../../shared/translate/ingress/installation-headers.ts";
import { parseOptions } from "../../shared/translate/ingress/options.ts";
import { decideOwners } from "../../shared/translate/ingress/ownership/decide.ts";
import { parseIngresses } from "../../shared/translate/ingress/parse.ts";
import { BACKEND, ingress } from "./builders.ts";
import { untilOneListener } from "./caddy.ts";
import { test as base } from "./fixtures.ts";
import { serviceAddress, startBackend } from "./http.ts";
import { installerFor, layoutFor, publishedForm } from "./installer.ts";
import { startZone } from "./zone.ts";

export function optionsOf(values = {}) {
  const texts = Object.entries({ configFormats: [1, 2], reloadDrainMs: 0, reloadsPerMinute: 6000, ...values }).map(
    ([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)],
  );
  return parseOptions(Object.fromEntries(texts)).options;
}

/** The Ingresses are as old as their order says. Those of the class `nginx` get ingress-nginx's path rules. */
export function modelOf(objects, values = {}, record = new Map()) {
  const find = contentsOf(objects.filter(({ kind }) => kind === "ConfigMap"));
  const { options } = withOptionMaps(optionsOf(values), find);
  const served = objects
    .filter(({ kind }) => kind === "Ingress")
    .map((object) => withMaps(object, options, find))
    .map((object, age) => ({
      ingress: { ...object, metadata: { ...object.metadata, creationTimestamp: new Date(age * 1000).toISOString() } },
      nginx: object.spec.ingressClassName === "nginx",
    }));
  const services = objects.filter(({ kind }) => kind === "Service");
  const owners = awaitsUpgrade(options)
    ? NO_OWNERS
    : decideOwners(record, parseIngresses(served, options), options, new Date());
  const model = buildModel({ served, services, options, owners });
  const problems = warningsOf(model.verdicts);
  const warnings = (name: string) =>
    problems.filter(({ object }) => object.name === name).map(({ message }) => message);
  return { model, problems, options, warnings, served, services, owners };
}

function prefixed(prefix: string) {
  return (name: string, annotations, paths = { "/": "web" }, options = {}) => {
    const entries = Object.entries(annotations).map(([key, value]) => [key.includes("/") ? key : prefix + key, value]);
    return ingress(name, paths, { ...options, annotations: Object.fromEntries(entries) });
  };
}

/** An Ingress for NAME.example.com with annotations of one dialect, given by their short names. */
export const withNginx = prefixed("nginx.ingress.kubernetes.io/");
export const withCaddy = prefixed("caddy.ingress.kubernetes.io/");

export function specific(service: string) {
  return { service, pathType: "ImplementationSpecific" };
}

export function exact(service: string) {
  return { service, pathType: "Exact" };
}

export async function startRoutes(caddy) {
  const layout = await layoutFor(caddy);
  const zone = await startZone();
  const resolver = dnsServer({ pods: () => undefined, remote: remoteLookup(zone.resolver) });
  await listen(resolver, layout.internal.port);
  const installer = installerFor(layout, caddy);
  const backends = [];
  /** Gives a Service its ClusterIP, and starts its backend there, once. */
  const run = async (object) => {
    if (object.kind !== "Service" || object.spec.clusterIP || object.spec.type === "ExternalName") return;
    const address = serviceAddress();
    object.spec.clusterIP = address;
    if (!object[BACKEND]) return;
    const { handler } = object[BACKEND];
    backends.push(
      await startBackend({ service: object.metadata.name, address, port: object.spec.ports[0].port, handler }),
    );
  };
  /** `further` are fields that are added to the Ingresses' model. */
  const serve = async (objects, values = {}, record = undefined, further = {}) => {
    await Promise.all(objects.map(run));
    const built = modelOf(objects, values, record);
    const config = publishedForm(render({ ...built.model, ...further }, built.options));
    await installer.install(config, objects);
    await untilOneListener([caddy.http, caddy.https]);
    return { ...built, ...config };
  };
  const status = async (url: string, options?: object) => (await caddy.get(url, options)).status;
  const echo = async (url: string, options?: object) => (await caddy.get(url, options)).echo;
  /** The Service that answered, or else the status. */
  const outcome = async (url: string, options?: object) => {
    const answer = await caddy.get(url, options);
    return answer.echo?.service ?? answer.status;
  };
  const stop = () => Promise.all([...backends, zone, resolver, installer.limiter].map((server) => server.close()));
  return { ...caddy, ...installer, layout, names: zone.names, run, serve, status, echo, outcome, stop };
}

export const test = base.extend({
  routes: async ({ caddy }, use) => {
    const routes = await startRoutes(caddy);
    await use(routes);
    await routes.stop();
  },
});
