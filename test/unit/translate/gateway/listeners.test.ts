import { expect, test } from "vitest";
import { certificate } from "../../../support/certificates.ts";
import {
  gateway,
  gatewayClass,
  httpRoute,
  listener,
  listenerSet,
  referenceGrant,
} from "../../../support/gateway-objects.ts";
import { translated } from "./translated.ts";

const { cert, key } = certificate("ca.test");
const authority = (text) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "ca" },
  data: { "ca.crt": text },
});
const open = { spec: { allowedListeners: { namespaces: { from: "All" } } } };

test("only the classes that have our controller name, and that the operator lists, are served", () => {
  const objects = [
    gatewayClass("second"),
    gatewayClass("theirs", { controllerName: "example.com/other" }),
    ...["caddy", "second", "theirs"].map((className) => gateway(`of-${className}`, undefined, { className })),
  ];
  const served = (values?) => translated(objects, values).model.ports.map(({ object }) => object.name);
  expect(served()).toEqual(["of-caddy", "of-second"]);
  expect(served({ gatewayClassNames: "Second" })).toEqual(["of-second"]);
});

test.each([
  [{ addresses: [{ type: "IPAddress" }] }, "True", 1],
  [{ addresses: [{ value: "192.0.2.1" }] }, "False UnsupportedAddress", 0],
  [{ infrastructure: { parametersRef: { kind: "Any", name: "x" } } }, "False InvalidParameters", 0],
  [{ listeners: [listener("a", { protocol: "TCP" })] }, "False ListenersNotValid", 0],
  [{ listeners: [listener("a", { protocol: "TCP" }), listener("b")] }, "True ListenersNotValid", 1],
  [{ listeners: [listener("a"), listener("b", { secret: "tls", port: 80 })] }, "False ListenersNotValid", 0],
  [
    { listeners: [listener("a", { protocol: "HTTPS", tls: { options: { "x.io/min": "1.3" } } })] },
    "False ListenersNotValid",
    0,
  ],
])("a Gateway with %j is accepted: %s", (spec, accepted, ports) => {
  const { conditions, resultOf } = translated([gateway("edge", undefined, { spec })]);
  expect([conditions("edge").Accepted, resultOf("edge").ports.length]).toEqual([accepted, ports]);
});

test("a Gateway past the namespace's load balancers is accepted, but gets no port and is not programmed", () => {
  const { conditions, resultOf } = translated([gateway("first"), gateway("second")], { gatewayLoadBalancers: 1 });
  expect(conditions("second")).toMatchObject({ Accepted: "True", Programmed: "False NoResources" });
  expect(resultOf("second")).toMatchObject({ ports: [], listeners: [{ isServed: false }] });
});

test("a listener whose Secret has no grant keeps its hostname from the others, and has no certificate", () => {
  const edge = gateway("edge", [
    listener("shop", { secret: "keys/tls", hostname: "shop.test" }),
    listener("any", { secret: "tls" }),
  ]);
  const any = httpRoute("any", "edge#any", [{}], { hostnames: [] });
  const before = translated([edge, any, referenceGrant("keys", "default", { toKind: "Secret" })]);
  expect(before.conditions("edge#shop")).toMatchObject({
    ResolvedRefs: "False RefNotPermitted",
    OverlappingTLSConfig: "True OverlappingHostnames",
  });
  expect(before.model.ports[0].listeners[0].certificates).toEqual([]);
  expect(before.routeFor("https://shop.test/")).toBeUndefined();
  const after = translated([edge, referenceGrant("keys", "default", { fromKind: "Gateway", toKind: "Secret" })]);
  expect(after.model.ports[0].listeners[0].certificates).toEqual([{ namespace: "keys", name: "tls" }]);
});

test("client certificates are checked against a ConfigMap's certificates, and with none nobody gets in", () => {
  const validation = {
    caCertificateRefs: [{ group: "", kind: "ConfigMap", name: "ca" }],
    mode: "AllowInsecureFallback",
  };
  const frontend = { default: { validation }, perPort: [{ port: 8443, tls: {} }] };
  const listeners = [listener("tls", { secret: "tls" }), listener("open", { secret: "tls", port: 8443 })];
  const edge = gateway("edge", listeners, { spec: { tls: { frontend } } });
  const clients = ({ model }) => model.ports.map((port) => port.clientCertificates);

  const typed = `\uFEFF${key}${cert}`.replaceAll("\n", "\r\n");
  const good = translated([edge, authority(typed)]);
  expect(clients(good)).toEqual([{ authorities: `${cert.trim()}\n`, optional: true }, undefined]);
  expect(good.conditions("edge").InsecureFrontendValidationMode).toBe("True ConfigurationChanged");

  for (const bad of [translated([edge]), translated([edge, authority(key)])]) {
    expect(clients(bad)).toEqual([{ authorities: "", optional: false }, undefined]);
    expect(bad.conditions("edge#tls")).toMatchObject({
      Accepted: "False NoValidCACertificate",
      ResolvedRefs: "False InvalidCACertificateRef",
    });
  }
});

test("a ListenerSet needs the Gateway's leave, and loses conflicts to the Gateway and to older sets", () => {
  const shop = listener("shop", { hostname: "shop.test" });
  const sets = [
    listenerSet("older", "default/edge", [shop, listener("tcp", { protocol: "TCP" })], { namespace: "shop" }),
    listenerSet("newer", "default/edge", [shop], { namespace: "blog" }),
  ];
  expect(translated([gateway("edge"), ...sets]).conditions("older")).toEqual({ Accepted: "False NotAllowed" });

  const viaSet = (name, namespace) =>
    httpRoute(name, { kind: "ListenerSet", name: "older", namespace: "shop" }, [{}], { namespace, hostnames: [] });
  const { conditions, resultOf, routeFor } = translated([
    gateway("edge", undefined, open),
    ...sets,
    viaSet("theirs", "default"),
    viaSet("own", "shop"),
  ]);
  expect(conditions("older#tcp")).toMatchObject({
    Accepted: "False ProtocolConflict",
    Conflicted: "True ProtocolConflict",
  });
  expect(conditions("newer#shop").Conflicted).toBe("True HostnameConflict");
  expect(conditions("newer").Accepted).toBe("False ListenersNotValid");
  expect(resultOf("edge").attachedListenerSets).toBe(1);
  expect(conditions("theirs").Accepted).toBe("False NotAllowedByListeners");
  expect(routeFor("shop.test/").source.object.name).toBe("own");
});

test("a namespace's listeners past its budget are refused, the newest first", () => {
  const set = listenerSet("more", "edge", [
    listener("a", { hostname: "a.test" }),
    listener("b", { hostname: "b.test" }),
  ]);
  const { conditions } = translated([gateway("edge", undefined, open), set], { budget: { listeners: 2 } });
  expect([conditions("more#a").Accepted, conditions("more#b").Accepted]).toEqual(["True", "False TooManyListeners"]);
});
