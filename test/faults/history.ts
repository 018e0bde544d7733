// What users do to a cluster, as plain data.
import type { Random } from "./random.ts";

/** What exists, by `kind name`. */
export type State = Record<string, object | undefined>;

export interface Step {
  /** `snapshot` and `restore` are etcd's. The calm stack gets to the same state by ordinary writes. */
  action: "create" | "edit" | "revert" | "delete" | "recreate" | "snapshot" | "restore";
  key?: string;
  /** After the step. */
  state: State;
  pauseMs: number;
}

export const INGRESSES = ["a", "b", "c"];
export const SERVICES = ["one", "two"];
export const GATEWAYS = ["east", "west"];
export const ROUTES = ["r", "s"];
export const CERTIFICATES = ["first", "second", "third"];

/**
 * Draws a random value for each kind. Every state must have one right outcome. Two runs may create Ingresses in a
 * different order, so these never conflict with each other, only with the bystander, which is older than all of them.
 */
const DRAW = {
  ingress: (random, mark) => ({
    mark,
    className: random.pick(["caddy", "caddy", "caddy", "caddy", "extra", "other", null]),
    host: random.pick([1, 1, 2]),
    service: random.pick(SERVICES),
    tls: random.strikes(0.5),
    also: random.pick([null, "shared", "shared", "contested"]),
  }),
  wide: (_, mark) => ({ mark }),
  service: (random) => ({ port: random.pick([80, 81]), address: random.below(2) }),
  slice: (random) => ({ pod: random.pick([0, 1, 0, 1, null]) }),
  secret: (random) => ({ certificate: random.pick([...CERTIFICATES, "broken"]) }),
  class: (random) => ({ ours: random.strikes(0.5) }),
  options: (random) => ({
    classNames: random.pick(["caddy", "caddy,extra"]),
    classRequired: random.pick(["true", "false", "false", "perhaps"]),
    trustedProxies: random.pick(["10.0.0.0/8", "172.16.0.0/12"]),
  }),
  address: (_, mark) => ({ ip: `192.0.2.${10 + (mark % 240)}` }),
  gateway: (random) => ({
    className: random.pick(["caddy", "caddy", "caddy", "caddy", "other"]),
    from: random.pick(["All", "All", "Same"]),
    also: random.pick([null, "https", "https", 8000]),
  }),
  route: (random, mark) => ({
    mark,
    parents: random.pick([...GATEWAYS.map((name) => [name]), GATEWAYS]),
    host: random.pick([1, 1, 2]),
    service: random.pick(SERVICES),
  }),
  grant: () => ({}),
};

const INGRESS_KEYS = [
  "options forecaddie",
  "address forecaddie",
  "class extra",
  "secret tls",
  "wide hosts",
  ...SERVICES.flatMap((name) => [`service ${name}`, `slice ${name}`]),
  ...INGRESSES.map((name) => `ingress ${name}`),
];
const ROUTE_KEYS = ROUTES.map((name) => `route ${name}`);
const GATEWAY_KEYS = [...GATEWAYS.map((name) => `gateway ${name}`), "grant services", ...ROUTE_KEYS];
export const KEYS = [...INGRESS_KEYS, ...GATEWAY_KEYS];

/** A word in one version of an Ingress or a route. Finding it in a published config tells which version that was made from. */
export function markOf(name: string, mark: number | string): string {
  return `mark${name}${mark}`;
}

/** Ingresses and routes change most. */
const TOUCHED_GATEWAYS = [...GATEWAY_KEYS, ...GATEWAY_KEYS, ...ROUTE_KEYS, ...ROUTE_KEYS];
const TOUCHED = [
  ...INGRESS_KEYS,
  "address forecaddie",
  ...INGRESSES.flatMap((name) => [`ingress ${name}`, `ingress ${name}`]),
];

/**
 * With invalid options, a broken Secret, no address or a Gateway's class that does not exist, the product keeps its last
 * good state. That state depends on timing, so a history neither starts nor ends with such a value.
 */
function keepsLastState(key: string, value): boolean {
  if (key.startsWith("options")) return !value || value.classRequired === "perhaps";
  if (key.startsWith("secret")) return !value || value.certificate === "broken";
  if (key.startsWith("gateway")) return value?.className === "other";
  return key.startsWith("address") && !value;
}

interface Shape {
  /** The step at which etcd goes back to a snapshot from the first third. */
  restoreAt?: number;
  /** Half of the steps change this object, slowly enough for each change to have its own invocation. */
  aimsAt?: string;
  /** Gateways, routes and a grant come and go too. */
  gateways?: boolean;
}

const keysOf = ({ gateways }: Shape) => (gateways ? KEYS : INGRESS_KEYS);

function pickKey(random: Random, { aimsAt, gateways }: Shape): string {
  const keys = gateways ? [...TOUCHED, ...TOUCHED_GATEWAYS] : TOUCHED;
  return random.pick(aimsAt ? keys.flatMap((key) => [key, aimsAt]) : keys);
}

export function drawHistory(random: Random, length: number, shape: Shape = {}) {
  const { restoreAt, aimsAt } = shape;
  let marks = 0;
  const draw = (key) => DRAW[key.split(" ")[0]](random, ++marks);
  const drawSound = (key) => {
    const value = draw(key);
    return keepsLastState(key, value) ? drawSound(key) : value;
  };
  const initial = Object.fromEntries(
    keysOf(shape).map((key) => [
      key,
      keepsLastState(key, undefined) || random.strikes(0.7) ? drawSound(key) : undefined,
    ]),
  );
  const steps: Step[] = [];
  const before = (back = 1): State => steps.at(-back)?.state ?? initial;
  const pauses = (key) => (aimsAt && key === aimsAt ? [400] : [0, 0, 30, 100, 300]);
  const add = (action, key, state) => steps.push({ action, key, state, pauseMs: random.pick(pauses(key)) });
  const change = (action, key, value) => add(action, key, { ...before(), [key]: value });

  const snapshotAt = restoreAt && random.below(length / 3);
  while (steps.length < length) {
    const [key, lastKey] = [pickKey(random, shape), steps.at(-1)?.key];
    const action = random.pick(["edit", "edit", "edit", "delete", "recreate"]);
    if (steps.length === snapshotAt) add("snapshot", undefined, before());
    else if (steps.length === restoreAt) add("restore", undefined, steps[snapshotAt].state);
    else if (lastKey && random.strikes(0.25)) change("revert", lastKey, before(2)[lastKey]);
    else if (!before()[key]) change("create", key, draw(key));
    else change(action, key, action === "delete" ? undefined : draw(key));
  }
  for (const key of KEYS) if (keepsLastState(key, before()[key])) change("edit", key, drawSound(key));
  return { initial, steps };
}

export function describeStep({ action, key, state }: Step): string {
  return key ? `${action} ${key} ${JSON.stringify(state[key]) ?? "(absent)"}` : `${action} etcd`;
}
