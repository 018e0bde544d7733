import { TEXT_TYPES } from "../../../../shared/options/settings.ts";
import { isOn } from "../flags.ts";
import type { KeyGroup } from "./group.ts";

/** Each of nginx's two encoders: its switch, how its other keys start, and its default for the least size. */
const ENCODERS = [
  { key: "use-gzip", name: "gzip", minLength: 256 },
  { key: "enable-brotli", name: "brotli", minLength: 20 },
];

export const compression: KeyGroup = {
  keys: /^(use-gzip$|enable-brotli$|gzip-|brotli-)/,
  plan(plan, data): void {
    const used = ENCODERS.filter(({ key }) => isOn(data[key]));
    const read = used.flatMap(({ key, name }) => [key, `${name}-types`, `${name}-min-length`]);
    plan.needless.push(...Object.keys(data).filter((key) => !read.includes(key)));
    const [first] = used;
    if (!first) return;
    plan.set(first.key, { compression: true });
    const sizes = used.map(({ name, minLength }) => Number(data[`${name}-min-length`] ?? minLength));
    plan.set(`${first.name}-min-length`, { compressionMinSize: Math.min(...sizes) });
    // Where no types are listed, ours take the place of ingress-nginx's. nginx compresses HTML whatever the list says.
    const lists = used.map(({ name }) => data[`${name}-types`]?.split(/\s+/));
    const types = new Set(["text/html", ...lists.flatMap((list) => list ?? TEXT_TYPES)]);
    if (lists.some(Boolean)) plan.set(`${first.name}-types`, { compressionTypes: [...types] });
    if (isOn(data["enable-brotli"])) plan.differs("enable-brotli", "Caddy has no Brotli. Clients get zstd or gzip.");
  },
};
