// The pure path for Gateway API's objects, as a new installation would take it.
import { admit, NO_LEDGER } from "../../../../shared/installation/budget/admit.ts";
import { translate } from "../../../../shared/installation/compile.ts";
import { ownersAfter } from "../../../../shared/installation/owners.ts";
import { matchesRequest } from "../../../../shared/model/listener-routes.ts";
import { mostSpecific } from "../../../../shared/model/listeners.ts";
import { attachRoutes } from "../../../../shared/translate/gateway/attach.ts";
import { buildFrame } from "../../../../shared/translate/gateway/frame.ts";
import { gatewayObjectsIn } from "../../../../shared/translate/gateway/inputs.ts";
import { gatewayResults } from "../../../../shared/translate/gateway/results.ts";
import { select } from "../../../../shared/translate/ingress/selection.ts";
import { gatewayClass } from "../../../support/gateway-objects.ts";
import { optionsOf } from "../../../support/routes.ts";

/** Objects with no creation time are as old as their order says. The class `caddy` is there. */
export function translated(given, values = {}) {
  const options = optionsOf({ gatewayApi: true, ...values });
  const all = [gatewayClass(), ...given].map((object, at) => ({
    ...object,
    metadata: { creationTimestamp: new Date(at * 1000).toISOString(), ...object.metadata },
  }));
  const { Ingress = [], Service: services = [] } = Object.groupBy(all, ({ kind }) => kind);
  const found = gatewayObjectsIn(all);
  const frame = buildFrame(found, options);
  const selected = select({ classes: ["caddy"], nginxClasses: ["nginx"], namespaces: [] }, Ingress);
  const admitted = admit(selected, options, NO_LEDGER, { frame, found, routes: attachRoutes(found, frame, options) });
  const owners = ownersAfter(new Map(), admitted, options, new Date(0));
  const model = translate({ ...admitted, services, options, owners });
  const results = gatewayResults(admitted.gateway, services, options);
  const resultOf = (name) =>
    Object.values(results)
      .flat()
      .find(({ object }) => object.name === name);
  return {
    model,
    results,
    resultOf,
    /** The conditions of an object, of one of its listeners (`edge#http`), or of a route's first parent. */
    conditions(target: string) {
      const [name, section] = target.split("#");
      const result = resultOf(name);
      const { conditions } =
        result.listeners?.find(({ spec }) => spec.name === section) ?? result.parents?.[0] ?? result;
      return Object.fromEntries(
        conditions.map(({ type, status, reason }) => [type, reason === type ? status : `${status} ${reason}`]),
      );
    },
    warnings: (name) =>
      model.verdicts.find(({ object }) => object.name === name).problems.map(({ message }) => message),
    /** The route that takes a request, on the first Gateway that has the URL's port. */
    routeFor(address: string, { method = "GET", headers = {}, gateway = undefined } = {}) {
      const url = new URL(address.includes("://") ? address : `http://${address}`);
      const publicPort = Number(url.port) || (url.protocol === "https:" ? 443 : 80);
      const port = model.ports.find(
        (it) => it.publicPort === publicPort && it.object.name === (gateway ?? it.object.name),
      );
      const tables = model.listenerHosts.filter(({ podPort }) => podPort === port?.podPort);
      const request = { path: url.pathname, method, headers, query: url.searchParams };
      return mostSpecific(url.hostname, tables, ({ host }) => host)?.routes.find(({ match }) =>
        matchesRequest(match, request),
      );
    },
  };
}
