import { STATUS_CODES } from "node:http";
import { z } from "zod";
import {
  type ErrorCode,
  InvalidRequestError,
  messageOf,
  SpillwayError,
  UnknownRecordTypeError,
} from "../basics/errors.js";
import { handleOf } from "../database/database.js";
import type { Queue } from "../queue/queue.js";
import { BodyTooLargeError } from "./body.js";

export const problemView = z.object({
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  code: z.string().optional(),
  options: z.array(z.string()).optional().describe("The options that `detail` names"),
  errors: z.array(z.object({ field: z.string(), message: z.string() })).optional(),
  knownRecordTypes: z.array(z.string()).optional(),
});

const REFUSALS: Partial<Record<ErrorCode, number>> = {
  "invalid-request": 400,
  "unknown-record-type": 400,
  "not-found": 404,
  conflict: 409,
  changed: 409,
  "repeats-writes": 409,
};

export function problem(
  status: number,
  detail: string,
  more: object = {},
  headers: Record<string, string> = {},
): Response {
  return new Response(JSON.stringify({ title: STATUS_CODES[status], status, detail, ...more }), {
    status,
    headers: { "content-type": "application/problem+json", ...headers },
  });
}

/** A refusal explains itself to the caller. Any other cause goes to the log alone. */
export function problemFor(error: unknown, { log, database }: Queue): Response {
  if (error instanceof BodyTooLargeError) return problem(413, error.message);
  const code = error instanceof SpillwayError ? error.code : undefined;
  const status = code && REFUSALS[code];
  if (status) {
    return problem(status, messageOf(error), {
      code,
      ...(error instanceof SpillwayError && error.options.length > 0 && { options: error.options }),
      ...(error instanceof InvalidRequestError && { errors: error.problems }),
      ...(error instanceof UnknownRecordTypeError && { knownRecordTypes: error.knownRecordTypes }),
    });
  }
  log.error(`A request failed: ${messageOf(error)}`);
  if (code === "schema-missing") {
    return problem(503, "The database's schema is missing or out of date. Run `spillway migrate`.", { code });
  }
  const { errors } = handleOf(database).driver;
  return code === "database-unavailable" || errors.isRefusal(error) || errors.isTimeout(error)
    ? problem(
        503,
        "The database is not available. The cause is in the log.",
        { code: "database-unavailable" },
        { "retry-after": "5" },
      )
    : problem(500, "The request failed. The cause is in the log.");
}
