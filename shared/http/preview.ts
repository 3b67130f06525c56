import { z } from "zod";
import { type ErrorCode, messageOf, SpillwayError } from "../basics/errors.js";
import { lenientJson } from "../basics/json.js";
import type { Preview } from "../pipeline/preview.js";
import { problem } from "./problem.js";

export const rejection = z.object({ position: z.int(), record: z.unknown(), error: z.string() });

export const previewView = z.object({
  summary: z.string(),
  tables: z.array(
    z.object({
      table: z.string(),
      action: z.enum(["update", "delete", "insert", "archive"]),
      rows: z.int(),
      exact: z.boolean(),
    }),
  ),
  wouldFail: z.string().nullable(),
  undoBytes: z.int().nullable(),
  totalCount: z.int().nullable(),
  readCount: z.int(),
  changes: z.array(z.object({ before: z.unknown(), after: z.unknown() })),
  rejected: z.array(rejection),
  stoppedEarly: z.boolean(),
  reason: z.string().nullable(),
});

/** What a preview meets in a processor is its answer, and no fault of the host's. */
const PROCESSORS_FAULTS: ErrorCode[] = ["unrecoverable", "invalid-processor", "transaction-ended"];

export const asJson = (preview: Preview) =>
  new Response(lenientJson(preview), { headers: { "content-type": "application/json" } });

export function answerPreview(preview: Promise<Preview>): Promise<Response> {
  return preview.then(asJson, (error) => {
    if (error instanceof SpillwayError && !PROCESSORS_FAULTS.includes(error.code)) throw error;
    return problem(422, `The task would fail: ${messageOf(error)}`);
  });
}
