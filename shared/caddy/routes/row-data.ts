import type { Backend } from "../../model/backend.ts";
import { groupsOf } from "../../model/expressions.ts";
import type { LocalName, Uri } from "../../model/filters.ts";
import { mainBackend, type Route } from "../../model/route.ts";
import { DOT_SEGMENT } from "../../model/spellings.ts";
import { type Capture, isCapture, isVariable, type Template, type TemplatePart } from "../../model/template.ts";
import type { SecretUse } from "../../protocol/document.ts";
import { idOf, type ServicePort } from "../../protocol/hosts.ts";
import { formatLimits, type LimiterMarker, type Limits, queueOf } from "../../protocol/limits.ts";
import type { RowValue } from "./captures.ts";
import { literal } from "./json.ts";
import { captureMark, SEPARATOR, valueAt } from "./row.ts";

/** Caddy reads a long row in several look-ups for each request, so text beyond these limits stays in the profile. */
const MOST_VALUES = 64;
const MOST_CHARACTERS = 8192;

/** What a table of format 1 can hold. Caddy expands braces and dollar signs in it. */
const PLAIN_VALUE = /^[-\w/~.:@=,+[\]]*$/;

/**
 * Gathers what a route's filters move into its row. They get placeholders in return, so routes that differ only in such
 * values share one profile. In a template that comes back from here, the capture number N is the row's Nth value.
 */
export class RowData {
  /** The row is for a table of format 1, where every change reloads. So only what saves space is moved there. */
  readonly inTable: boolean;
  readonly values: string[] = [];
  /** The numbers of the values that the profile must encode: see captures.ts. */
  readonly encoded = new Set<number>();
  readonly secretUses: SecretUse[] = [];
  readonly backends: Record<string, ServicePort> = {};
  insecure = false;
  reservesPaths = false;
  errorBackend: Backend | undefined;
  limiterQueue: string | undefined;
  readonly #route: Pick<Route, "source" | "match"> & Partial<Route>;
  /** By number, so that a capture is one value however often it is used. */
  readonly #captures = new Map<number, Capture>();
  #characters = 0;

  constructor(route: Pick<Route, "source" | "match"> & Partial<Route>, inTable: boolean) {
    this.#route = route;
    this.inTable = inTable;
  }

  /** Asks the sidecar for a Secret, and returns its name with the namespace filled in. */
  useSecret(use: SecretUse["use"], { namespace, name }: LocalName): Required<LocalName> {
    const ingress = this.#route.source.object;
    const secret = { namespace: namespace ?? ingress.namespace, name };
    this.secretUses.push({ secret, use, ingress });
    return secret;
  }

  /** Asks the sidecar to follow a Service's port, and returns its key there. With no port, that is empty. */
  useBackend(port: ServicePort | undefined): string {
    if (!port) return "";
    const key = idOf(port);
    this.backends[key] = port;
    return key;
  }

  /** Asks the sidecar to count requests. Both values are short, so they go into the row however full it is. */
  useLimiter(limits: Limits): LimiterMarker {
    const move = (text: string): string => valueAt(this.#add(text).capture);
    this.limiterQueue = queueOf(this.#route.source.object.namespace);
    return { handler: "forecaddie_rate_limit", queue: move(this.limiterQueue), limits: move(formatLimits(limits)) };
  }

  /** Stands for `text` in a field that Caddy expands once. */
  value(text: string): string {
    return this.#holds(text) ? valueAt(this.#add(text).capture) : literal(text);
  }

  /** Moves the text and the captures into values. The variables between them stay. */
  template<T extends Template | undefined>(template: T): T {
    return template?.map((part) => (isCapture(part) ? this.#encode(part) : this.#move(part))) as T;
  }

  uri({ path, query }: Uri): Uri {
    // A path that has a dot segment once its placeholders are expanded gets 400. One that is written so is sent as is.
    const written =
      path?.every((part) => typeof part === "string") && new RegExp(DOT_SEGMENT).test(`/${path.join("")}`);
    // Caddy encodes whatever a placeholder puts into a query. So only the words are moved, which need no encoding.
    const words = query?.flatMap((part): Template => {
      if (typeof part !== "string") return [this.#move(part)];
      return part.split(/([-\w.~]+)/).flatMap((piece, index) => (index % 2 ? this.#move(piece) : piece || []));
    });
    return { path: written ? path : path?.map((part) => this.#move(part)), query: words };
  }

  #move(part: TemplatePart): TemplatePart {
    if (isVariable(part, "servicePort")) return this.#move(String(mainBackend(this.#route)?.port ?? ""));
    if (typeof part === "string") return !this.inTable && this.#holds(part) ? this.#add(part) : part;
    return isCapture(part) ? this.#valueOf(part) : part;
  }

  #encode(part: Capture): RowValue {
    const { capture } = this.#valueOf(part);
    this.encoded.add(capture);
    return { capture, encoded: true };
  }

  /** A capture is always a value of its own. Beside other text, a client could make it spell the separator. */
  #valueOf(part: Capture): Capture {
    const value = this.#captures.get(part.capture) ?? this.#add(this.#markOf(part.capture));
    this.#captures.set(part.capture, value);
    return value;
  }

  /** A capture that the path's expression lacks is empty. */
  #markOf(capture: number): string {
    const { type, value } = this.#route.match.path;
    if (type !== "regex" || capture > groupsOf(value)) return "";
    return this.inTable ? `$${capture}` : captureMark(capture);
  }

  #holds(text: string): boolean {
    if (this.values.length >= MOST_VALUES || this.#characters + text.length > MOST_CHARACTERS) return false;
    if ((text + SEPARATOR).indexOf(SEPARATOR) < text.length) return false;
    return this.inTable ? PLAIN_VALUE.test(text) : text.isWellFormed() && !/\p{Cc}/u.test(text);
  }

  #add(text: string): Capture {
    this.#characters += text.length;
    return { capture: this.values.push(text) };
  }
}
