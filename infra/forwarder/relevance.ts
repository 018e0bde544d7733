// Guesses which changes concern no function, so that they can be folded into rare events. It decides no routing: a
// wrong guess only delays a change. So it reads options and annotations as bags of words, and never forgets one.
import { hash } from "node:crypto";
import { classOf } from "../../shared/kube/ingress-class.ts";
import { OPTIONS_NAME } from "../../shared/kube/names.ts";
import type { KubeObject, Resource } from "../../shared/kube/objects.ts";
import { type ConfigMap, configMaps, type Ingress, ingresses, keyOf, services } from "../../shared/kube/objects.ts";

const DEFAULT_CLASS = "caddy";
const NAMES_A_SERVICE = /\/(default-backend|auth-url)$/;
/** Of 60,000 Services that nothing names, about 3% pass for named ones if 60,000 others are. */
const MENTION_BITS = 2 ** 21;

export interface Facts {
  statusOnly: boolean;
  /** The Ingress's class is not what it was, so it may have left ours. */
  mayHaveMoved: boolean;
}

export class Relevance {
  readonly #ownNamespace: string;
  /** A bit for the hash of each Service that was named: by `namespace/name`, or by `name` for any namespace. */
  readonly #mentions = new Uint8Array(MENTION_BITS / 8);
  /** Undefined until the options have been seen. */
  #classes: Set<string> | undefined;

  constructor(ownNamespace: string) {
    this.#ownNamespace = ownNamespace;
  }

  /** Learns from a changed object of a standard kind, and says whether its change can wait. */
  isIdle(resource: Resource, object: KubeObject, { statusOnly, mayHaveMoved }: Facts): boolean {
    const { metadata } = object;
    if (resource === configMaps && metadata.name === OPTIONS_NAME) this.#readOptions(object);
    if (resource === ingresses) {
      this.#readIngress(object);
      const name = classOf(object).toLowerCase();
      return !mayHaveMoved && name !== "" && this.#classes?.has(name) === false;
    }
    if (resource !== services || metadata.namespace === this.#ownNamespace) return false;
    return statusOnly || !(this.#isMentioned(keyOf(metadata)) || this.#isMentioned(metadata.name));
  }

  #readOptions({ data = {} }: ConfigMap): void {
    this.#classes ??= new Set();
    for (const [option, text] of Object.entries(data)) {
      this.#mentionWords(text);
      const classes = /class/i.test(option) ? (text.toLowerCase().match(/\w[-\w./:]*/g) ?? []) : [];
      for (const name of classes) this.#classes.add(name);
    }
    if (!/\w/.test(data.classNames?.replace(/#.*/g, "") ?? "")) this.#classes.add(DEFAULT_CLASS);
  }

  /** Ingresses of every class count, since the options may come to select them. */
  #readIngress({ metadata: { namespace, annotations = {} }, spec }: Ingress): void {
    const paths = spec?.rules?.flatMap(({ http }) => http?.paths ?? []) ?? [];
    for (const backend of [spec?.defaultBackend, ...paths.map((path) => path.backend)]) {
      if (backend?.service) this.#mention(keyOf({ namespace, name: backend.service.name }));
    }
    for (const [key, text] of Object.entries(annotations)) {
      if (NAMES_A_SERVICE.test(key)) this.#mentionWords(text.slice(0, 256));
    }
  }

  #mentionWords(text: string): void {
    for (const [word] of text.toLowerCase().matchAll(/[a-z0-9][-a-z0-9]*/g)) this.#mention(word);
  }

  #mention(name: string): void {
    const bit = bitOf(name);
    this.#mentions[bit >> 3] = (this.#mentions[bit >> 3] ?? 0) | (1 << (bit & 7));
  }

  #isMentioned(name: string): boolean {
    const bit = bitOf(name);
    return ((this.#mentions[bit >> 3] ?? 0) & (1 << (bit & 7))) !== 0;
  }
}

function bitOf(name: string): number {
  return Number.parseInt(hash("sha256", name).slice(0, 8), 16) % MENTION_BITS;
}
