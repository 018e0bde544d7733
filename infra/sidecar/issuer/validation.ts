// Takes an order that is open at the CA to its certificate, from whichever step it has reached.
import acme, { type Authorization, type Client, type Order } from "acme-client";
import type { ChallengeType } from "../../../shared/protocol/document.ts";
import { backoffMs, pause } from "../../../shared/runtime/backoff.ts";
import { CaError } from "./transport.ts";

/** The CA has turned the order down. `challenge` is set if it found that one wrong. */
export class OrderInvalid extends Error {
  readonly challenge: ChallengeType | undefined;

  constructor(message: string, challenge?: ChallengeType) {
    super(message);
    this.challenge = challenge;
  }
}

export interface Solver {
  types: ChallengeType[];
  /** Publishes a challenge's answer, and waits until the CA can find it. Returns why not, if it cannot. */
  present(type: ChallengeType, value: string, isLast: boolean): Promise<string | undefined>;
}

const VERDICT_MS = 3 * 60_000;
const LONGEST_COMMON_NAME = 64;

/** Returns the certificate's chain. */
export async function completeOrder(
  client: Client,
  opened: Order,
  host: string,
  key: string,
  solver: Solver,
): Promise<string> {
  let order = opened;
  if (order.status === "pending") {
    for (const authorization of await client.getAuthorizations(order)) await answer(client, authorization, solver);
    order = await waitWhile(client, order, "pending");
  }
  if (order.status === "ready") {
    const commonName = host.length <= LONGEST_COMMON_NAME ? host : undefined;
    const [, request] = await acme.crypto.createCsr({ commonName, altNames: [host] }, key);
    order = await client.finalizeOrder(order, request);
  }
  if (order.status === "processing") order = await waitWhile(client, order, "processing");
  if (order.status !== "valid") throw await whyInvalid(client, order);
  return client.getCertificate(order);
}

async function answer(
  client: Client,
  { status, challenges }: Authorization,
  { types, present }: Solver,
): Promise<void> {
  // An earlier issuer may have told the CA to validate already.
  if (status !== "pending" || challenges.some((challenge) => challenge.status !== "pending")) return;
  const offered = types.flatMap((type) => challenges.filter((challenge) => challenge.type === type));
  if (offered.length === 0) throw new OrderInvalid("The CA offers no challenge that can be answered for it");
  let obstacle: string | undefined;
  for (const challenge of offered) {
    const value = await client.getChallengeKeyAuthorization(challenge);
    obstacle = await present(challenge.type, value, challenge === offered.at(-1));
    if (!obstacle) return void (await client.completeChallenge(challenge));
  }
  throw new Error(obstacle);
}

async function waitWhile(client: Client, order: Order, status: Order["status"]): Promise<Order> {
  const deadline = Date.now() + VERDICT_MS;
  for (let attempt = 0; Date.now() < deadline; attempt++) {
    await pause(backoffMs(attempt, 200, 5000));
    const latest = await client.getOrder(order);
    if (latest.status !== status) return latest;
  }
  throw new Error(`The CA has left the order ${status} for ${VERDICT_MS / 60_000} minutes`);
}

async function whyInvalid(client: Client, order: Order): Promise<OrderInvalid> {
  const failed = (await client.getAuthorizations(order))
    .flatMap(({ challenges }) => challenges)
    .find(({ error }) => error);
  if (failed?.error)
    return new OrderInvalid(
      `Its ${failed.type.toUpperCase()} challenge failed: ${new CaError(failed.error).message}`,
      failed.type,
    );
  return new OrderInvalid(
    order.error ? new CaError(order.error).message : `The CA says that the order is ${order.status}`,
  );
}
