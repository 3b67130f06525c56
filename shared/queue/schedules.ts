import { parseRequest, SpillwayError } from "../basics/errors.js";
import { type Runtime, type Scheduled, tickNameOf } from "../store/runtime.js";
import { pauseTicks, readTicks } from "../store/statements/ticks.js";
import { describeSchedule } from "./describe-schedule.js";
import { submissionOf } from "./enqueue.js";
import type { Workflow } from "./named-workflows.js";
import { runScheduleOptions } from "./requests.js";
import { type Submission, submit } from "./submit.js";
import type { ScheduleView } from "./view.js";
import { workflowSubmission } from "./workflows.js";

/** All that has a schedule. */
export function timetableOf(runtime: Runtime, workflows: readonly Workflow[]): Scheduled[] {
  const writing = (submission: Submission) => async () => (await submit(runtime, [submission], undefined))[0] as string;
  const ofProcessors = runtime.registry.all.flatMap(
    ({ processor: { recordType: name, schedule, exclusive } }): Scheduled[] => {
      async function prepare(scheduledFor: Date, idempotencyKey?: string) {
        const submission = await submissionOf(runtime, name, { idempotencyKey }, []);
        return writing({ ...submission, tasks: [{ ...submission.tasks[0], scheduledFor }] });
      }
      return schedule ? [{ name, kind: "processor", schedule, exclusive: Boolean(exclusive), prepare }] : [];
    },
  );
  const ofWorkflows = workflows.flatMap(({ name, schedule, tasks }): Scheduled[] => {
    const prepare = async (scheduledFor: Date, idempotencyKey?: string) =>
      writing(await workflowSubmission(runtime, { tasks }, { name, scheduledFor, idempotencyKey }));
    return schedule ? [{ name, kind: "workflow", schedule, exclusive: false, prepare }] : [];
  });
  return [...ofProcessors, ...ofWorkflows];
}

export async function listSchedules(runtime: Runtime): Promise<ScheduleView[]> {
  const ticks = await runtime.store.run(readTicks);
  const views: ScheduleView[] = [];
  for (const scheduled of runtime.timetable)
    views.push(await describeSchedule(runtime, scheduled, ticks.get(tickNameOf(scheduled))));
  return views;
}

function requireScheduled({ timetable }: Runtime, name: string): Scheduled {
  const found = timetable.find((scheduled) => scheduled.name.toLowerCase() === String(name).toLowerCase());
  if (found) return found;
  const known = timetable.map((scheduled) => scheduled.name).join(", ") || "none";
  throw new SpillwayError("not-found", `Nothing named '${name}' has a schedule here. These do: ${known}.`);
}

export async function setSchedulePaused(runtime: Runtime, name: string, paused: boolean): Promise<ScheduleView> {
  const { store, log } = runtime;
  const scheduled = requireScheduled(runtime, name);
  await store.run(pauseTicks, tickNameOf(scheduled), paused, Date.now());
  log.info(`An operator asked to ${paused ? "pause" : "resume"} the schedule of '${scheduled.name}'.`);
  return describeSchedule(runtime, scheduled, (await store.run(readTicks)).get(tickNameOf(scheduled)));
}

/** Enqueues what a tick would, whether or not the schedule is paused. It leaves the next tick as it is. */
export async function runSchedule(runtime: Runtime, name: string, options: object = {}): Promise<string> {
  const { idempotencyKey } = parseRequest(runScheduleOptions, options);
  const write = await requireScheduled(runtime, name).prepare(new Date(), idempotencyKey);
  return write();
}
