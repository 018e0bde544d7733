import { render } from "../caddy/render.ts";
import type { Problem } from "../kube/problem.ts";
import type { Model } from "../model/model.ts";
import { warningsOf } from "../model/verdict.ts";
import type { Config } from "../protocol/hosts.ts";
import { buildGatewayModel } from "../translate/gateway/build.ts";
import type { GatewayInputs } from "../translate/gateway/inputs.ts";
import { admitIngresses, buildModel } from "../translate/ingress/build.ts";
import type { ModelInputs } from "../translate/ingress/context.ts";
import { reservedByService } from "../translate/ingress/reserved-headers.ts";

export type CompileInputs = ModelInputs & { gateway?: GatewayInputs };

/** The pure part of the config path: from objects to the document that is published. */
export function compile(inputs: CompileInputs): Config & { model: Model; problems: Problem[] } {
  const model = translate(inputs);
  return { model, ...render(model, inputs.options), problems: warningsOf(model.verdicts) };
}

/** Both translators' results, in one model. */
export function translate(inputs: CompileInputs): Model {
  if (!inputs.gateway) return buildModel(inputs);
  const all = { ...inputs, reserved: inputs.reserved ?? reservedByService(admitIngresses(inputs).admitted) };
  const [model, further] = [buildModel(all), buildGatewayModel(inputs.gateway, all)];
  return { ...model, ...further, verdicts: [...model.verdicts, ...further.verdicts] };
}
