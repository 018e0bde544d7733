// Renders what Caddy must compile. Each part is named by its content, so hosts agree on its id without knowing each other.
import { LRUCache } from "lru-cache";
import type { Options } from "../../options/options.ts";
import { idOf, type Part, type Parts } from "../../protocol/hosts.ts";
import type { Handler } from "../routes/json.ts";
import type { Profile } from "../routes/plan.ts";
import { keyOfProfile, profileRoutes } from "../routes/profile.ts";

/** A part's id, and that part with all those that it invokes. */
export interface Rendered {
  id: string;
  parts: Parts;
}

/** Rendering a profile takes far longer than a row, and a warm function meets the same ones again. */
const profiles = new LRUCache<string, Rendered>({ max: 2000 });
const optionIds = new WeakMap<Options, string>();

export function profileParts(profile: Profile, options: Options): Rendered {
  const optionsId = optionIds.get(options) ?? idOf(options);
  optionIds.set(options, optionsId);
  const key = optionsId + keyOfProfile(profile);
  const rendered = profiles.get(key) ?? renderProfile(profile, options);
  profiles.set(key, rendered);
  return rendered;
}

function renderProfile(profile: Profile, options: Options): Rendered {
  const parts: Parts = {};
  const add = (part: Part): string => {
    const id = idOf(part);
    // The round trip drops undefined fields, so that the part equals its published form.
    parts[id] = JSON.parse(JSON.stringify(part));
    return id;
  };
  const share = (routes: object[]): Handler => ({ handler: "invoke", name: add({ shared: routes }) });
  const inline = profile.filters.length === 0 && profile.backends.length === 1;
  return { id: add({ profile: profileRoutes({ ...profile, options, share }, inline) }), parts };
}

export function expressionPart(expression: string): Rendered {
  const id = idOf({ expression });
  return { id, parts: { [id]: { expression } } };
}
