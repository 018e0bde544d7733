// Debian's pebble has no renewal information, so this needs a later one, which is built with Go.
import { certificateName } from "../../infra/sidecar/acme/records.ts";
import { secrets } from "../../shared/kube/objects.ts";
import { freshDomain, startAcme } from "../support/acme/world.ts";
import { expect, ingress, request, service, test } from "../support/index.ts";

test("pebble knows a certificate by its renewal id, and takes the next order as its replacement", async ({
  cluster,
  onTestFinished,
}) => {
  const host = freshDomain();
  const acme = await startAcme(cluster, onTestFinished, { program: "newest-pebble" });
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { host }));
  const first = await acme.served(host);
  const { renewalId } = await acme.certificateRecord(host);

  const { data } = await cluster.kube.get(secrets, { namespace: cluster.namespace, name: certificateName(host) });
  const suggestedWindow = { start: new Date(Date.now() - 2000), end: new Date(Date.now() - 1000) };
  const body = JSON.stringify({ Certificate: atob(data["tls.crt"]), ARIResponse: JSON.stringify({ suggestedWindow }) });
  await expect(
    request({ https: acme.ca.management }, "https://localhost/set-renewal-info/", {
      method: "POST",
      body,
      headers: { "user-agent": "test" },
    }),
  ).toAnswer(200);
  // Pebble says to ask again in six hours. A new issuer asks at once.
  await cluster.process("sidecar").kill();
  await acme.served(host, first);
  expect(acme.ca.calls.filter(({ step }) => step === "order").at(-1)).toMatchObject({
    status: 201,
    payload: { replaces: renewalId },
  });
});
