// Controls whose values live in the address.
import type { VNode } from "preact";
import { param, setFilter } from "../address.ts";
import { useFleet } from "../fleet.ts";
import { Icon } from "./icon.tsx";

export function Search({ label }: { label: string }): VNode {
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        data-search
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={param("q")}
        onInput={({ currentTarget }) => setFilter({ q: currentTarget.value })}
      />
      <kbd>/</kbd>
    </label>
  );
}

/** Tests whether a text, in lower case, has every word of the search box. */
export function searched(): (text: string) => boolean {
  const typed = param("q")
    .toLowerCase()
    .replace(/\bhttps?:\/\//g, "");
  const words = typed.split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.includes(word));
}

export function Choice({ name, any, options }: { name: string; any: string; options: string[] }): VNode {
  const chosen = param(name);
  // A shared address may name something that is gone. It stays in the list, so that the empty result has a visible cause.
  const all = new Set(chosen ? [...options, chosen] : options);
  return (
    <select
      aria-label={`Filter by ${name}`}
      value={chosen}
      onChange={({ currentTarget }) => setFilter({ [name]: currentTarget.value })}
    >
      <option value="">{any}</option>
      {[...all].map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}

export function ClusterChoice(): VNode {
  return <Choice name="cluster" any="All clusters" options={useFleet().clusters} />;
}

/** Tests whether a value passes the `Choice` of that name. */
export function chosen(name: string): (value: string) => boolean {
  const wanted = param(name);
  return (value) => !wanted || value === wanted;
}
