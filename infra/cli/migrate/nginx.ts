import { NGINX } from "../../../shared/translate/ingress/annotations/table.ts";
import { listItems } from "../../../shared/translate/ingress/ownership/hostnames.ts";
import { isOn, type OldController, serves } from "./controllers.ts";
import { planNginxKeys } from "./nginx-keys.ts";
import type { Objects } from "./objects.ts";
import type { Plan } from "./plan.ts";

/** Switches that have no counterpart, and what happens here instead. */
const LOST_SWITCHES = new Map(
  Object.entries({
    "disable-catch-all": "Rules with no host, and default backends, are served.",
    "disable-svc-external-name": "ExternalName Services are served, unless they name a local address.",
    "enable-ssl-passthrough": "Caddy always ends TLS. Each Ingress that asks for passthrough is reported.",
    "enable-ssl-chain-completion": "Chains are served as they are. Put the intermediates in each Secret.",
    "enable-topology-aware-routing":
      "Requests are balanced over all ready pods. The option serviceUpstream leaves the choice to the Service.",
  }),
);

/** These flags are read where the classes, the Service and the ConfigMaps are planned. */
const READ_ELSEWHERE =
  /configmap$|^(controller-class|ingress-class.*|watch-namespace|watch-ingress-without-class|publish-service|update-status.*)$/;

/** ingress-nginx's flags and ConfigMaps. */
export async function planNginx(plan: Plan, controller: OldController, objects: Objects): Promise<void> {
  const { classes, flags, workload } = controller;
  plan.set("--ingress-class", { nginxClasses: classes });
  if (!flags.has("configmap") && !workload) {
    plan.differs(
      "ConfigMap",
      "The controller's Deployment and ConfigMap were not found, so global guards were not checked. Add them.",
    );
  }
  const all = await plan.dataOf("configmap", controller, objects, true);
  const ingresses = objects.ingresses.filter((ingress) => serves(controller, ingress));
  await planNginxKeys(plan, all, { controller, objects, ingresses, all });
  for (const [flag, value] of flags) planFlag(plan, flag, value);
  if (workload && ["update-status", "update-status-on-shutdown"].every((flag) => isOn(flags.get(flag) ?? "true"))) {
    plan.needsChange(
      "--update-status-on-shutdown",
      "Set it to false first. Otherwise ingress-nginx empties every status as it stops, and DNS records may go with it.",
    );
  }
  for (const protocol of ["TCP", "UDP"] as const) {
    const data = await plan.dataOf(`${protocol.toLowerCase()}-services-configmap`, controller, objects);
    for (const [port, service] of Object.entries(data)) plan.streams.push({ protocol, port, service });
  }
}

/** A flag that is not named here only tunes the controller's own process. */
function planFlag(plan: Plan, flag: string, value: string): void {
  const subject = `--${flag}`;
  const differs = (message: string): void => plan.differs(subject, message);
  const lost = LOST_SWITCHES.get(flag);
  if (lost) {
    if (isOn(value)) differs(lost);
  } else if (flag === "enable-metrics") {
    if (isOn(value)) plan.set(subject, { metrics: true });
  } else if (flag === "default-ssl-certificate") {
    plan.set(subject, { defaultCertificate: value });
  } else if (flag === "default-backend-service") {
    plan.extend(subject, "annotationDefaults", { "default-backend": value });
    differs(
      `Requests that match no rule get 404. To send them to ${value}, add an Ingress with only that defaultBackend.`,
    );
  } else if (flag === "publish-status-address") {
    differs(`Once ${listItems(value).join(", ")} leads to Caddy, set the option statusAddresses to it.`);
  } else if (flag === "annotations-prefix") {
    if (`${value}/` !== NGINX)
      differs(`Only annotations under ${NGINX} are read. Each one under ${value}/ is reported.`);
  } else if (flag === "watch-namespace-selector") {
    const why = "Namespaces are not chosen by label, so more would be served. List them in the option watchNamespaces.";
    plan.needsChange(subject, why, true);
  } else if (flag === "validating-webhook") {
    differs(
      "There is no admission webhook: a bad Ingress gets a Warning, and affects no other. Run `forecaddie check` in CI.",
    );
  } else if (!READ_ELSEWHERE.test(flag)) plan.needless.push(subject);
}
