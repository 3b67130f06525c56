import { invalid, parseRequest } from "../basics/errors.js";
import { describeCycle, findCycle } from "../graph/cycle.js";
import { newId } from "../store/ids.js";
import type { Runtime } from "../store/runtime.js";
import type { Sql } from "../store/sql.js";
import type { NewTask } from "../store/statements/insert.js";
import { readTasks } from "../store/statements/read.js";
import { type DeliveryOptions, newTask, type TaskOptions } from "./enqueue.js";
import { refuseOversizedWorkflow, workflowDefinition, workflowOptions } from "./requests.js";
import { type Submission, submit } from "./submit.js";

export interface WorkflowTask<Name extends string = string> extends TaskOptions {
  recordType: string;
  /** Names of other tasks in the workflow. */
  dependsOn?: readonly Name[] | undefined;
  /** Makes it a handler, which waits until its dependencies have ended. `failed`: it runs only if one failed or was skipped. */
  when?: "failed" | "always" | undefined;
}

export interface WorkflowDefinition<Name extends string = string> {
  tasks: Record<Name, WorkflowTask<NoInfer<Name>>>;
}

export interface EnqueuedWorkflow<Name extends string = string> {
  id: string;
  /** Task ids by name. */
  tasks: Record<Name, string>;
}

export function checkWorkflow(definition: WorkflowDefinition): Map<string, WorkflowTask> {
  refuseOversizedWorkflow(definition);
  if (Object.hasOwn(Object(definition?.tasks), "__proto__")) throw invalid("tasks.__proto__", "Choose another name");
  const tasks = new Map(Object.entries(parseRequest(workflowDefinition, definition).tasks));
  if (tasks.size === 0) throw invalid("tasks", "A workflow needs at least one task");
  for (const [name, { dependsOn = [], when, partitions }] of tasks) {
    if (when && dependsOn.length === 0) throw invalid(`tasks.${name}.when`, "It needs dependsOn");
    if (when && partitions) throw invalid(`tasks.${name}.partitions`, "A task with `when` cannot have partitions");
    const unknown = dependsOn.find((parent) => !tasks.has(parent));
    if (unknown !== undefined) throw invalid(`tasks.${name}.dependsOn`, `The workflow has no task named '${unknown}'`);
  }
  const cycle = findCycle(tasks.keys(), (name) => tasks.get(name)?.dependsOn ?? []);
  if (cycle) throw invalid("tasks", describeCycle(cycle));
  return tasks;
}

interface Occasion {
  name?: string | undefined;
  idempotencyKey?: string | undefined;
  runAt?: Date | undefined;
  scheduledFor?: Date | undefined;
}

export async function workflowSubmission(
  runtime: Runtime,
  definition: WorkflowDefinition,
  occasion: Occasion,
): Promise<Submission> {
  const { idempotencyKey: key, runAt, scheduledFor } = occasion;
  const workflowId = newId();
  const members = new Map<string, { task: NewTask; parents: string[]; given: unknown }>();
  for (const [name, { recordType, dependsOn, when, ...options }] of checkWorkflow(definition)) {
    const parents = [...new Set(dependsOn)].sort();
    const task = await newTask(runtime, recordType, options, ["tasks", name]);
    members.set(name, {
      task: { ...task, workflowId, name, runAt, scheduledFor, runsWhen: when, blocked: parents.length > 0 },
      parents,
      given: options.parameters,
    });
  }
  const all = [...members.values()];
  const essentials = (parametersOf: (member: (typeof all)[number]) => unknown) =>
    Object.fromEntries(
      all.map((member) => [member.task.name, [member.task.recordType, parametersOf(member), member.parents]]),
    );
  const request = () => ({
    parsed: essentials(({ task }) => JSON.parse(task.parameters ?? "null")),
    given: essentials((member) => member.given ?? null),
  });
  const tasks = all.map(({ task }) => task) as [NewTask, ...NewTask[]];
  return {
    workflow: { name: occasion.name },
    id: workflowId,
    tasks,
    dependencies: all.flatMap(({ task, parents }) =>
      parents.map((parent) => ({ taskId: task.id, dependsOnId: members.get(parent)?.task.id as string })),
    ),
    dependsOn: [],
    idempotency: key === undefined ? undefined : { key, scope: "workflow", ...request() },
  };
}

export async function enqueueWorkflow(
  runtime: Runtime,
  { name, ...definition }: WorkflowDefinition & { name?: string },
  given: DeliveryOptions = {},
): Promise<EnqueuedWorkflow> {
  const submission = await workflowSubmission(runtime, definition, { ...parseRequest(workflowOptions, given), name });
  const { id: workflowId, tasks } = submission;
  const [id = workflowId] = await submit(runtime, [submission], given.transaction);
  const readEarlier = (sql: Sql) => readTasks(sql, [id], "WorkflowId", "outline");
  const { store } = runtime;
  const stored =
    id === workflowId
      ? tasks
      : await (given.transaction ? store.runInCallers(given.transaction, readEarlier) : store.run(readEarlier));
  return { id, tasks: Object.fromEntries(stored.map((task) => [task.name, task.id])) };
}
