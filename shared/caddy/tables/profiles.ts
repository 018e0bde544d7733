import { hash } from "node:crypto";
import type { Options } from "../../options/options.ts";
import { dispatch } from "../routes/dispatch.ts";
import { always, type CaddyRoute, equals, type Handler, NOT_FOUND, not, subroute, when } from "../routes/json.ts";
import type { Profile } from "../routes/plan.ts";
import { keyOfProfile, profileRoutes } from "../routes/profile.ts";
import { ROW } from "../routes/row.ts";

interface Entry {
  id: string;
  profile: Profile;
  uses: number;
}

/** The id of a profile that has no filters and at most one ordinary backend. Most routes have one of these. */
function plainId({ filters, backends: [first, second] }: Profile): string | undefined {
  if (filters.length > 0 || second || first?.h2c) return undefined;
  return first?.kind ?? "closed";
}

/** The distinct profiles that the routes need. A row names its profile by id. */
export class Profiles {
  readonly namedRoutes: Record<string, CaddyRoute> = {};
  readonly #byKey = new Map<string, Entry>();
  readonly #ids = new Set<string>();
  /** The names of `namedRoutes`, by their JSON. */
  readonly #names = new Map<string, string>();

  idOf(profile: Profile): string {
    const plain = plainId(profile);
    const key = plain ?? keyOfProfile(profile);
    const entry = this.#byKey.get(key) ?? { id: plain ?? this.#newId(key), profile, uses: 0 };
    if (entry.uses++ === 0) this.#byKey.set(key, entry);
    return entry.id;
  }

  /** An id is made from the content, so that one route's change leaves the other rows as they are. */
  #newId(key: string): string {
    const digest = hash("sha256", key);
    let id = digest.slice(0, 6);
    while (this.#ids.has(id)) id = digest.slice(0, id.length + 1);
    this.#ids.add(id);
    return id;
  }

  /** The routes that run the row's profile. The most used profile is reached in the fewest steps. */
  render(options: Options): object[] {
    const [first, ...others] = [...this.#byKey.values()].sort((a, b) => b.uses - a.uses);
    if (!first) return [NOT_FOUND];
    const routesOf = ({ profile }: Entry, inline = false): object[] =>
      profileRoutes({ ...profile, options, share: (routes) => this.#share(routes) }, inline);
    const rest = subroute([
      ...dispatch(
        ROW.profile,
        others.map((entry) => [entry.id, routesOf(entry)]),
      ),
      NOT_FOUND,
    ]);
    return [when(not(equals(ROW.profile, first.id)), rest), ...routesOf(first, true)];
  }

  #share(routes: object[]): Handler {
    const key = JSON.stringify(routes);
    let name = this.#names.get(key);
    if (!name) {
      name = `shared-${this.#names.size}`;
      this.#names.set(key, name);
      this.namedRoutes[name] = always(subroute(routes));
    }
    return { handler: "invoke", name };
  }
}
