import type { ComponentChildren, VNode } from "preact";
import { addressWith, param } from "../address.ts";

interface Props<Row> {
  rows: Row[];
  /** By heading. On a phone each row becomes a block, with the first column as its title. */
  columns: Record<string, (row: Row) => ComponentChildren>;
  keyOf(row: Row): string;
  empty?: VNode;
  /** The address's parameter that holds the page's number. */
  pageParam?: string;
  pageSize?: number;
}

/** Draws one page of the rows, so that its cost does not grow with the fleet. */
export function Table<Row>({ rows, columns, keyOf, empty, pageParam = "page", pageSize = 50 }: Props<Row>): VNode {
  if (rows.length === 0) return <>{empty}</>;
  const pages = Math.ceil(rows.length / pageSize);
  const page = Math.min(pages, Math.max(1, Number.parseInt(param(pageParam), 10) || 1));
  const first = (page - 1) * pageSize;
  const shown = rows.slice(first, first + pageSize);
  const turn = (label: string, to: number): VNode => (
    <a
      class="button"
      href={addressWith({ [pageParam]: Math.min(pages, Math.max(1, to)) })}
      aria-disabled={to < 1 || to > pages}
      onClick={({ currentTarget }) => currentTarget.closest(".card")?.scrollIntoView()}
    >
      {label}
    </a>
  );
  return (
    <>
      <table>
        <thead>
          <tr>
            {Object.keys(columns).map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row) => (
            <tr key={keyOf(row)}>
              {Object.entries(columns).map(([heading, cell]) => (
                <td key={heading} data-label={heading}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {pages > 1 && (
        <footer class="pager">
          <span class="muted">
            {figure(first + 1)}–{figure(first + shown.length)} of {figure(rows.length)}
          </span>
          {turn("Previous", page - 1)}
          {turn("Next", page + 1)}
        </footer>
      )}
    </>
  );
}

export function figure(n: number): string {
  return n.toLocaleString("en");
}
