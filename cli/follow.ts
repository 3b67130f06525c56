import { SpillwayError } from "../shared/basics/errors.js";
import type { Queue } from "../shared/queue/queue.js";
import type { TaskView, WorkflowView } from "../shared/queue/view.js";
import { EXIT, interruption } from "./exit.js";
import { remark, say, sayJson, sayTask, sayTasks } from "./output.js";
import { hasEnded, type Watched, watch } from "./progress.js";

export type Followed = Watched & { view: TaskView | WorkflowView };

/** Every command that takes an id takes a task's or a workflow's. */
export async function lookUp(queue: Queue, id: string): Promise<Followed> {
  const task = await queue.get(id);
  if (task) return { state: task.state, tasks: [task], view: task };
  const workflow = await queue.getWorkflow(id);
  if (workflow) return { state: workflow.state, tasks: Object.values(workflow.tasks), view: workflow };
  throw new SpillwayError(
    "not-found",
    `No task or workflow has the id '${id}'. It was never enqueued, was removed, or is past retention.`,
  );
}

export function present({ view, tasks }: Followed, json: boolean | undefined): void {
  if (json) sayJson(view);
  else if ("recordType" in view) sayTask(view);
  else {
    say(`Workflow ${view.name ? `${view.name} ` : ""}${view.id}: ${view.state}`);
    sayTasks(tasks);
  }
}

/** `--wait`: shows progress until the end, which sets the exit code. Some host must be draining. */
export async function follow(queue: Queue, id: string, json: boolean | undefined): Promise<void> {
  const { status, reasons } = await queue.health({ statusOnly: true });
  if (status !== "healthy")
    remark(`${reasons.join(" ")} Tasks run only while a host drains the queue: see \`spillway serve\`.`);
  const seen = await watch(() => lookUp(queue, id), interruption());
  present(seen, json);
  if (seen.state !== "completed") process.exitCode = hasEnded(seen) ? EXIT.failed : EXIT.interrupted;
}
