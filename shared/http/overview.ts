import { z } from "zod";
import type { Queue } from "../queue/queue.js";
import { type Action, allows, TASK_STATES, TRANSITIONS } from "../store/states.js";
import { jsonSchemaOf } from "./openapi.js";

export const healthStatus = z.enum(["healthy", "degraded", "unhealthy"]);

export const overviewView = z.object({
  health: z.object({
    status: healthStatus,
    reasons: z.array(z.string()),
    lastDrainAt: z.iso.datetime().nullable(),
    failedCycles: z.int(),
    tasks: z.record(z.enum(TASK_STATES), z.int()).nullable(),
    oldestDueMilliseconds: z.number().nullable(),
    unknownRecordTypes: z.array(z.string()),
  }),
  processors: z.array(
    z.object({
      recordType: z.string(),
      parameters: z.record(z.string(), z.unknown()).nullable().describe("A JSON Schema"),
      hasSteps: z.boolean().describe("Whether its preview says what it would change"),
    }),
  ),
  workflows: z.array(z.object({ name: z.string() })).describe("Those that can be enqueued by name"),
  controls: z.record(z.string(), z.array(z.enum(TASK_STATES))).describe("For each control, the states that allow it"),
});

export type Overview = z.output<typeof overviewView>;

/** A schema that JSON Schema cannot express is given as "anything", so that it does not take health down with it. */
function describable(schema: z.ZodType): Record<string, unknown> {
  try {
    return jsonSchemaOf(schema);
  } catch {
    return {};
  }
}

/** What the dashboard needs besides tasks. Unlike `health`, it takes a key. */
export async function overviewOf(queue: Queue): Promise<Overview> {
  const actions = Object.keys(TRANSITIONS) as Action[];
  const controls = actions.map((action) => [action, TASK_STATES.filter((state) => allows(action, state))]);
  return {
    health: await queue.health(),
    processors: queue.processors.map(({ recordType, parameters, steps }) => ({
      recordType,
      parameters: parameters ? describable(parameters) : null,
      hasSteps: Boolean(steps),
    })),
    workflows: queue.workflows.map(({ name }) => ({ name })),
    controls: Object.fromEntries(controls),
  };
}
