// What users see of the issuer: Events on the Ingress, and lines in the log.
import type { Home } from "../../../shared/kube/cluster.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { ObjectReference, Problem } from "../../../shared/kube/problem.ts";
import { fewOfEachKind, type Reporter, recordEvent, reportProblems } from "../../../shared/kube/warnings.ts";
import type { ChallengeType } from "../../../shared/protocol/document.ts";
import { log } from "../../../shared/runtime/log.ts";
import { issuerReporter } from "../acme/reporter.ts";
import type { Leaf } from "../tls/pem.ts";
import { onDemand } from "../worker/on-demand.ts";
import { timeOf } from "./warnings.ts";

/** Standing Warnings are looked at this often, so that they are rewritten before they expire. */
const REVIEW_MS = 10 * 60_000;

export class Events {
  readonly #home: Home;
  readonly #reporter: Reporter;
  #problems: Problem[] = [];
  #reported = { text: "", at: 0 };

  constructor(home: Home, namespaces: string[]) {
    this.#home = home;
    this.#reporter = issuerReporter(home, namespaces);
  }

  ordering(host: string, object: ObjectReference, isRenewal: boolean, [type]: ChallengeType[]): void {
    const message = `${isRenewal ? "Renewing the" : "Ordering a"} certificate for "${host}", by ${type?.toUpperCase()}.`;
    this.#record({ object, reason: "CertificateOrdering", message });
  }

  issued(host: string, object: ObjectReference, { issuer, notAfter }: Leaf): void {
    const message = `Host "${host}" has a new certificate from ${issuer || "the CA"}, valid until ${timeOf(notAfter)}.`;
    this.#record({ object, reason: "CertificateIssued", message });
  }

  /** These are all the Warnings that stand. */
  warn(problems: Problem[]): void {
    this.#problems = fewOfEachKind(problems, 'There are more of these. "forecaddie status --json" lists every host.');
    const [text, at] = [JSON.stringify(this.#problems), Date.now()];
    if (text === this.#reported.text && (problems.length === 0 || at - this.#reported.at < REVIEW_MS)) return;
    this.#reported = { text, at };
    this.#write();
  }

  readonly #write = onDemand("Writing Warnings", 30_000, () =>
    reportProblems(this.#home.kube, this.#reporter, this.#problems),
  );

  #record(event: Problem): void {
    log("INFO", event.message);
    recordEvent(this.#home.kube, this.#reporter, event).catch((error: unknown) =>
      log("WARN", "An Event cannot be written", { error: messageOf(error) }),
    );
  }
}
