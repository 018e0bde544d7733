// Further ports on a bare Caddy, written in the model's own terms.

import { service } from "./builders.ts";
import { untilOneListener } from "./caddy.ts";
import { request } from "./http.ts";
import { freePort } from "./programs.ts";
import { test as base } from "./routes.ts";

const objectOf = (kind: string, name: string) => ({ apiVersion: "v1", kind, namespace: "default", name });

export function listener(hostname = "", ...secrets: string[]) {
  const certificates = secrets.map((name) => ({ namespace: "default", name }));
  return { hostname, object: objectOf("Gateway", "edge"), ...(secrets.length > 0 && { certificates }) };
}

/** It is for HTTPS if a listener has certificates. `hosts` are the routes, by hostname. */
export function port(podPort: number, hosts, { listeners = [listener()], ...rest } = {}) {
  const protocol = listeners.some(({ certificates }) => certificates) ? "https" : "http";
  const object = objectOf("Gateway", "edge");
  return { podPort, publicPort: protocol === "http" ? 80 : 443, protocol, object, listeners, ...rest, hosts };
}

/** A path that starts with `=` is exact. A backend is a Service's name, or `{ name, weight, filters }`. */
export function route(path: string, backends, { filters = [], grpc, closed, ...match } = {}) {
  const source = { object: objectOf(grpc ? "GRPCRoute" : "HTTPRoute", "shop"), field: [], path, label: "" };
  const written = [backends]
    .flat()
    .map((it) => ({ source, weight: 1, ...(typeof it === "string" ? { name: it } : it) }));
  const type = path.startsWith("=") ? "exact" : "prefix";
  return {
    source,
    match: { path: { type, value: path.replace(/^=/, "") }, ...match },
    filters,
    backends: written,
    grpc,
    closed,
  };
}

export const test = base.extend({
  ports: async ({ routes }, use) => {
    const services = new Map();
    /** The Service "gone" is missing. Any other that is not among the objects echoes. */
    const backendOf = async (name: string) => {
      if (name === "gone") return { service: name, why: "it does not exist" };
      if (!services.has(name)) services.set(name, service(name));
      await routes.run(services.get(name));
      const { clusterIP: address, ports } = services.get(name).spec;
      const [{ port, targetPort, name: portName, appProtocol }] = ports;
      const h2c = appProtocol === "kubernetes.io/h2c";
      return { namespace: "default", service: name, port, portName, targetPort, type: "clusterIP", address, h2c };
    };
    const serve = async (all, objects = [], values = {}, further = {}) => {
      for (const object of objects) if (object.kind === "Service") services.set(object.metadata.name, object);
      const listenerHosts = all.flatMap(({ podPort, hosts }) =>
        Object.entries(hosts).map(([host, it]) => ({ podPort, host, ...(Array.isArray(it) ? { routes: it } : it) })),
      );
      for (const backend of listenerHosts.flatMap((host) => host.routes).flatMap((one) => one.backends))
        backend.backend = await backendOf(backend.name);
      const model = { ports: all.map(({ hosts, ...rest }) => rest), listenerHosts, ...further };
      const built = await routes.serve(objects, { gatewayApi: true, ...values }, undefined, model);
      await untilOneListener(all.map(({ podPort }) => podPort));
      return built;
    };
    const get = (podPort: number, url: string, options?: object) =>
      request({ http: podPort, https: podPort }, url, options);
    /** The Service that answered, or else the status. */
    const outcome = async (podPort: number, url: string, options?: object) => {
      const answer = await get(podPort, url, options);
      return answer.echo?.service ?? answer.status;
    };
    const report = () => routes.installer.ports.report;
    await use({ a: await freePort(), b: await freePort(), c: await freePort(), serve, get, outcome, report });
  },
});
