import type { Ingress } from "../../../shared/kube/objects.ts";
import { NGINX } from "../../../shared/translate/ingress/annotations/table.ts";
import { listItems } from "../../../shared/translate/ingress/ownership/hostnames.ts";
import type { OldController } from "./controllers.ts";
import { isOn } from "./flags.ts";
import { planNginxKeys } from "./nginx-keys.ts";
import type { Objects } from "./objects.ts";
import type { Plan } from "./plan.ts";

/** Switches that have no counterpart, and what happens here instead. */
const LOST_SWITCHES = new Map(
  Object.entries({
    "disable-catch-all": "An Ingress that has a default backend is served.",
    "enable-ssl-chain-completion": "Chains are served as they are. Put the intermediates in each Secret.",
    "enable-topology-aware-routing":
      "Requests are balanced over all ready pods. The option serviceUpstream leaves the choice to the Service.",
  }),
);

/** These flags are read where the classes, the Service and the ConfigMaps are planned. */
const READ_ELSEWHERE =
  /configmap$|^(controller-class|ingress-class.*|watch-namespace(-selector)?|watch-ingress-without-class|publish-service|update-status.*)$/;

/** ingress-nginx's flags and ConfigMaps. `ingresses` are those that it serves. */
export async function planNginx(
  plan: Plan,
  controller: OldController,
  objects: Objects,
  ingresses: Ingress[],
): Promise<void> {
  const { flags, workload } = controller;
  if (!flags.has("configmap") && !workload) {
    plan.differs(
      "ConfigMap",
      "The controller's Deployment and ConfigMap were not found, so global guards were not checked. Add them.",
    );
  }
  const all = await plan.dataOf("configmap", controller, objects, true);
  await planNginxKeys(plan, all, { controller, objects, ingresses });
  for (const [flag, value] of flags) planFlag(plan, flag, value);
  planErrorPages(plan, flags.get("default-backend-service"), ingresses);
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
    plan.set(subject, { defaultBackend: value });
    differs(`Keep the Service ${value} and its pods when you uninstall ingress-nginx, whose chart may have made them.`);
  } else if (flag === "disable-svc-external-name") {
    const why =
      "ExternalName Services are served, unless they name a local address. Forbid them with an admission policy.";
    if (isOn(value)) plan.needsChange(subject, why, true);
  } else if (flag === "publish-status-address") {
    differs(`Once ${listItems(value).join(", ")} leads to Caddy, set the option statusAddresses to it.`);
  } else if (flag === "annotations-prefix") {
    if (`${value}/` !== NGINX)
      differs(`Only annotations under ${NGINX} are read. Each one under ${value}/ is reported.`);
  } else if (flag === "validating-webhook") {
    differs(
      "There is no admission webhook: a bad Ingress gets a Warning, and affects no other. Run `forecaddie check` in CI.",
    );
  } else if (!READ_ELSEWHERE.test(flag)) plan.needless.push(subject);
}

/** ingress-nginx's default backend also renders the errors of `custom-http-errors`. */
function planErrorPages(plan: Plan, service: string | undefined, ingresses: Ingress[]): void {
  const forAll = "custom-http-errors" in Object(plan.options.annotationDefaults);
  const needsOne = ({ metadata: { annotations = {} } }: Ingress): boolean =>
    Boolean(annotations[`${NGINX}custom-http-errors`]) && !annotations[`${NGINX}default-backend`];
  if (service && (forAll || ingresses.some(needsOne))) {
    plan.extend("--default-backend-service", "annotationDefaults", { "default-backend": service });
  } else if (forAll) {
    plan.differs(
      "custom-http-errors",
      "There is no built-in error page, so the backends' own pass. Name a Service in default-backend.",
    );
  }
}
