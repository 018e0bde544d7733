import * as z from "zod";
import { number } from "./row.ts";

const status = z.number().int().min(400).max(599).default(503);

export const limitOptions = {
  rateLimitStatus: number(status, "The answer to a client that is over a [rate limit](limits.md), such as 429."),
  connectionLimitStatus: number(status, "The answer to a client that has too many requests open at once."),
};
