import { z } from "zod";
import { invalid, parseRequest } from "../basics/errors.js";
import { isStorable } from "../basics/text.js";
import type { CallerTransaction } from "../database/caller-transaction.js";
import { DatabaseHandle } from "../database/database.js";
import { LONGEST_CURSOR, MOST_PARTITIONS } from "../processor/context.js";
import { LONGEST_EXCLUSIVE_KEY } from "../processor/exclusive.js";
import { maxChangedSchema } from "../processor/max-changed.js";
import type { Processor } from "../processor/types.js";
import { TASK_STATES } from "../store/states.js";

export const MOST_WORKFLOW_TASKS = 10_000;

const text = (longest: number) => z.string().max(longest).refine(isStorable, "Expected well-formed text with no NUL");

export const MOST_ENQUEUED_AT_ONCE = 10_000;

/** A wrong list is cut after its first wrong item, since describing half a million of them takes more memory than a host has. */
function listOf<Item extends z.ZodType>(item: Item, most: number) {
  const upToFirstFault = (given: readonly z.input<Item>[]) => {
    if (!Array.isArray(given)) return given;
    const head = given.slice(0, most + 1);
    const wrong = head.findIndex((each) => !item.safeParse(each).success);
    return wrong < 0 ? head : head.slice(0, wrong + 1);
  };
  return z.preprocess(upToFirstFault, z.array(item).max(most));
}

export const taskId = z.guid("Expected a task id").toLowerCase();
export const recordType = text(256).min(1);

/** Callers may name a record type, or give its processor. */
export function recordTypeOf(type: string | Processor): string {
  return parseRequest(recordType, typeof type === "object" ? type?.recordType : type, ["recordType"]);
}

export const idempotencyKey = text(1024).min(1);
export const isoInstant = z.iso.datetime({
  offset: true,
  error: "Expected a time with a zone, such as 2026-01-31T09:00:00Z",
});

const runAt = z
  .union([z.date(), isoInstant], "Expected a Date, or a time with a zone such as 2026-01-31T09:00:00Z")
  .transform((at) => new Date(at))
  .refine((at) => at.getUTCFullYear() >= 1 && at.getUTCFullYear() <= 9999, "Expected a year from 1 to 9999");

/** What a task may be given, alone or in a workflow. */
export const taskOptions = {
  parameters: z.unknown().optional().describe("Checked against the processor's own schema"),
  priority: z.int32().optional().describe("Higher runs first. 0 by default"),
  maxAttempts: z.int().min(1).max(1_000_000).optional(),
  partitions: z.int().min(1).max(MOST_PARTITIONS).optional().describe("Splits the source into this many tasks"),
};

export const dependsOn = listOf(taskId, MOST_WORKFLOW_TASKS).optional().describe("Tasks that must complete first");

const delivery = {
  idempotencyKey: idempotencyKey.optional(),
  runAt: runAt.optional(),
  transaction: z
    .custom<CallerTransaction>(
      (value) => [Object(value).request, Object(value).query].some((method) => typeof method === "function"),
      "Expected an mssql transaction, or { query(sql, values) }",
    )
    .refine((value) => !(value instanceof DatabaseHandle), "Leave it out, and enqueue inside database.transaction(fn)")
    .optional(),
};

const onRepeat = z.custom<() => void>((value) => typeof value === "function", "Expected a function").optional();

export const enqueueOptions = z.strictObject({ ...taskOptions, ...delivery, dependsOn, onRepeat });
export const listedOptions = enqueueOptions.omit({ transaction: true, onRepeat: true });
export const manyOptions = enqueueOptions.pick({ transaction: true });
export const previewOptions = z.strictObject({
  parameters: taskOptions.parameters,
  limit: z.int().min(1).max(1000).default(10).describe("The most changes to show"),
});
export const runScheduleOptions = enqueueOptions.pick({ idempotencyKey: true });
export const workflowOptions = z.strictObject(delivery);

/** Far above the tasks of a workflow, because a name may be listed twice. */
const MOST_LISTED_PARENTS = 100_000;
const taskName = text(128).min(1);
export const workflowName = text(128).regex(/^\S(.*\S)?$/, "Expected a name with no space at either end");

export const workflowDefinition = z.strictObject({
  tasks: z
    .record(
      taskName,
      z.strictObject({
        recordType,
        ...taskOptions,
        dependsOn: listOf(taskName, MOST_LISTED_PARENTS).optional(),
        when: z
          .enum(["failed", "always"])
          .optional()
          .describe("Makes it a handler, which runs once its dependencies have ended"),
      }),
    )
    .describe(`From 1 to ${MOST_WORKFLOW_TASKS} tasks, by name`),
});

/** Counted first, so that an oversized workflow is refused before any of it is examined. */
export function refuseOversizedWorkflow(definition: unknown): unknown {
  if (Object.keys(Object(Object(definition).tasks)).length <= MOST_WORKFLOW_TASKS) return definition;
  throw invalid("tasks", "A workflow has at most 10,000 tasks");
}

export const pageOptions = z.strictObject({
  limit: z.int().min(1).max(1000).default(100),
  after: z.string().max(200).nullish().describe("The `next` of the previous page"),
});

export const listOptions = pageOptions.extend({
  state: z.enum(TASK_STATES).optional(),
  recordType: recordType.optional(),
  partitionOf: taskId.optional().describe("Only this task's partitions, in the order of their ranges"),
  search: text(256)
    .trim()
    .min(1)
    .optional()
    .describe("Part of a title, a record type, a name, or a task's or workflow's id"),
});

export const bulkOptions = listOptions.pick({ state: true, recordType: true, search: true }).extend({
  preview: z.boolean().optional().describe("Only counts them"),
  expected: z.int().min(0).optional().describe("The count that was shown. If another is found, it is a conflict"),
});

export const workflowListOptions = pageOptions.extend({
  name: workflowName.optional(),
  state: z.enum(TASK_STATES).optional(),
});

export const exclusiveKey = text(LONGEST_EXCLUSIVE_KEY);
export const stateListOptions = pageOptions.extend({
  recordType: recordType.optional(),
  search: text(256).trim().min(1).optional().describe("Part of a record type or a key"),
  state: z.enum(["failing", "held"]).optional(),
  savedBefore: isoInstant.optional(),
  after: z.hash("sha256", { error: "Expected the `next` of the previous page" }).nullish(),
});

export const tuneOptions = z
  .strictObject({
    maxTotalRecordsPerSecond: z.number().positive("Expected a rate above 0. To stop the task, pause it").nullish(),
    batchSize: z.int().min(1).nullish(),
    maxRejected: z.int().min(0).nullish(),
    maxChanged: maxChangedSchema.nullish(),
    priority: z.int32().nullish(),
  })
  .describe("Null gives the processor's own value back");

export const retryOptions = z.strictObject({
  cursor: text(LONGEST_CURSOR).nullish().describe("Where to start instead of the checkpoint. Null is the beginning"),
  acceptChange: z.boolean().optional().describe("Go on although an option or a table has changed since the task began"),
  repeatWrites: z.boolean().optional().describe("Go back although that may write something a second time"),
});
export const workflowRetryOptions = retryOptions.pick({ repeatWrites: true });

/** As for a retry, of the first migration that has failed. */
export const startOptions = retryOptions.extend({
  cursor: z.null().optional().describe("Null starts it from the beginning"),
});
