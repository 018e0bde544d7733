import type { ComponentChildren, VNode } from "preact";
import { ago } from "../../../../../shared/runtime/phrases.ts";
import type { Tone } from "../../concerns.ts";
import { Icon } from "./icon.tsx";

export interface Parent {
  children?: ComponentChildren;
}

export function Badge({ tone = "neutral", children }: Parent & { tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Chips({ items }: { items: string[] }): VNode | null {
  if (items.length === 0) return null;
  return (
    <span class="chips">
      {items.map((item) => (
        <span key={item}>{item}</span>
      ))}
    </span>
  );
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Labelled values. One that is empty is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  const given = Object.entries(of).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  return (
    <dl class="facts">
      {given.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function lines(texts: string[] = []): VNode[] {
  return texts.map((text) => (
    <p key={text}>
      <Prose text={text} />
    </p>
  ));
}

/** Other backticks may be part of a user's text, and stay. */
const COMMAND = /`((?:forecaddie|kubectl|helm|aws|serverless) [^`]+)`/;

/** A message of the command line, which puts commands between backticks. */
export function Prose({ text }: { text: string }): VNode {
  return <>{text.split(COMMAND).map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Ago({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {ago(time)}
    </time>
  );
}

/** A bar that is filled to `part`, from 0 to 1. The figure itself must stand beside it. */
export function Bar({ part, tone = "good" }: { part: number; tone?: Tone }): VNode {
  return (
    <span class={`bar ${tone}`} aria-hidden="true">
      <span style={{ width: `${Math.max(0, Math.min(1, part)) * 100}%` }} />
    </span>
  );
}

/** A row in a list of findings. The icon's shape tells the tone as well as its colour does. */
export function Finding({ tone, aside, children }: Parent & { tone: Tone; aside?: ComponentChildren }): VNode {
  return (
    <li class={`finding ${tone}`}>
      <Icon name={tone} />
      <div>{children}</div>
      {aside}
    </li>
  );
}

export function shortDigest(digest: string): string {
  return digest.slice(0, 12);
}
