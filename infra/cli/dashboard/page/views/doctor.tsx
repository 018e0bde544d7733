import type { VNode } from "preact";
import type { LinkResult } from "../../../doctor/walk.ts";
import type { Tone } from "../../concerns.ts";
import { isAwaited, type Reading, useEach, useView } from "../data.ts";
import { useFleet } from "../fleet.ts";
import { Badge, Bar, Card, Finding, lines } from "../parts/basics.tsx";
import { Command } from "../parts/command.tsx";
import { Failed, Loading } from "../parts/states.tsx";
import { figure } from "../parts/table.tsx";

const TONES: Record<LinkResult["state"], Tone> = { ok: "good", warning: "warning", broken: "bad", skipped: "neutral" };

export function Doctor(): VNode {
  const shared = useView("doctor");
  const readings = useEach("doctor", useFleet().clusters);
  const times = [shared, ...readings].flatMap(({ data = [] }) => data.map(({ ms = 0 }) => ms));
  const longest = Math.max(1, ...times);
  return (
    <>
      <div class="intro">
        <p class="muted">
          The links that a change passes on its way to Caddy. A probe writes to the cluster, so this page sends none,
          and shows the last one for the forwarder and the sidecars. To send one:
        </p>
        <Command args="doctor" />
      </div>
      {shared.data?.length !== 0 && <Chain title="Stack" reading={shared} longest={longest} />}
      {readings.map((reading) => (
        <Chain key={reading.cluster} title={reading.cluster} reading={reading} longest={longest} />
      ))}
    </>
  );
}

function Verdict({ links }: { links: LinkResult[] }): VNode {
  const broken = links.find(({ state }) => state === "broken");
  if (broken) return <Badge tone="bad">broken at {broken.link}</Badge>;
  if (links.some(({ state }) => state === "skipped")) return <Badge>not probed</Badge>;
  return <Badge tone="good">every link works</Badge>;
}

function Chain({ title, reading, longest }: { title: string; reading: Reading<LinkResult[]>; longest: number }): VNode {
  const { data } = reading;
  return (
    <Card title={title} aside={data && <Verdict links={data} />}>
      {isAwaited(reading) && <Loading />}
      <Failed title="The links cannot be checked" reading={reading} />
      <ol class="chain">
        {data?.map(({ link, state, detail, remedy, ms }) => (
          <Finding
            key={link}
            tone={TONES[state]}
            aside={
              ms !== undefined && (
                <span class="share">
                  <Bar part={ms / longest} tone={TONES[state]} /> {figure(ms)} ms
                </span>
              )
            }
          >
            <strong>
              {link}
              <span class="unseen">: {state}</span>
            </strong>
            <div>
              {lines(detail.split("\n"))}
              <small>{lines(remedy?.split("\n"))}</small>
            </div>
          </Finding>
        ))}
      </ol>
    </Card>
  );
}
