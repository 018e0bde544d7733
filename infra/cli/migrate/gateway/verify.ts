import { admit, NO_LEDGER } from "../../../../shared/installation/budget/admit.ts";
import { translate } from "../../../../shared/installation/compile.ts";
import { ownersAfter } from "../../../../shared/installation/owners.ts";
import { GATEWAY_GROUP } from "../../../../shared/kube/gateway.ts";
import { titleOf } from "../../../../shared/kube/problem.ts";
import { warningsOf } from "../../../../shared/model/verdict.ts";
import { attachRoutes } from "../../../../shared/translate/gateway/attach.ts";
import { buildFrame } from "../../../../shared/translate/gateway/frame.ts";
import { gatewayObjectsIn } from "../../../../shared/translate/gateway/inputs.ts";
import { classCalled } from "../../manifests/gateways.ts";
import type { Manifest } from "./api.ts";
import type { Notes } from "./notes.ts";
import type { Starting } from "./starting.ts";

/** Translates the output as a cluster would, beside the Ingresses, and notes what it would refuse: a full budget, say. */
export function verify(objects: Manifest[], className: string, starting: Starting, notes: Notes): void {
  const options = { ...starting.options, gatewayApi: true, gatewayClassNames: [] };
  const found = { ...gatewayObjectsIn(objects), classes: [classCalled(className)] };
  const frame = buildFrame(found, options);
  const admitted = admit(starting.served, options, NO_LEDGER, {
    frame,
    routes: attachRoutes(found, frame, options),
    found,
  });
  const owners = ownersAfter(starting.owners.record, admitted, options, new Date());
  const { verdicts } = translate({ ...admitted, services: starting.services, options, owners });
  // If a rule with no backend is left out, its requests fall to a path that has no guard.
  const closing = found.httpRoutes.filter(({ spec }) => spec.rules?.some((rule) => !rule.backendRefs && !rule.filters));
  const guards = new Set(closing.map(({ metadata }) => titleOf({ kind: "HTTPRoute", ...metadata })));
  for (const { object, reason, message } of warningsOf(verdicts)) {
    const title = titleOf(object);
    if (object.apiVersion.startsWith(GATEWAY_GROUP))
      notes.add(title, { subject: reason, verdict: "change", guard: guards.has(title), message });
  }
}
