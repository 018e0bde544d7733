import type { Model } from "../model/model.ts";
import type { Options } from "../options/options.ts";
import { awaitsUpgrade } from "../options/upgrade.ts";
import type { Config } from "../protocol/hosts.ts";
import { renderEntries } from "./hosts/entries.ts";
import { renderStructure } from "./hosts/structure.ts";
import { portEntries } from "./listeners/entries.ts";
import type { OptionsWithHeaders } from "./routes/header-edits.ts";
import { renderTables } from "./tables/document.ts";

/** The config in format 2, or in format 1 for a cluster that cannot read that yet. */
export function render(model: Model, given: Options): Config {
  const options: OptionsWithHeaders = { ...given, headers: model.headers };
  if (awaitsUpgrade(options)) return { document: renderTables(model, options), hosts: new Map() };
  const document = renderStructure(options);
  const hosts = renderEntries(model, options, document.parts ?? {});
  for (const [key, entry] of portEntries(model, options)) hosts.set(key, entry);
  return { document, hosts };
}
