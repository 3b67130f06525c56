import { notFound } from "../queue/lookups.js";
import { bulkOptions, retryOptions, tuneOptions, workflowRetryOptions } from "../queue/requests.js";
import { bulkResult, taskView, workflowView } from "../queue/view.js";
import { type Call, type Route, route } from "./route.js";

const KINDS = {
  task: { title: "Task", view: taskView, each: "a task", retrying: retryOptions },
  workflow: {
    title: "Workflow",
    view: workflowView,
    each: "each task of a workflow that allows it",
    retrying: workflowRetryOptions,
  },
};

/** The library's controls take either kind of id. A route must not act on more than its path names. */
async function requireKind(kind: keyof typeof KINDS, { queue, id }: Call): Promise<void> {
  const isTask = (await queue.get(id)) !== undefined;
  if (isTask !== (kind === "task")) throw notFound(kind, id);
}

function controlsOf(kind: keyof typeof KINDS): Route[] {
  const { title, view, each, retrying } = KINDS[kind];
  const control = (action: "pause" | "resume" | "cancel" | "retry", verb: string) =>
    route({
      name: `${action}${title}`,
      method: "POST",
      path: `${kind}s/{id}/${action}`,
      summary: `${verb} ${each}`,
      createsWork: action === "resume" || action === "retry",
      body: action === "retry" ? retrying : undefined,
      success: { status: 200, schema: view },
      async handle(call) {
        await requireKind(kind, call);
        return Response.json(await call.queue[action](call.id, call.body));
      },
    });
  return [
    control("pause", "Pause"),
    control("resume", "Resume"),
    control("cancel", "Cancel"),
    control("retry", "Retry"),
    route({
      name: `remove${title}`,
      method: "DELETE",
      path: `${kind}s/{id}`,
      summary: `Remove a ${kind}, with its outcome, history and rejected records`,
      success: { status: 204 },
      async handle(call) {
        await requireKind(kind, call);
        await call.queue.remove(call.id);
        return new Response(null, { status: 204 });
      },
    }),
  ];
}

const bulkControl = (action: "retry" | "cancel", summary: string) =>
  route({
    name: `${action}Tasks`,
    method: "POST",
    path: `tasks/${action}`,
    summary,
    createsWork: action === "retry",
    body: bulkOptions,
    success: { status: 200, schema: bulkResult },
    handle: async ({ queue, body }) => Response.json(await queue[`${action}All`](body)),
  });

export const controlRoutes: Route[] = [
  bulkControl("retry", "Retry the failed tasks that a filter finds"),
  bulkControl("cancel", "Cancel the unfinished tasks that a filter finds"),
  ...controlsOf("task"),
  ...controlsOf("workflow"),
  route({
    name: "tuneTask",
    method: "PATCH",
    path: "tasks/{id}",
    summary: "Change a task's speed and limits",
    body: tuneOptions,
    success: { status: 200, schema: taskView },
    handle: async ({ queue, id, body }) => Response.json(await queue.tune(id, body)),
  }),
];
