import { resyncFleet } from "../shared/events/resync.ts";
import { type Handler, lambda } from "../shared/lambda/handler.ts";
import type { Report } from "../shared/lambda/run.ts";

export const handler: Handler<Report> = lambda(resyncFleet);
