import { federate } from "../shared/federation/federate.ts";
import { lambda } from "../shared/lambda/handler.ts";

export const handler = lambda(federate);
