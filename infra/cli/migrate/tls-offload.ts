// A load balancer that ends TLS. Both of its ports then reach Caddy as plain HTTP, which must learn the client's scheme.
import { type Ingress, keyOf } from "../../../shared/kube/objects.ts";
import { NGINX } from "../../../shared/translate/ingress/annotations/table.ts";
import { type Annotations, AWS, isLoadBalancerController } from "./balancer-annotations.ts";
import type { Plan } from "./plan.ts";
import type { Front } from "./service.ts";

/** Amends the Service's `annotations`. Returns whether they now ask for a PROXY header that was not sent before. */
export function planTlsOffload(plan: Plan, front: Front, annotations: Annotations): boolean {
  const subject = `Service ${keyOf(front.service.metadata)}`;
  const byController = isLoadBalancerController(front, annotations);
  const isNlb = byController || annotations[`${AWS}type`] === "nlb";
  const passesBytes = annotations[`${AWS}ssl-cert`] && (isNlb || annotations[`${AWS}backend-protocol`] !== "http");
  if (!passesBytes) {
    planOtherBalancer(plan, subject, front);
    return false;
  }
  plan.useProxyProtocol(subject);
  const byAnnotation = annotations[`${AWS}proxy-protocol`] === "*" && (byController || !isNlb);
  if (byAnnotation || annotations[`${AWS}target-group-attributes`]?.includes("proxy_protocol_v2.enabled=true"))
    return false;
  if (isNlb) askNlbForProxyProtocol(annotations, byController);
  else annotations[`${AWS}proxy-protocol`] = "*";
  const why =
    "Its load balancer ends TLS, so the new one sends the PROXY protocol, which tells Caddy the client's scheme and address.";
  if (byController || !isNlb) plan.differs(subject, why);
  else plan.needsChange(subject, `${why} That needs the AWS Load Balancer Controller, 2.6 or later: install it first.`);
  return true;
}

/** For one that speaks HTTP, or is not on AWS. */
function planOtherBalancer(plan: Plan, subject: string, { onlyRedirects }: Front): void {
  if (plan.options.proxyProtocol || plan.options.trustedProxies) return;
  const how = "Set trustedProxies if it sends X-Forwarded-Proto, or proxyProtocol.";
  // With a port that only redirects, plain HTTP must never count as HTTPS. The chart then refuses the values.
  if (!onlyRedirects) plan.set(subject, { assumeHttps: true });
  const effect = onlyRedirects ? "" : " With assumeHttps, every request counts as HTTPS and none is redirected.";
  plan.needsChange(subject, `Its load balancer ends TLS, and nothing tells Caddy the client's scheme. ${how}${effect}`);
}

/** Kubernetes' own AWS provider has no PROXY protocol for an NLB, and makes a public one by default. */
function askNlbForProxyProtocol(annotations: Annotations, byController: boolean): void {
  if (!byController) {
    const internal =
      !/^(false|)$/.test(annotations[`${AWS}internal`] ?? "") || annotations[`${AWS}scheme`] === "internal";
    annotations[`${AWS}type`] = "external";
    annotations[`${AWS}nlb-target-type`] ??= "instance";
    annotations[`${AWS}scheme`] = internal ? "internal" : "internet-facing";
  }
  // With the client's address preserved, the header would come from that address, and Caddy would not trust it.
  const others = (annotations[`${AWS}target-group-attributes`] ?? "")
    .split(",")
    .map((attribute) => attribute.trim())
    .filter((attribute) => attribute && !/^(proxy_protocol_v2|preserve_client_ip)\./.test(attribute));
  annotations[`${AWS}target-group-attributes`] = [
    "proxy_protocol_v2.enabled=true",
    "preserve_client_ip.enabled=false",
    ...others,
  ].join();
}

/** Keeps plain HTTP redirected where it was. The first of `fronts` is the chart's own Service. */
export function planRedirects(plan: Plan, fronts: Front[], own: Ingress[]): void {
  const [main] = fronts;
  const subject = `Service ${main && keyOf(main.service.metadata)}`;
  // The chart would set it too. Here it shows in each Ingress's verdict.
  if (main?.endsTls) plan.set(subject, { tlsOffload: true });
  if (fronts.some(({ onlyRedirects }) => onlyRedirects)) {
    plan.extend(subject, "annotationDefaults", { "force-ssl-redirect": "true" });
    plan.set(subject, { sslRedirect: true });
    const isOff = ({ metadata }: Ingress, name: string): boolean =>
      /^(false|f|0|off)$/i.test(metadata.annotations?.[NGINX + name]?.trim() ?? "");
    for (const ingress of own.filter(
      (it) => isOff(it, "force-ssl-redirect") && (isOff(it, "ssl-redirect") || !main?.endsTls),
    )) {
      const message =
        "The old HTTP port only redirects, and this Ingress would be served on it. Remove its force-ssl-redirect: false.";
      plan.needsChange(`Ingress ${keyOf(ingress.metadata)}`, message, true);
    }
  } else if (main?.endsTls && main.http && plan.options.sslRedirect !== false && !plan.options.assumeHttps) {
    const forced = Object(plan.options.annotationDefaults)["force-ssl-redirect"];
    if (!forced)
      plan.differs(
        subject,
        "Every host now redirects HTTP to HTTPS, also without spec.tls. The option sslRedirect turns that off.",
      );
  }
}
