import type { Backend, MissingBackend } from "../../model/backend.ts";
import type { Route, RouteSource } from "../../model/route.ts";
import { type Columns, formatRow, NO_COLUMNS } from "./row.ts";
import type { RowData } from "./row-data.ts";

/** The columns that say how a backend is reached. They differ between the formats. */
export type Locate = (backend: Backend | MissingBackend) => Partial<Columns>;

export function writeRow({ source, backends }: Route, profile: string, data: RowData, locate: Locate): string {
  const columnsOf = (from: RouteSource, backend?: Backend | MissingBackend): Columns => ({
    ...NO_COLUMNS,
    profile,
    insecure: data.insecure ? "http" : "",
    reserved: data.reservesPaths ? "paths" : "",
    ...namesOf(from, backend),
    ...(backend && locate(backend)),
  });
  const [first, second] = backends;
  return formatRow({
    main: columnsOf(source, first?.backend),
    second: second && columnsOf(second.source, second.backend),
    error: data.errorBackend && { ...columnsOf(source, first?.backend), via: "", ...locate(data.errorBackend) },
    values: data.values,
  });
}

/** The columns for logs and metrics. */
export function namesOf(
  { object }: RouteSource,
  backend: Backend | MissingBackend | undefined,
): Pick<Columns, "namespace" | "ingress" | "service"> {
  return {
    namespace: object.namespace,
    // These can be a user's own text: the name of a missing Service, or any name in a file that is being checked.
    ingress: object.name.replace(/[^-\w.]/g, "_"),
    service: backend?.service.replace(/[^-\w.]/g, "_").slice(0, 253) ?? "",
  };
}
