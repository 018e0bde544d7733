// One route: the way that a request takes, and what is wrong on it.
import type { VNode } from "preact";
import type { RouteEntry } from "../../../../../shared/inspect/route-entry.ts";
import type { Problem } from "../../../../../shared/kube/problem.ts";
import { quoted } from "../../../../../shared/runtime/phrases.ts";
import type { StatusAnswer } from "../../api.ts";
import type { Tone } from "../../concerns.ts";
import { addressOf, param } from "../address.ts";
import { type Reading, useEach, useView } from "../data.ts";
import { useFleet } from "../fleet.ts";
import { Backends, toneOf } from "../parts/backends.tsx";
import { Badge, Card, Facts, Finding, lines, type Parent, Prose } from "../parts/basics.tsx";
import { Copyable } from "../parts/command.tsx";
import { DnsRecords, DnsState, dnsTone } from "../parts/dns-name.tsx";
import { certificateTone, describeExpiry, describeOrigin, Expiry } from "../parts/expiry.tsx";
import { Icon, type IconName } from "../parts/icon.tsx";
import { Answered, Caveat, Empty } from "../parts/states.tsx";
import { RouteName, STATE_TONES } from "./routes.tsx";

export function Route(): VNode {
  const [cluster, id] = [param("cluster"), param("id")];
  const readings = useEach("routes", [cluster]);
  const status = useView("status", { cluster });
  const { routes = [], problems = [], caveat } = readings[0]?.data ?? {};
  const route = routes.find((it) => it.id === id);
  return (
    <Answered readings={readings}>
      {route ? (
        <>
          <div class="subject">
            <h2>
              <RouteName route={route} />
            </h2>
            <Badge tone={STATE_TONES[route.state]}>{route.state}</Badge>
            <a class="button" href={addressOf("/explain", { url: sampleUrl(route) })}>
              Explain this URL
            </a>
          </div>
          <Caveat text={caveat} />
          <Way route={route} status={status} />
          <Problems route={route} problems={problems} />
          <Source cluster={cluster} route={route} status={status.data} />
        </>
      ) : (
        <Empty icon="routes" title={`${cluster} does not serve this route`}>
          <p>
            It may have changed or gone: see the <a href={addressOf("/history", { cluster })}>history</a>, or{" "}
            <a href="/routes">all routes</a>.
          </p>
        </Empty>
      )}
    </Answered>
  );
}

function sampleUrl({ host, path, listener, certificate }: RouteEntry): string {
  const scheme = listener?.protocol ?? (certificate ? "https" : "http");
  const port = listener && listener.port !== (scheme === "http" ? 80 : 443) ? `:${listener.port}` : "";
  return `${scheme}://${host.replace("*", "any") || "any.invalid"}${port}${path.startsWith("/") ? path : "/"}`;
}

function Stage({ icon, title, tone, children }: Parent & { icon: IconName; title: string; tone: Tone }): VNode {
  return (
    <li class={tone}>
      <span class="node">
        <Icon name={icon} />
      </span>
      <div>
        <h3>{title}</h3>
        {children}
      </div>
    </li>
  );
}

function Way({ route, status }: { route: RouteEntry; status: Reading<StatusAnswer> }): VNode {
  const { certificate, listener, steps, backends, answer, state } = route;
  const stepsStage = (icon: IconName, title: string, isGuard: boolean): VNode => {
    const texts = steps.filter(({ guard = false }) => guard === isGuard).map(({ text }) => text);
    return (
      <Stage icon={icon} title={title} tone={texts.length > 0 ? "good" : "neutral"}>
        {texts.length > 0 ? lines(texts) : <small>None</small>}
      </Stage>
    );
  };
  const isWeak = backends.some((backend) => ["bad", "warning"].includes(toneOf(backend)));
  return (
    <ol class="card way" aria-label="The way of a request">
      <DnsStage host={route.host} status={status} />
      <Stage icon="lock" title="Certificate" tone={certificate ? certificateTone(certificate) : "neutral"}>
        {certificate ? (
          <>
            <Expiry certificate={certificate} />
            <p>{describeOrigin(certificate)}</p>
            {certificate.issuer && <small>Issued by {certificate.issuer}</small>}
          </>
        ) : (
          <small>{listener?.protocol === "http" ? "The listener takes plain HTTP" : "Only the self-signed one"}</small>
        )}
      </Stage>
      {stepsStage("shield", "Guards", true)}
      {stepsStage("filter", "Filters", false)}
      <Stage
        icon="box"
        title={answer ? "Answer" : "Pods"}
        tone={state === "failing" ? "bad" : isWeak ? "warning" : "good"}
      >
        {answer && <p>{answer}</p>}
        <Backends backends={backends} />
      </Stage>
    </ol>
  );
}

function DnsStage({ host, status }: { host: string; status: Reading<StatusAnswer> }): VNode {
  const { federation, stack } = useFleet();
  const matches = [host, host.replace(/^[^.]*/, "*")].flatMap((wanted) =>
    [federation?.dns, status.data?.dns].map((names = []) => names.filter((name) => name.host === wanted)),
  );
  const names = matches.find(({ length }) => length > 0) ?? [];
  const worst = names.map(dnsTone).find((tone) => tone !== "good") ?? "good";
  const unknown = status.failure?.error ?? (stack ? "Reading…" : "Unknown without AWS");
  return (
    <Stage icon="globe" title="DNS" tone={names.length > 0 ? worst : "neutral"}>
      {names.map((name) => (
        <div key={name.zone}>
          <DnsState name={name} />
          <DnsRecords name={name} />
          <small>In {name.zone}</small>
        </div>
      ))}
      {names.length === 0 && <small>{status.data?.dns ? "Forecaddie keeps no record for this host" : unknown}</small>}
    </Stage>
  );
}

function Problems({ route, problems }: { route: RouteEntry; problems: Problem[] }): VNode {
  const { source, faults, state, certificate } = route;
  const expiring = certificate && certificateTone(certificate) === "warning" ? certificate : undefined;
  const own = problems.filter(
    ({ object }) => object.kind === source.kind && object.namespace === source.namespace && object.name === source.name,
  );
  return (
    <Card title="Problems">
      <ul>
        {faults.map((fault) => (
          <Finding key={fault} tone={STATE_TONES[state]}>
            <Prose text={fault} />
          </Finding>
        ))}
        {own.map(({ reason, message }) => (
          <Finding key={message} tone="warning">
            <strong class="where">{reason}</strong>
            <Prose text={message} />
          </Finding>
        ))}
        {expiring && (
          <Finding tone="warning">
            The certificate has {describeExpiry(expiring)}.{" "}
            {expiring.source === "acme"
              ? "It renews by itself, and a Warning says so if that fails."
              : `Renew it in Secret ${expiring.secret}.`}
          </Finding>
        )}
        {faults.length + own.length === 0 && !expiring && <Finding tone="good">None were found.</Finding>}
      </ul>
    </Card>
  );
}

function Source({ cluster, route, status }: { cluster: string; route: RouteEntry; status?: StatusAnswer }): VNode {
  const { source, listener, pathType, path, conditions = [] } = route;
  const gateway = status?.gatewayApi?.gateways.find((it) => it.gateway === listener?.gateway);
  const describe = ["describe", source.kind.toLowerCase(), source.name, "--namespace", source.namespace];
  const facts = {
    Cluster: cluster,
    [source.kind]: `${source.namespace}/${source.name}`,
    Matches: lines([`${pathType} ${path}`, ...conditions]),
    Gateway: listener && `${listener.gateway}, ${listener.protocol.toUpperCase()} on port ${listener.port}`,
    Address: lines(listener ? gateway?.addresses : status?.health?.address.summary),
    Inspect: <Copyable text={`kubectl ${describe.map(quoted).join(" ")}`} />,
  };
  return (
    <Card title="Source">
      <Facts of={facts} />
    </Card>
  );
}
