import { ingresses } from "../../../shared/kube/objects.ts";
import { processObjects } from "../../../shared/lambda/objects-process.ts";
import { expect, ingress, test } from "../../support/index.ts";

const log = { info() {}, warn() {} };
const web = (labels) => ingress("web", { "/": "web" }, { labels });
const statusAt = (ip) => ({ loadBalancer: { ingress: [{ ip }] } });

function processWeb(api, processor, resource = ingresses) {
  const run = { log, signal: AbortSignal.timeout(60_000) };
  const tasks = [{ key: { namespace: "default", name: "web" } }];
  return processObjects({ name: "test", kube: api.kube }, run, { resource, tasks, processor });
}

test("a status worked out from an older object is never written", async ({ api }) => {
  await api.apply(web({ address: "192.0.2.1" }));
  const written = [];
  await processWeb(api, {
    maxRetries: 0,
    async process({ metadata }, { attempt, setStatus }) {
      if (attempt === 0) await api.apply(web({ address: "192.0.2.2" }));
      await setStatus(statusAt(metadata.labels.address));
      written.push(metadata.labels.address);
    },
  });
  expect(written).toEqual(["192.0.2.2"]);
  expect(await api.status("web")).toEqual(["192.0.2.2"]);
});

test("a status can be set twice, or edited in place, and is written only when it differs", async ({ api }) => {
  await api.apply(web());
  const wrote = [];
  await processWeb(api, {
    async process({ status }, { setStatus }) {
      Object.assign(status, statusAt("192.0.2.1"));
      wrote.push(await setStatus(status), await setStatus(status), await setStatus(statusAt("192.0.2.2")));
    },
  });
  expect(wrote).toEqual([true, false, true]);
});

test("an object that is deleted while it is processed gets its deletion", async ({ api }) => {
  await api.apply(web());
  const deleted = [];
  await processWeb(api, {
    maxRetries: 0,
    async process(_, { setStatus }) {
      await api.delete(web());
      await setStatus(statusAt("192.0.2.1"));
    },
    onDelete: (key) => void deleted.push(key),
  });
  expect(deleted).toEqual([{ namespace: "default", name: "web" }]);
});

test("an object that leaves the selector counts as deleted, and a kind that is not served does not", async ({
  api,
}) => {
  await api.apply(web({ team: "b" }));
  const calls = [];
  const processor = {
    maxRetries: 0,
    process: () => void calls.push("process"),
    onDelete: () => void calls.push("delete"),
  };
  await processWeb(api, { ...processor, labelSelector: "team=b" });
  await processWeb(api, { ...processor, labelSelector: "team=a" });
  await expect(processWeb(api, processor, { ...ingresses, plural: "gone" })).rejects.toThrow(
    "default/web after 1 attempt",
  );
  expect(calls).toEqual(["process", "delete"]);
});
