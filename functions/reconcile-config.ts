import { reconcileConfig } from "../shared/caddy/reconcile.ts";
import { type Handler, reconciler } from "../shared/lambda/handler.ts";
import type { Report } from "../shared/lambda/run.ts";

export const handler: Handler<Report> = reconciler(reconcileConfig);
