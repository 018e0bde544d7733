import type { Filter } from "../../../model/filters.ts";
import type { Options } from "../../../options/options.ts";
import { awaitsUpgrade } from "../../../options/upgrade.ts";
import { same, type Values } from "../annotations/row.ts";
import { boolean } from "../annotations/values.ts";

export const rows = {
  own: {
    compression: same(boolean, "`true` or `false`, in place of the option `compression`."),
  },
};

export function lower({ own }: Values<typeof rows>, options: Options): Filter<"compression"> | undefined {
  const enabled = own.compression ?? options.compression;
  return enabled === options.compression || awaitsUpgrade(options) ? undefined : { type: "compression", enabled };
}

export function describe({ enabled }: Filter<"compression">): string[] {
  return [enabled ? "compresses answers" : "does not compress answers"];
}
