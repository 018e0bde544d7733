import { expect, test } from "vitest";
import { profileOf } from "../../../../shared/caddy/routes/profile.ts";
import { RowData } from "../../../../shared/caddy/routes/row-data.ts";
import { service } from "../../../support/builders.ts";
import { modelOf, withNginx } from "../../../support/routes.ts";

function profileFor(namespace: string, annotations, change = {}) {
  const services = ["web", "auth"].map((name) => service(name, { namespace, spec: { clusterIP: "10.96.0.1" } }));
  const { model } = modelOf([...services, withNginx("shop", annotations, undefined, { namespace })]);
  const route = { ...model.hosts[0].routes[0], ...change };
  return profileOf(route, new RowData(route, false));
}

test("routes share a profile when only their backends' names and addresses differ", () => {
  const annotations = { "default-backend": "auth", affinity: "cookie" };
  expect(profileFor("one", annotations)).toEqual(profileFor("two", annotations));
});

test.for([
  { "auth-type": "basic", "auth-secret": "staff" },
  { "backend-protocol": "HTTPS", "proxy-ssl-secret": "ca" },
  { "auth-url": "https://login.test/", "forecaddie.io/auth-ca-secret": "ca" },
])("namespaces never share a profile that holds a Secret: %j", (annotations) => {
  expect(profileFor("one", annotations)).not.toEqual(profileFor("two", annotations));
});

test("a closed route reaches no backend, even if it still lists one", () => {
  expect(profileFor("one", {}, { closed: "a guard is invalid" })).toEqual({ filters: [], backends: [], values: 0 });
});
