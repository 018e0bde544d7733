// Guesses which changes concern no function, so that they can be folded into rare events. It decides no routing: a
// wrong guess only delays a change. So it reads options and annotations as bags of words, and never forgets one.
import { GATEWAY_RESOURCES, type Reference } from "../../shared/kube/gateway.ts";
import { classOf } from "../../shared/kube/ingress-class.ts";
import { OPTIONS_NAME } from "../../shared/kube/names.ts";
import type { KubeObject, ObjectKey, Resource } from "../../shared/kube/objects.ts";
import { type ConfigMap, configMaps, type Ingress, ingresses, keyOf, services } from "../../shared/kube/objects.ts";
import { Mentions } from "./mentions.ts";

const DEFAULT_CLASS = "caddy";
const NAMES_A_SERVICE = /\/(default-backend|auth-url)$/;
const NAMES_A_CONFIG_MAP = /\/(custom-headers|auth-proxy-set-headers)$/;
const OPTION_NAMES_A_CONFIG_MAP = /headers.?from$/i;
const REFERENCE_LISTS = ["backendRefs", "targetRefs", "caCertificateRefs"];

export interface Facts {
  statusOnly: boolean;
  /** The Ingress's class is not what it was, so it may have left ours. */
  mayHaveMoved: boolean;
}

export class Relevance {
  readonly #ownNamespace: string;
  /** By `namespace/name`, or by `name` for any namespace. */
  readonly #services = new Mentions();
  /** By `namespace/name`. */
  readonly #configMaps = new Mentions();
  /** What Gateway API's objects refer to, by `Kind namespace/name`. */
  readonly #references = new Mentions();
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
    if (GATEWAY_RESOURCES.includes(resource)) this.#readReferences((object as { spec?: unknown }).spec, metadata);
    if (resource !== services || metadata.namespace === this.#ownNamespace) return false;
    const isNamed = this.#services.has(keyOf(metadata)) || this.#services.has(metadata.name);
    return statusOnly || !(isNamed || this.isNamedByGateways(resource, object));
  }

  /** Whether an object or an option has named it. One that is named later is read then, for that change's event. */
  isNamedConfigMap(key: ObjectKey): boolean {
    return this.#configMaps.has(keyOf(key)) || this.isNamedByGateways(configMaps, { metadata: key });
  }

  /** Whether a route, a Gateway or a policy has named this Service or ConfigMap. */
  isNamedByGateways({ kind }: Resource, { metadata }: KubeObject): boolean {
    return this.#references.has(`${kind} ${keyOf(metadata)}`);
  }

  /** Finds the references at any depth of a spec. */
  #readReferences(value: unknown, from: ObjectKey): void {
    if (typeof value !== "object" || value === null) return;
    for (const [field, inner] of Object.entries(value)) {
      if (REFERENCE_LISTS.includes(field) && Array.isArray(inner)) {
        for (const reference of inner as (Reference | null)[]) {
          const { kind = services.kind, namespace = from.namespace, name = "" } = reference ?? {};
          this.#references.add(`${kind} ${keyOf({ namespace, name })}`);
        }
      } else this.#readReferences(inner, from);
    }
  }

  #readOptions({ data = {} }: ConfigMap): void {
    this.#classes ??= new Set();
    for (const [option, text] of Object.entries(data)) {
      this.#mentionWords(text);
      if (OPTION_NAMES_A_CONFIG_MAP.test(option)) this.#configMaps.add(text.trim());
      const classes = /class/i.test(option) ? (text.toLowerCase().match(/\w[-\w./:]*/g) ?? []) : [];
      for (const name of classes) this.#classes.add(name);
    }
    if (!/\w/.test(data.classNames?.replace(/#.*/g, "") ?? "")) this.#classes.add(DEFAULT_CLASS);
  }

  /** Ingresses of every class count, since the options may come to select them. */
  #readIngress({ metadata: { namespace, annotations = {} }, spec }: Ingress): void {
    const paths = spec?.rules?.flatMap(({ http }) => http?.paths ?? []) ?? [];
    for (const backend of [spec?.defaultBackend, ...paths.map((path) => path.backend)]) {
      if (backend?.service) this.#services.add(keyOf({ namespace, name: backend.service.name }));
    }
    for (const [key, text] of Object.entries(annotations)) {
      if (NAMES_A_SERVICE.test(key)) this.#mentionWords(text.slice(0, 256));
      if (NAMES_A_CONFIG_MAP.test(key))
        this.#configMaps.add(text.includes("/") ? text.trim() : `${namespace}/${text.trim()}`);
    }
  }

  #mentionWords(text: string): void {
    for (const [word] of text.toLowerCase().matchAll(/[a-z0-9][-a-z0-9]*/g)) this.#services.add(word);
  }
}
