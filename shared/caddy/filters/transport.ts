import type { Filter } from "../../model/filters.ts";
import { expand, PLACEHOLDERS, SCHEME } from "../routes/client.ts";
import { equals } from "../routes/json.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import { h2cTransport, TRANSPORT } from "../routes/proxy.ts";
import type { RowData } from "../routes/row-data.ts";

type Transport = Filter<"transport">;
type Transports = ReturnType<ProxyPlan["transports"]>;

/** The sidecar reads the Secret as it loads the config, so its namespace cannot come from the row. */
export function split(filter: Transport, row: RowData): Transport {
  const { tls } = filter;
  return tls?.secret ? { ...filter, tls: { ...tls, secret: row.useSecret("backend-tls", tls.secret) } } : filter;
}

export function proxy(filter: Transport, plan: ProxyPlan): void {
  plan.transports = (h2c) => [...h2cTransport(!filter.protocol && h2c, transportOf(filter)), ...transportsOf(filter)];
  // Caddy would send a TLS backend the backend's own address as the Host.
  if (filter.tls) plan.setHeaders.Host = [PLACEHOLDERS.hostHeader];
}

function transportsOf(filter: Transport): Transports {
  const { protocol, http2, readSeconds } = filter;
  if (protocol === "auto") {
    const secure = transportsOf({ ...filter, protocol: "https" });
    return [
      ...secure.map(({ match, transport }) => ({ match: { ...match, ...equals(SCHEME, "https") }, transport })),
      ...transportsOf({ ...filter, protocol: undefined, tls: undefined }),
    ];
  }
  const transport = transportOf(filter);
  if (!readSeconds || http2 || protocol === "grpc" || protocol === "grpcs") return [{ transport }];
  // Caddy's read timeout also runs while a connection is idle in the pool, or busy with an upload. So only downloads
  // get one, and it is lengthened by the time that a connection may idle.
  const idle = Math.min(30, readSeconds / 2);
  const keep_alive = { ...TRANSPORT.keep_alive, idle_timeout: `${idle}s` };
  const download = { ...transport, keep_alive, read_timeout: `${readSeconds + idle}s` };
  return [{ match: { method: ["GET"], header: { Upgrade: null } }, transport: download }, { transport }];
}

const VERSIONS = { https: ["1.1"], grpc: ["h2c"], grpcs: ["2"], auto: undefined };

function transportOf({ protocol, http2, tls, connectSeconds, readSeconds, sendSeconds }: Transport): object {
  const duration = (seconds: number | undefined): string | undefined => (seconds ? `${seconds}s` : undefined);
  return {
    ...TRANSPORT,
    versions: protocol === "https" && http2 ? ["1.1", "2"] : protocol && VERSIONS[protocol],
    tls: tls && {
      insecure_skip_verify: !tls.verify,
      server_name: tls.serverName && expand(tls.serverName),
      forecaddie_secret: tls.secret && { ...tls.secret, verify: tls.verify, depth: tls.depth },
    },
    dial_timeout: duration(connectSeconds),
    response_header_timeout: duration(readSeconds),
    write_timeout: duration(sendSeconds),
  };
}
