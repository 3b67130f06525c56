import type { z } from "zod";
import { invalid, parseRequest, SpillwayError } from "../basics/errors.js";
import type { Runtime } from "../store/runtime.js";
import { recordEvent, trimHistory } from "../store/statements/history.js";
import { lockTuning, saveTuning, type Tuned } from "../store/statements/tuning.js";
import type { StoredTask } from "../store/task.js";
import { getTask, notFound, requireTask } from "./lookups.js";
import { tuneOptions } from "./requests.js";
import type { TaskView } from "./view.js";

export type TuneOptions = z.input<typeof tuneOptions>;

export async function tune(runtime: Runtime, taskId: string, given: TuneOptions): Promise<TaskView> {
  const options = parseRequest(tuneOptions, given);
  const changes = Object.entries(options).filter(([, value]) => value !== undefined);
  if (changes.length === 0) throw invalid("", `Expected one of ${Object.keys(tuneOptions.shape).join(", ")}.`);
  const task = await requireTask(runtime, taskId);
  const { id } = task;
  refuseWhatCannotApply(runtime, task, options);
  const said = changes
    .map(([name, value]) => (value === null ? `${name} back to its own` : `${name} ${value}`))
    .join(", ");
  const applied = await runtime.store.transactOnce(async (sql) => {
    const before = await lockTuning(sql, id);
    if (!before) return false;
    await saveTuning(sql, id, changed(before, options));
    await recordEvent(sql, id, "tuning", `Tuned by an operator: ${said}.`);
    await trimHistory(sql, id);
    return true;
  });
  const view = await getTask(runtime, id);
  if (!view) throw notFound("task", id);
  if (!applied) throw new SpillwayError("conflict", `Cannot tune task ${id}: it is ${view.state}.`);
  runtime.log.info(`An operator tuned task ${id}: ${said}.`);
  return view;
}

function refuseWhatCannotApply({ registry, settings }: Runtime, task: StoredTask, options: TuneOptions): void {
  if (task.partitionOf)
    throw new SpillwayError("conflict", `Task ${task.id} is a partition. Tune its whole, ${task.partitionOf}.`);
  const registration = registry.find(task.recordType);
  const { queueSize } = registration?.settings ?? settings;
  if ((options.batchSize ?? 0) > queueSize)
    throw invalid("batchSize", `${options.batchSize} is above QueueSize, ${queueSize}`);
  const forRecords = (["maxTotalRecordsPerSecond", "batchSize"] as const).find((name) => options[name]);
  if ((options.maxChanged ?? null) !== null && registration && !registration.processor.steps)
    throw invalid("maxChanged", `'${task.recordType}' has no steps`);
  if (forRecords && registration?.processor.run)
    throw invalid(forRecords, `'${task.recordType}' has run, and no records`);
}

function changed(before: Tuned, { priority, ...values }: TuneOptions): Tuned {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  const tuning = { ...before.tuning, ...Object.fromEntries(given.map(([name, value]) => [name, value ?? undefined])) };
  if (priority === undefined) return { tuning, priority: before.priority };
  const asEnqueued = before.tuning.priorityAsEnqueued ?? before.priority;
  return {
    tuning: { ...tuning, priorityAsEnqueued: priority === null ? undefined : asEnqueued },
    priority: priority ?? asEnqueued,
  };
}
