// The model's ports and listeners. They depend on the frame alone, so no change to a route reloads one.
import type { Listener, Port } from "../../model/listeners.ts";
import { isFault } from "./conditions.ts";
import type { Frame } from "./frame.ts";
import { listenersOf } from "./gateways.ts";
import type { ParsedListener } from "./listener.ts";

export function portsOf(frame: Frame): Port[] {
  return frame.gateways.flatMap((gateway) => {
    const { object, clientCertificate } = gateway;
    const byPort = Map.groupBy(listenersOf(gateway), ({ podPort }) => podPort);
    return [...byPort].flatMap(([podPort, listeners]): Port[] => {
      if (podPort === undefined) return [];
      const { spec, clientCertificates } = listeners[0] as ParsedListener;
      const port: Port = {
        podPort,
        publicPort: spec.port,
        protocol: spec.protocol === "HTTPS" ? "https" : "http",
        object,
        listeners: listeners.map(listenerOf),
        ...(clientCertificates && { clientCertificates }),
        ...(clientCertificate && !isFault(clientCertificate) && { backendCertificate: clientCertificate }),
      };
      return [port];
    });
  });
}

export function listenerOf({ hostname, owner, certificates }: ParsedListener): Listener {
  return { hostname, object: owner, ...(certificates && { certificates }) };
}
