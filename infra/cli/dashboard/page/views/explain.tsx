import type { VNode } from "preact";
import type { Explanation } from "../../../../../shared/inspect/explain.ts";
import type { GatewayAnswer } from "../../../../../shared/inspect/explain-gateways.ts";
import type { Problem } from "../../../../../shared/kube/problem.ts";
import { hasGateway, hasIngress, isRelevant, isServed, refusalOf, ruleOf } from "../../../explanations.ts";
import { addressOf, param } from "../address.ts";
import { isAwaited, useEach } from "../data.ts";
import { useFleet } from "../fleet.ts";
import { Backends } from "../parts/backends.tsx";
import { Badge, Card, Facts, lines } from "../parts/basics.tsx";
import { DnsRecords, DnsState } from "../parts/dns-name.tsx";
import { describeOrigin, Expiry } from "../parts/expiry.tsx";
import { Answered, Caveat, Empty, Failed } from "../parts/states.tsx";
import { RequestForm } from "./explain-form.tsx";

const MOST_LOSERS = 20;

export function Explain(): VNode {
  const request = { url: param("url"), method: param("method"), headers: param("headers") };
  const readings = useEach(
    "explain",
    useFleet().clusters.filter(() => request.url),
    request,
  );
  const invalid = readings.find(({ failure }) => failure?.status === 400);
  const relevant = readings.flatMap(({ cluster, data }) => (data && isRelevant(data) ? { cluster, data } : []));
  const others = readings.filter(({ data }) => data && !isRelevant(data)).map(({ cluster }) => cluster);
  return (
    <>
      <RequestForm request={request} />
      {!request.url && (
        <Empty title="Where does a request go?">
          <p>Enter a URL to see which rule answers it in each cluster, and why the others lose. No request is sent.</p>
        </Empty>
      )}
      {invalid ? (
        <Failed title="This request cannot be explained" reading={invalid} />
      ) : (
        <Answered readings={readings}>
          <div class="answers">
            {relevant.map(({ cluster, data }) => (
              <ClusterAnswer key={cluster} cluster={cluster} answer={data} />
            ))}
          </div>
          {relevant.length > 0 && others.length > 0 && (
            <p class="muted">No rule names this host in {others.join(", ")}.</p>
          )}
          {relevant.length === 0 && !readings.some(isAwaited) && (
            <Empty title="404: no rule matches">
              <p>No rule names this host in {others.join(", ")}.</p>
            </Empty>
          )}
        </Answered>
      )}
    </>
  );
}

function ClusterAnswer({ cluster, answer }: { cluster: string; answer: Explanation }): VNode {
  const { owner, certificate, dns = [], notServed, unattached = [], gateways = [], caveat } = answer;
  const guests = owner?.sharedWith.map((name) => (name === "*" ? "every namespace" : name)).join(", ");
  const host = {
    Owner: owner && `Namespace ${owner.namespace}${guests && `, shared with ${guests}`}`,
    DNS: dns.map((name) => (
      <div key={name.zone}>
        <DnsState name={name} />
        <DnsRecords name={name} />
      </div>
    )),
    Certificate: certificate && (
      <>
        <Expiry certificate={certificate} /> {describeOrigin(certificate)}
      </>
    ),
    "Not ours": lines(notServed.map((it) => `${it.ingress} has ${it.class ? `the class "${it.class}"` : "no class"}`)),
    Unattached: reasons(unattached.map(({ route, gateway, why }) => [`${route} on Gateway ${gateway}`, why])),
  };
  const served = isServed(answer);
  return (
    <Card title={cluster} aside={<Badge tone={served ? "good" : "bad"}>{served ? "served" : "not served"}</Badge>}>
      <Caveat text={caveat} />
      {(hasIngress(answer) || !hasGateway(answer)) && <IngressFacts cluster={cluster} answer={answer} />}
      {gateways.map((gateway) => (
        <GatewayFacts key={gateway.gateway} cluster={cluster} answer={gateway} />
      ))}
      <Facts of={host} />
    </Card>
  );
}

function IngressFacts({ cluster, answer }: { cluster: string; answer: Explanation }): VNode {
  const { winner, httpsRedirect, losers } = answer;
  const facts = {
    First: httpsRedirect && "Plain HTTP is redirected to HTTPS",
    Answer: !winner && refusalOf(answer),
    Ingress: winner && <a href={addressOf("/routes", { cluster, q: winner.ingress })}>{winner.ingress}</a>,
    Rule: winner && ruleOf(winner),
    Backend: winner?.backends?.length ? <Backends backends={winner.backends} /> : winner?.target,
    Settings: lines(winner?.behaviour),
    Problems: problemLines(winner?.problems),
    Lost: reasons(losers.map((loser) => [`${loser.ingress}: ${ruleOf(loser)}`, loser.why])),
  };
  return <Facts of={facts} />;
}

function GatewayFacts({ cluster, answer }: { cluster: string; answer: GatewayAnswer }): VNode {
  const { gateway, addresses, listener, fault, winner, losers } = answer;
  const facts = {
    Gateway: `${gateway}, at ${addresses.join(", ") || "no address"}`,
    Listener: fault ? reasons([[listener, fault]]) : listener,
    Answer: !winner && !fault && "404: no rule matches",
    Route: winner && <a href={addressOf("/routes", { cluster, q: winner.route.split(" ")[1] })}>{winner.route}</a>,
    Rule: winner && `${winner.rule}: ${winner.match}`,
    Backend: winner?.backends?.length ? <Backends backends={winner.backends} /> : lines(winner?.targets),
    Settings: lines(winner?.behaviour),
    Problems: problemLines(winner?.problems),
    Lost: reasons(losers.map(({ route, rule, why }) => [`${route}: ${rule}`, why])),
  };
  return <Facts of={facts} />;
}

function problemLines(problems: Problem[] = []): VNode[] {
  return lines(problems.map(({ reason, message }) => `${reason}: ${message}`));
}

function reasons(all: [what: string, why: string][]): VNode[] {
  const more =
    all.length > MOST_LOSERS ? [`And ${all.length - MOST_LOSERS} more, which \`forecaddie explain\` lists.`] : [];
  const shown = all.slice(0, MOST_LOSERS).map(([what, why]) => (
    <p key={what}>
      {what}
      <small>{why}</small>
    </p>
  ));
  return [...shown, ...lines(more)];
}
