// The directives that edit headers.
import { type HeaderEdit, type ResponseHeaderEdit, SUCCESS_STATUSES, setHeader } from "../../../model/headers.ts";
import { editableHeaderFault } from "../../../options/headers.ts";
import { headerName, InvalidValue, integer, invalid, matching } from "../annotations/values.ts";
import { expectArguments, type Scope, textIn } from "./arguments.ts";
import type { DirectiveReader, Place } from "./block.ts";

const ANYWHERE: Place[] = ["configuration", "server", "auth", "location", "if"];
const OUTSIDE_IF: Place[] = ["configuration", "server", "auth", "location"];

function nameOf(text: string, removes: boolean): string {
  const name = removes && text.endsWith("*") ? `${headerName(text.slice(0, -1))}*` : headerName(text);
  const expected = editableHeaderFault(name, removes);
  return expected ? invalid(text, expected) : name;
}

/** A long value, such as a content security policy, is often written over several lines. */
const oneLine = (text: string): string =>
  matching(
    /^\P{Cc}*$/u,
    "free of control characters",
  )(text.replace(/[ \t\r\n]+/g, (gap) => (/[\t\r\n]/.test(gap) ? " " : gap)).trim());

function editOf(action: "set" | "add", name: string, value: string, scope: Scope): HeaderEdit[] {
  const text = oneLine(value);
  // Caddy writes the true length, which is 0 where people write this.
  if (/^content-length$/i.test(name) && /^0?$/.test(text)) return [];
  if (text === "") return action === "set" ? [{ action: "remove", name: nameOf(name, true) }] : [];
  return [{ action, name: nameOf(name, false), value: textIn(scope, text) }];
}

/** The arguments of the `more_…` directives: any number of `Name: value`, and options. */
function moreEdits(args: string[], scope: Scope, clears: boolean, options: string[]): ResponseHeaderEdit[] {
  const headers: string[] = [];
  let statuses: number[] | undefined;
  for (let index = 0; index < args.length; index++) {
    const word = args[index] ?? "";
    if (word.startsWith("-") && !options.includes(word)) throw new InvalidValue(`the option ${word} is not supported`);
    if (word === "-s")
      statuses = [...(statuses ?? []), ...(args[++index] ?? "").trim().split(/\s+/).map(integer(200, 599))];
    else if (word !== "" && word !== "-a") headers.push(word);
  }
  expectArguments(headers, 1, Number.POSITIVE_INFINITY);
  const edits = headers.flatMap((header) => {
    const [, name = "", value = ""] = /^([^:]*):?(.*)$/s.exec(header) ?? [];
    return editOf(args.includes("-a") ? "add" : "set", name.trim(), clears ? "" : value, scope);
  });
  return statuses ? edits.map((edit) => ({ ...edit, statuses })) : edits;
}

function more(list: "set" | "input", clears: boolean, options: string[]): DirectiveReader {
  return {
    places: list === "set" ? ANYWHERE : OUTSIDE_IF,
    read: (args, { block, scope }) => block[list].push(...moreEdits(args, scope, clears, options)),
  };
}

/** nginx has room for only one of each, or sends a second that clients take in place of the first. */
const SINGLE = /^(content-type|etag|last-modified)$/i;

const addHeader: DirectiveReader = {
  places: ANYWHERE,
  read(args, { block, scope }) {
    expectArguments(args, 2, 3);
    const [name = "", value = "", always] = args;
    if (always !== undefined && always !== "always") invalid(always, '"always"');
    const edits = editOf(SINGLE.test(name) ? "set" : "add", name, value, scope);
    block.add = [
      ...(block.add ?? []),
      ...edits.map((edit) => (always ? edit : { ...edit, statuses: SUCCESS_STATUSES })),
    ];
  },
};

const SECONDS: Record<string, number> = { y: 31_536_000, M: 2_592_000, w: 604_800, d: 86_400, h: 3600, m: 60 };

function cacheControlOf(time: string): string {
  if (time === "max") return `max-age=${10 * 31_536_000}`;
  if (time === "epoch") return "no-cache";
  if (!/^[-+]?(?=\d)(\d{1,9}[yMwdhm]){0,6}(\d{1,9}s?)?$/.test(time))
    invalid(time, "a time such as 30d, max, epoch or off");
  const parts = [...time.matchAll(/(\d+)(\D?)/g)];
  const seconds = parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (SECONDS[unit] ?? 1), 0);
  return time.startsWith("-") && seconds > 0 ? "no-cache" : `max-age=${seconds}`;
}

/** Caches go by `Cache-Control` when there is one, so no date is worked out for `Expires`. */
const expires: DirectiveReader = {
  places: ANYWHERE,
  read(args, { block }) {
    expectArguments(args, 1);
    const [time = ""] = args;
    const edits: HeaderEdit[] =
      time === "off" ? [] : [setHeader("Cache-Control", [cacheControlOf(time)]), { action: "remove", name: "Expires" }];
    block.expires = edits.map((edit) => ({ ...edit, statuses: SUCCESS_STATUSES }));
  },
};

/** Caddy keeps connections open, upgrades them, and names the client, without being told. */
const ALREADY_DONE =
  /^(upgrade (\$http_upgrade|websocket)|connection (|upgrade|keep-alive|close|\$connection_upgrade|\$http_connection)|x-forwarded-for \$proxy_add_x_forwarded_for)$/i;

function proxyHeader(list: "proxy" | "grpc"): DirectiveReader {
  return {
    places: OUTSIDE_IF,
    read(args, { block, scope }) {
      expectArguments(args, 2);
      const [name = "", value = ""] = args;
      if (!ALREADY_DONE.test(`${name} ${value}`)) block[list].push(...editOf("set", name, value, scope));
    },
  };
}

const hideHeader: DirectiveReader = {
  places: OUTSIDE_IF,
  read(args, { block }) {
    expectArguments(args, 1);
    block.hide = [...(block.hide ?? []), nameOf(headerName(args[0] ?? ""), true)];
  },
};

const defaultType: DirectiveReader = {
  places: OUTSIDE_IF,
  read(args, { block }) {
    expectArguments(args, 1);
    block.defaultType = oneLine(args[0] ?? "");
  },
};

export const HEADER_DIRECTIVES: Record<string, DirectiveReader> = {
  more_set_headers: more("set", false, ["-s", "-a"]),
  more_clear_headers: more("set", true, ["-s"]),
  more_set_input_headers: more("input", false, []),
  more_clear_input_headers: more("input", true, []),
  add_header: addHeader,
  expires,
  proxy_set_header: proxyHeader("proxy"),
  grpc_set_header: proxyHeader("grpc"),
  proxy_hide_header: hideHeader,
  default_type: defaultType,
};
