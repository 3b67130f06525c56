import type { z } from "zod";
import { invalid, parseRequest } from "../basics/errors.js";
import type { CallerTransaction } from "../database/caller-transaction.js";
import { turnOf } from "../processor/exclusive.js";
import { parameterColumns } from "../processor/parameters.js";
import { titleOf } from "../processor/title.js";
import type { Processor } from "../processor/types.js";
import { currentTraceParent } from "../reporting/logging.js";
import { newId } from "../store/ids.js";
import type { Runtime } from "../store/runtime.js";
import type { NewTask } from "../store/statements/insert.js";
import { enqueueOptions, listedOptions, MOST_ENQUEUED_AT_ONCE, manyOptions, recordTypeOf } from "./requests.js";
import { type Submission, submit } from "./submit.js";

export interface TaskOptions<Input = unknown> {
  parameters?: Input;
  /** Higher runs first. 0 by default. */
  priority?: number | undefined;
  maxAttempts?: number | undefined;
  /** Has `source.split` divide the work into this many tasks, for which the returned id stands. */
  partitions?: number | undefined;
}

export interface DeliveryOptions {
  /** A repeat with the same key gives the first one's id, for as long as that can be looked up. */
  idempotencyKey?: string | undefined;
  runAt?: Date | string | undefined;
  /** Your own transaction: one of `mssql`, or any `{ query }`. Inside `database.transaction(fn)`, leave it out. */
  transaction?: CallerTransaction | undefined;
}

export interface EnqueueOptions<Input = unknown> extends TaskOptions<Input>, DeliveryOptions {
  /** Ids of tasks that must complete first. */
  dependsOn?: readonly string[] | undefined;
  /** Called if the idempotency key already had a task, so that nothing was added. */
  onRepeat?: (() => void) | undefined;
}

/** One task of `enqueueMany`. */
export type ListedOptions<Input = unknown> = Omit<EnqueueOptions<Input>, "transaction" | "onRepeat">;

/** @param path where the options stand in the request, for naming a bad field. */
export async function newTask(
  { registry }: Runtime,
  recordType: string,
  options: TaskOptions,
  path: string[],
): Promise<NewTask> {
  const { processor, settings } = registry.require(recordType);
  const { partitions, priority = 0, maxAttempts = settings.maxAttempts } = options;
  const walked = processor.steps ?? processor.source;
  if (partitions && typeof walked !== "function" && !walked?.split) {
    throw invalid([...path, "partitions"].join("."), `The source of '${processor.recordType}' has no split`);
  }
  const stored = await parameterColumns(processor, options.parameters, [...path, "parameters"]);
  const turn = turnOf(processor, stored.parameters);
  const traceParent = currentTraceParent()?.match(/^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}/)?.[0];
  return {
    id: newId(),
    recordType: processor.recordType,
    title: titleOf(processor, stored.parameters, turn?.key),
    ...stored,
    priority,
    maxAttempts,
    partitions,
    traceParent,
    turn,
  };
}

export async function enqueue(runtime: Runtime, type: string | Processor, given: EnqueueOptions = {}): Promise<string> {
  const submission = await submissionOf(runtime, recordTypeOf(type), parseRequest(enqueueOptions, given), []);
  const [id] = await submit(runtime, [submission], given.transaction);
  if (id !== submission.id) given.onRepeat?.();
  return id as string;
}

export async function enqueueMany(
  runtime: Runtime,
  type: string | Processor,
  list: readonly ListedOptions[],
  given: Pick<DeliveryOptions, "transaction"> = {},
): Promise<string[]> {
  const { recordType } = runtime.registry.require(recordTypeOf(type)).processor;
  parseRequest(manyOptions, given);
  if (!Array.isArray(list) || list.length > MOST_ENQUEUED_AT_ONCE)
    throw invalid("", "Expected a list of options, for at most 10,000 tasks");
  const submissions: Submission[] = [];
  for (const [index, options] of list.entries()) {
    const path = [String(index)];
    submissions.push(await submissionOf(runtime, recordType, parseRequest(listedOptions, options, path), path));
  }
  return submit(runtime, submissions, given.transaction);
}

export async function submissionOf(
  runtime: Runtime,
  recordType: string,
  { idempotencyKey: key, runAt, dependsOn, ...options }: z.output<typeof listedOptions>,
  path: string[],
): Promise<Submission> {
  const task = { ...(await newTask(runtime, recordType, options, path)), runAt };
  const scope = `task:${task.recordType.toLowerCase()}`;
  const request = () => ({ parsed: JSON.parse(task.parameters ?? "null"), given: options.parameters });
  return {
    id: task.id,
    tasks: [task],
    dependencies: [],
    dependsOn: [...new Set(dependsOn)],
    idempotency: key === undefined ? undefined : { key, scope, ...request() },
  };
}
