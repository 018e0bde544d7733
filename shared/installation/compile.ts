import { render } from "../caddy/render.ts";
import type { Problem } from "../kube/problem.ts";
import type { Model } from "../model/model.ts";
import { warningsOf } from "../model/verdict.ts";
import type { Config } from "../protocol/hosts.ts";
import { buildModel } from "../translate/ingress/build.ts";
import type { ModelInputs } from "../translate/ingress/context.ts";

/** The pure part of the config path: from objects to the document that is published. */
export function compile(inputs: ModelInputs): Config & { model: Model; problems: Problem[] } {
  const model = buildModel(inputs);
  return { model, ...render(model, inputs.options), problems: warningsOf(model.verdicts) };
}
