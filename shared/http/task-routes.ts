import { z } from "zod";
import { invalid } from "../basics/errors.js";
import { notFound } from "../queue/lookups.js";
import { rejectionsAsCsv } from "../queue/rejections-csv.js";
import * as requests from "../queue/requests.js";
import { taskEvent, taskView, workflowSummary, workflowView } from "../queue/view.js";
import { answerPreview, asJson, previewView, rejection } from "./preview.js";
import { accepted, paged, type Route, route } from "./route.js";

const delivery = { runAt: requests.isoInstant.optional(), idempotencyKey: requests.idempotencyKey.optional() };

function keyOf(request: Request, inBody: string | undefined): string | undefined {
  const inHeader = request.headers.get("idempotency-key") ?? undefined;
  if (inHeader !== undefined && inBody !== undefined && inHeader !== inBody) {
    throw invalid("idempotencyKey", "It differs from the Idempotency-Key header");
  }
  return inHeader ?? inBody;
}

function found<View>(kind: "task" | "workflow", id: string, view: View | undefined): Response {
  if (!view) throw notFound(kind, id);
  return Response.json(view);
}

export const taskRoutes: Route[] = [
  route({
    name: "enqueue",
    method: "POST",
    path: "tasks",
    summary: "Enqueue a task",
    createsWork: true,
    idempotent: true,
    body: z.strictObject({
      recordType: requests.recordType,
      ...requests.taskOptions,
      ...delivery,
      dependsOn: requests.dependsOn,
    }),
    success: { status: 202, schema: taskView },
    async handle({ queue, request, body: { recordType, idempotencyKey, ...options } }) {
      let repeated = false;
      const onRepeat = () => {
        repeated = true;
      };
      const id = await queue.enqueue(recordType, {
        ...options,
        idempotencyKey: keyOf(request, idempotencyKey),
        onRepeat,
      });
      // The task is stored. An error now would have the caller send it again.
      return accepted(request, id, (await queue.get(id).catch(() => undefined)) ?? { id }, repeated);
    },
  }),
  route({
    name: "previewTask",
    method: "POST",
    path: "tasks/preview",
    summary: "Show what a task would do to its first records, and change nothing",
    body: requests.previewOptions.extend({ recordType: requests.recordType }),
    success: { status: 200, schema: previewView },
    handle: ({ queue, body: { recordType, ...options } }) => answerPreview(queue.preview(recordType, options)),
  }),
  route({
    name: "undoTask",
    method: "POST",
    path: "tasks/{id}/undo",
    summary: "Enqueue the task that puts back what a task changed. A repeat gives the same one",
    createsWork: true,
    success: { status: 202, schema: taskView },
    async handle({ queue, request, id }) {
      const undoId = await queue.undo(id);
      const tasks = new Request(request.url.replace(/\/[^/]+\/undo\/?(\?.*)?$/i, ""));
      return accepted(tasks, undoId, (await queue.get(undoId).catch(() => undefined)) ?? { id: undoId });
    },
  }),
  route({
    name: "previewUndo",
    method: "POST",
    path: "tasks/{id}/undo/preview",
    summary: "Show what undoing a task would do, and change nothing",
    body: requests.previewOptions.pick({ limit: true }),
    success: { status: 200, schema: previewView },
    handle: async ({ queue, id, body }) => asJson(await queue.previewUndo(id, body)),
  }),
  route({
    name: "listTasks",
    method: "GET",
    path: "tasks",
    summary: "List tasks, newest first",
    query: requests.listOptions,
    success: { status: 200, schema: paged(taskView) },
    handle: async ({ queue, query }) => Response.json(await queue.list(query)),
  }),
  route({
    name: "getTask",
    method: "GET",
    path: "tasks/{id}",
    summary: "Look a task up",
    success: { status: 200, schema: taskView },
    handle: async ({ queue, id }) => found("task", id, await queue.get(id)),
  }),
  route({
    name: "listRejected",
    method: "GET",
    path: "tasks/{id}/rejected",
    summary: "List the records that a task set aside",
    query: requests.pageOptions.extend({
      format: z.enum(["json", "csv"]).optional().describe("csv gives all of them, in one file"),
    }),
    success: { status: 200, schema: paged(rejection) },
    async handle({ queue, id, query: { format, ...page } }) {
      if (format !== "csv") return Response.json(await queue.rejected(id, page));
      const headers = {
        "content-type": "text/csv; charset=utf-8",
        "content-disposition": 'attachment; filename="rejected.csv"',
      };
      return new Response(await rejectionsAsCsv(queue, id), { headers });
    },
  }),
  route({
    name: "listHistory",
    method: "GET",
    path: "tasks/{id}/history",
    summary: "List a task's starts, failures, crashes, controls, tunings and completion, newest first",
    query: requests.pageOptions,
    success: { status: 200, schema: paged(taskEvent) },
    handle: async ({ queue, id, query }) => Response.json(await queue.history(id, query)),
  }),
  route({
    name: "enqueueWorkflow",
    method: "POST",
    path: "workflows",
    summary: "Enqueue tasks that depend on each other, all or none",
    createsWork: true,
    idempotent: true,
    body: z.preprocess(
      requests.refuseOversizedWorkflow,
      requests.workflowDefinition.partial().extend({
        name: requests.workflowName.optional().describe("A defined workflow, instead of tasks"),
        ...delivery,
      }),
    ),
    success: { status: 202, schema: z.object({ id: z.guid(), tasks: z.record(z.string(), z.guid()) }) },
    async handle({ queue, request, body: { name, tasks, runAt, idempotencyKey } }) {
      const given = name ?? (tasks && { tasks });
      if (!given || (name && tasks)) throw invalid("tasks", "Expected tasks, or else the name of a defined workflow");
      const workflow = await queue.enqueueWorkflow(given, { runAt, idempotencyKey: keyOf(request, idempotencyKey) });
      return accepted(request, workflow.id, workflow);
    },
  }),
  route({
    name: "listWorkflows",
    method: "GET",
    path: "workflows",
    summary: "List workflows, newest first",
    query: requests.workflowListOptions,
    success: { status: 200, schema: paged(workflowSummary) },
    handle: async ({ queue, query }) => Response.json(await queue.listWorkflows(query)),
  }),
  route({
    name: "getWorkflow",
    method: "GET",
    path: "workflows/{id}",
    summary: "Look a workflow up",
    success: { status: 200, schema: workflowView },
    handle: async ({ queue, id }) => found("workflow", id, await queue.getWorkflow(id)),
  }),
];
