import { type Fleet, inspectFleet } from "../shared/inspect/fleet.ts";
import type { View } from "../shared/inspect/inspect.ts";
import { type Handler, lambda } from "../shared/lambda/handler.ts";

export const handler: Handler<Fleet | View> = lambda(inspectFleet);
