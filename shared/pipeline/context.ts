import { unrecoverable } from "../basics/errors.js";
import type { Context } from "../processor/context.js";
import type { Processor } from "../processor/types.js";
import type { StoredTask } from "../store/task.js";
import { hasBegun } from "../store/task.js";

/** What a processor has registered with `context.defer`. */
export class CleanUps {
  readonly #pending: (() => unknown)[] = [];

  readonly defer = (cleanUp: () => unknown): void => void this.#pending.push(cleanUp);

  get none(): boolean {
    return this.#pending.length === 0;
  }

  /** Runs all of them, the last registered first, and gives what they threw. */
  async run(): Promise<unknown[]> {
    const errors: unknown[] = [];
    for (let cleanUp = this.#pending.pop(); cleanUp; cleanUp = this.#pending.pop()) {
      try {
        await cleanUp();
      } catch (error) {
        errors.push(error);
      }
    }
    return errors;
  }
}

type ContextTask = Pick<StoredTask, "id" | "parameters" | "partition" | "scheduledFor">;
export type Tools = Omit<Context, "taskId" | "parameters" | "partition" | "scheduledFor" | "scope" | "defer">;

export function contextFor(
  { id, parameters, partition, scheduledFor }: ContextTask,
  tools: Tools,
  { defer }: CleanUps,
) {
  return {
    taskId: id,
    parameters: parameters === null ? undefined : JSON.parse(parameters),
    partition: partition === null ? undefined : JSON.parse(partition),
    scheduledFor: scheduledFor ?? undefined,
    ...tools,
    scope: undefined,
    defer,
  };
}

/** A task that has begun is not asked, because stopping would leave its work half done. */
export async function isNeeded(processor: Processor, task: StoredTask, tools: Tools, cleanUps: CleanUps) {
  if (!processor.needed || hasBegun(task)) return true;
  const needed = await processor.needed(contextFor(task, tools, cleanUps));
  // A forgotten `return` must not complete every task with nothing done.
  if (typeof needed !== "boolean") throw unrecoverable("needed must return true or false.");
  return needed;
}

/** Makes the task's context, and runs the processor's `setup` for its scope. */
export async function setUp(
  processor: Processor,
  task: ContextTask,
  tools: Tools,
  cleanUps: CleanUps,
): Promise<Context> {
  const context = contextFor(task, tools, cleanUps);
  return { ...context, scope: await processor.setup?.(context) };
}
