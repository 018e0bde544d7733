import type { VNode } from "preact";
import type { BackendState } from "../../../../../shared/inspect/route-entry.ts";
import type { Tone } from "../../concerns.ts";
import { Badge, Bar } from "./basics.tsx";

const MOST_DOTS = 24;

export function nameOf({ service, port }: BackendState): string {
  return port ? `${service}:${port}` : service;
}

export function toneOf({ missing, pods }: BackendState): Tone {
  if (missing || pods?.ready === 0) return "bad";
  if (!pods) return "neutral";
  return pods.ready < pods.total ? "warning" : "good";
}

export function Readiness({ backend }: { backend: BackendState }): VNode {
  const { missing, pods, externalName } = backend;
  const uncounted = missing ? "missing" : externalName ? "external" : "not counted";
  return <Badge tone={toneOf(backend)}>{pods && !missing ? `${pods.ready}/${pods.total} ready` : uncounted}</Badge>;
}

export function percent(share: number): string {
  return `${Number((share * 100).toFixed(1))}%`;
}

/** Each backend with its part of the requests, and a dot for each pod. */
export function Backends({ backends }: { backends: BackendState[] }): VNode {
  return (
    <>
      {backends.map((backend) => {
        const { pods = { ready: 0, total: 0 }, share, missing, externalName } = backend;
        const dots = Array.from({ length: pods.total > MOST_DOTS ? 0 : pods.total }, (_, index) => index);
        return (
          <div class="backend" key={nameOf(backend)}>
            <code>
              {backend.namespace && <span class="muted">{backend.namespace}/</span>}
              {nameOf(backend)}
            </code>
            {share < 1 && (
              <span class="share">
                <Bar part={share} /> {percent(share)}
              </span>
            )}
            <span class="pods">
              {dots.map((index) => (
                <i key={index} class={index < pods.ready ? "good" : "bad"} />
              ))}
              <Readiness backend={backend} />
            </span>
            {(missing || externalName) && <small>{missing ?? externalName}</small>}
          </div>
        );
      })}
    </>
  );
}
