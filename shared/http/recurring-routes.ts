import { z } from "zod";
import type { Json } from "../basics/json.js";
import { exclusiveKey, recordType, runScheduleOptions, stateListOptions } from "../queue/requests.js";
import { savedState, scheduleView } from "../queue/view.js";
import { paged, type Route, route } from "./route.js";

/** Names and keys go in the body, because they may hold characters that a host would not route. */
const named = z.strictObject({ name: recordType.describe("A record type, or the name of a workflow") });

const scheduleControl = (action: "pause" | "resume", summary: string) =>
  route({
    name: `${action}Schedule`,
    method: "POST",
    path: `schedules/${action}`,
    summary,
    body: named,
    success: { status: 200, schema: scheduleView },
    handle: async ({ queue, body }) => Response.json(await queue[`${action}Schedule`](body.name)),
  });

export const recurringRoutes: Route[] = [
  route({
    name: "listSchedules",
    method: "GET",
    path: "schedules",
    summary: "List the schedules, each with its next tick and how its runs have fared",
    success: { status: 200, schema: z.object({ items: z.array(scheduleView) }) },
    handle: async ({ queue }) => Response.json({ items: await queue.listSchedules() }),
  }),
  scheduleControl("pause", "Pause a schedule"),
  scheduleControl("resume", "Resume a schedule"),
  route({
    name: "runSchedule",
    method: "POST",
    path: "schedules/run",
    summary: "Enqueue now what a tick would",
    createsWork: true,
    body: named.extend(runScheduleOptions.shape),
    success: { status: 202, schema: z.object({ id: z.guid() }) },
    handle: async ({ queue, body: { name, ...options } }) =>
      Response.json({ id: await queue.runSchedule(name, options) }, { status: 202 }),
  }),
  route({
    name: "listStates",
    method: "GET",
    path: "states",
    summary: "List the saved states of exclusive processors",
    query: stateListOptions,
    success: { status: 200, schema: paged(savedState) },
    handle: async ({ queue, query }) => Response.json(await queue.listStates(query)),
  }),
  route({
    name: "setState",
    method: "PUT",
    path: "states",
    summary: "Replace a saved state, or with no value reset it",
    body: z.strictObject({
      recordType,
      key: z.union([exclusiveKey, z.number()]).optional(),
      value: z.unknown().optional(),
    }),
    success: { status: 204 },
    async handle({ queue, body }) {
      await queue.setState(body.recordType, body.key, body.value as Json | undefined);
      return new Response(null, { status: 204 });
    },
  }),
];
