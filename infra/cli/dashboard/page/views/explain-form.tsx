import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { addressOf, go } from "../address.ts";
import { Icon } from "../parts/icon.tsx";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

export function RequestForm({ request }: { request: Record<"url" | "method" | "headers", string> }): VNode {
  const form = useRef<HTMLFormElement>(null);
  // The fields follow the address only when it changes, so that a refresh does not undo what is being typed.
  useLayoutEffect(() => {
    for (const [name, value] of Object.entries({ ...request, method: request.method || "GET" })) {
      const field = form.current?.querySelector<HTMLInputElement>(`[name=${name}]`);
      if (field) field.value = value;
    }
  }, [location.search]);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const typed = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement)) as typeof request;
    // A password in the URL does not affect routing, and must not end up in an address that is shared.
    const url = typed.url.trim().replace(/^((?:[a-z]+:\/\/)?)[^/?#]*@/i, "$1");
    go(addressOf("/explain", { url, method: typed.method === "GET" ? "" : typed.method, headers: typed.headers }));
  };
  return (
    <form class="card ask" onSubmit={submit} ref={form}>
      <div class="toolbar">
        <select name="method" aria-label="Method">
          {[...new Set([...METHODS, request.method || "GET"])].map((method) => (
            <option key={method}>{method}</option>
          ))}
        </select>
        <label class="search">
          <Icon name="globe" />
          <input
            name="url"
            data-search
            required
            aria-label="URL"
            placeholder="https://shop.example.com/cart"
            spellcheck={false}
            autocapitalize="off"
          />
        </label>
        <button type="submit" class="primary">
          Explain
        </button>
      </div>
      <details open={request.headers !== ""}>
        <summary>Headers</summary>
        <textarea name="headers" aria-label="Headers" placeholder="X-Canary: always" />
      </details>
    </form>
  );
}
