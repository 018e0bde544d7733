import type { Problem } from "../kube/problem.ts";
import { buildModel, type ModelInputs } from "../routing/build.ts";
import type { Model } from "../routing/model.ts";
import type { ConfigDocument } from "./document.ts";
import { render } from "./render.ts";

/** The pure part of the config path: from objects to the document that is published. */
export function compile(inputs: ModelInputs): { model: Model; document: ConfigDocument; problems: Problem[] } {
  const { model, problems } = buildModel(inputs);
  return { model, document: render(model, inputs.options), problems };
}
