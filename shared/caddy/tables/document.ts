// Format 1, for clusters whose sidecars read no other. Every host is in Caddy's config, so every change reloads it.
import { keyOf } from "../../kube/objects.ts";
import type { Model } from "../../model/model.ts";
import type { Route } from "../../model/route.ts";
import type { Options } from "../../options/options.ts";
import type { ConfigDocument, SecretUse } from "../../protocol/document.ts";
import { documentOf } from "../document.ts";
import { redirectToHttps } from "../filters/https-redirect.ts";
import { when } from "../routes/json.ts";
import { profileOf } from "../routes/profile.ts";
import { selectRow } from "../routes/row.ts";
import { RowData } from "../routes/row-data.ts";
import { upstreamAddress, upstreamKind } from "../routes/upstream.ts";
import { type Locate, writeRow } from "../routes/write-row.ts";
import { afterLookup } from "../server.ts";
import { renderLookup } from "./lookup.ts";
import { Profiles } from "./profiles.ts";

export function renderTables(model: Model, options: Options): ConfigDocument {
  const profiles = new Profiles();
  const backends: ConfigDocument["backends"] = {};
  const secretUses = new Map<string, SecretUse>();
  const locate: Locate = (backend) => {
    if ("why" in backend) return {};
    const address = upstreamAddress(backend);
    if (upstreamKind(backend) === "pods")
      backends[address] = `${backend.namespace}/${backend.service}:${backend.portName}`;
    return { address };
  };
  const rowOf = (route: Route): string => {
    const data = new RowData(route, true);
    const profile = profiles.idOf(profileOf(route, data));
    for (const use of data.secretUses) secretUses.set(`${use.use} ${keyOf(use.ingress)} ${keyOf(use.secret)}`, use);
    return writeRow(route, profile, data, locate);
  };
  const lookup = renderLookup(model.hosts, rowOf);
  const routes = [
    ...lookup,
    when(selectRow("main")),
    ...afterLookup(options),
    redirectToHttps(options),
    ...profiles.render(options),
  ];
  const document = documentOf(routes, profiles.namedRoutes, options);
  const tls = {
    ...document.tls,
    certificates: model.certificates.map(({ host, object, source }) => ({ host, ingress: object, source })),
    clientAuth: model.clientAuth.map(({ host, object, secret, depth }) => ({ host, ingress: object, secret, depth })),
    noClientAuth: model.noClientAuth.length > 0 ? model.noClientAuth : undefined,
  };
  return { ...document, backends, tls, secretUses: [...secretUses.values()] };
}
