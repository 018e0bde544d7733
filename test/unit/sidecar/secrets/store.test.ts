import { expect, test } from "vitest";
import { ABSENT, FORBIDDEN } from "../../../../infra/sidecar/secrets/secret.ts";
import { SecretStore } from "../../../../infra/sidecar/secrets/store.ts";

const [A, B] = ["a", "b"].map((name) => ({ namespace: "default", name }));

/** `answer` gives what each read finds. */
function storeOf(answer = async ({ name }) => ({ data: { name } })) {
  const reads: string[] = [];
  const store = new SecretStore((key) => {
    reads.push(key.name);
    return answer(key);
  });
  return { store, reads, change: (metadata) => store.markIfChanged({ metadata }, true) };
}

test("a Secret is read once for all of its owners, and goes with the last", async () => {
  const { store, reads, change } = storeOf();
  await Promise.all([store.use("one", [A, A]), store.use("two", [A, B])]);
  expect([reads, change(B), await store.refresh()]).toEqual([["a", "b", "b"], true, new Set(["two"])]);
  await store.use("two", []);
  expect([store.get(A).data, store.get(B), change(B)]).toEqual([{ name: "a" }, ABSENT, false]);
});

test("a change during a read is not lost", async () => {
  const first = Promise.withResolvers();
  const answers = [first.promise, Promise.resolve({ data: { age: "new" } })];
  const { store, reads, change } = storeOf(() => answers.shift());
  const used = store.use("one", [A]);
  await expect.poll(() => reads).toEqual(["a"]);
  expect(change(A)).toBe(true);
  const refreshed = store.refresh();
  first.resolve({ data: { age: "old" } });
  await Promise.all([used, refreshed]);
  expect(store.get(A).data).toEqual({ age: "new" });
});

test("a failed read keeps the held version, is named, and is retried, for a derived store too", async () => {
  let version = "first";
  const { store, change } = storeOf(async () => (version ? { version, data: {} } : Promise.reject(new Error("away"))));
  const derived = store.derive(async (_, { version }) => ({ version, data: {} }));
  await derived.use("one", [A]);
  version = "";
  change(A);
  expect([await derived.refresh(), derived.get(A).version, await store.retry()]).toEqual([new Set(), "first", false]);
  expect(store.failure).toBe('Secret "default/a" cannot be read: away');
  version = "second";
  expect([await store.retry(), await derived.refresh()]).toEqual([true, new Set(["one"])]);
  expect([derived.get(A).version, store.failure]).toEqual(["second", undefined]);
});

test("a Secret that was forbidden for a moment, as by an API server that is starting, is read at the next retry", async () => {
  const answers = [FORBIDDEN];
  const { store } = storeOf(async () => answers.shift() ?? { data: { key: "value" } });
  await store.use("one", [A]);
  expect(store.get(A)).toBe(FORBIDDEN);
  expect([await store.retry(), await store.refresh()]).toEqual([true, new Set(["one"])]);
  expect(store.get(A).data).toEqual({ key: "value" });
});
