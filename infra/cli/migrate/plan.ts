import type * as z from "zod";
import { messageOf } from "../../../shared/kube/errors.ts";
import { keyOf, type ObjectKey, parseKey, type Resource } from "../../../shared/kube/objects.ts";
import { optionsFrom } from "../manifests/options.ts";
import type { OldController, Workload } from "./controllers.ts";
import { type Objects, specOf } from "./objects.ts";

/** A difference from the old controller, or a change that the user must make. */
export interface Note {
  /** The annotation, field, ConfigMap key or flag. */
  subject: string;
  verdict: "differs" | "change";
  message: string;
  /** It restricts access or protects a backend, and would be lost. */
  guard: boolean;
}

export interface StreamService {
  protocol: "TCP" | "UDP";
  port: string;
  service: string;
}

/** Gathers the chart's values for one old controller, and what could not be put into them. */
export class Plan {
  /** Both controllers run for a while, and the old one keeps the status. */
  readonly options: Record<string, unknown> = { updateStatus: false };
  readonly values: Record<string, unknown> = {};
  readonly notes: Note[] = [];
  readonly streams: StreamService[] = [];
  /** The old settings that need no counterpart here. */
  readonly needless: string[] = [];
  /** The addresses of the load balancer, if the old settings name them. */
  balancerRanges?: string[];
  /** A NetworkPolicy lets clients reach the old pods by HTTPS, and not by plain HTTP. */
  httpIsClosed = false;

  differs(subject: string, message: string): void {
    this.notes.push({ subject, verdict: "differs", message, guard: false });
  }

  needsChange(subject: string, message: string, guard = false): void {
    this.notes.push({ subject, verdict: "change", message, guard });
  }

  /** Sets options, unless the functions would refuse them. */
  set(subject: string, options: Record<string, unknown>, guard = false): void {
    try {
      optionsFrom(options);
      Object.assign(this.options, options);
    } catch (error) {
      this.needsChange(subject, `It cannot be carried over: ${messageOf(error)}`, guard);
    }
  }

  /** Adds one entry to an option that is a map. */
  extend(subject: string, option: string, entry: Record<string, string>, guard = false): void {
    this.set(subject, { [option]: { ...(this.options[option] as object), ...entry } }, guard);
  }

  useProxyProtocol(subject: string): void {
    this.set(subject, { proxyProtocol: true });
    if (this.balancerRanges) this.set(subject, { proxyProtocolFrom: this.balancerRanges });
  }

  /**
   * The objects of a kind, with their parsed specs. If they may not be listed, or one in the old controller's namespace
   * is not valid, that is noted. With `guard`, the latter is a lost guard.
   */
  async list<T>(
    kind: Resource,
    schema: z.ZodType<T>,
    objects: Objects,
    { namespace: home }: Workload,
    guard = false,
  ): Promise<(T & ObjectKey)[]> {
    const found = await objects.list(kind);
    if (!found) this.needsChange(kind.kind, `You may not list ${kind.plural}, so none was carried over.`);
    return (found ?? []).flatMap((object) => {
      const { namespace, name } = object.metadata;
      const { data, error } = schema.safeParse(specOf(object));
      if (!error) return [{ ...data, namespace, name }];
      const cause = `${["spec", ...(error.issues[0]?.path ?? [])].join(".")}: ${error.issues[0]?.message}`;
      if (namespace === home)
        this.needsChange(
          `${kind.kind} ${keyOf(object.metadata)}`,
          `It cannot be read, and is left out. ${cause}.`,
          guard,
        );
      return [];
    });
  }

  /** The data of the ConfigMap that a flag names. With `guard`, a ConfigMap missing from the files is a lost guard. */
  async dataOf(
    flag: string,
    { flags, workload }: OldController,
    objects: Objects,
    guard = false,
  ): Promise<Record<string, string>> {
    const named = flags.get(flag);
    if (!named) return {};
    const found = await objects.configMap(keyFrom(named, workload?.namespace));
    if (!found && !objects.complete) {
      const message = `The ConfigMap ${named} is not among the files, and was not checked. Add it.`;
      this.needsChange(`--${flag}`, message, guard);
    }
    return Object.fromEntries(Object.entries(found?.data ?? {}).map(([key, value]) => [key, value.trim()]));
  }
}

/** Reads `namespace/name`, or a name alone. */
export function keyFrom(text: string, home = "default"): Required<ObjectKey> {
  const { namespace = home, name } = parseKey(text);
  return { namespace, name };
}
