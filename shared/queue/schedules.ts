import { SpillwayError } from "../basics/errors.js";
import { partsOf, tickAfter } from "../settings/schedule.js";
import { type Runtime, type Scheduled, tickNameOf } from "../store/runtime.js";
import { pauseTicks, readTicks, type StoredTick } from "../store/statements/ticks.js";
import { submissionOf } from "./enqueue.js";
import type { Workflow } from "./named-workflows.js";
import { type Submission, submit } from "./submit.js";
import type { ScheduleView } from "./view.js";
import { workflowSubmission } from "./workflows.js";

/** All that has a schedule. */
export function timetableOf(runtime: Runtime, workflows: readonly Workflow[]): Scheduled[] {
  const writing = (submission: Submission) => () => submit(runtime, [submission], undefined).then(() => submission.id);
  const ofProcessors = runtime.registry.all.flatMap(
    ({ processor: { recordType: name, schedule, exclusive } }): Scheduled[] => {
      async function prepare(scheduledFor: Date) {
        const submission = await submissionOf(runtime, name, {}, []);
        return writing({ ...submission, tasks: [{ ...submission.tasks[0], scheduledFor }] });
      }
      return schedule ? [{ name, kind: "processor", schedule, exclusive: Boolean(exclusive), prepare }] : [];
    },
  );
  const ofWorkflows = workflows.flatMap(({ name, schedule, tasks }): Scheduled[] => {
    const prepare = async (scheduledFor: Date) =>
      writing(await workflowSubmission(runtime, { tasks }, { name, scheduledFor }));
    return schedule ? [{ name, kind: "workflow", schedule, exclusive: false, prepare }] : [];
  });
  return [...ofProcessors, ...ofWorkflows];
}

function toView({ name, kind, schedule }: Scheduled, tick: StoredTick | undefined): ScheduleView {
  const paused = tick?.paused ?? false;
  const nextAt = paused ? null : new Date(tickAfter(schedule, Date.now())).toISOString();
  return { name, kind, ...partsOf(schedule), paused, nextAt, lastId: tick?.lastId ?? null };
}

export async function listSchedules({ store, timetable }: Runtime): Promise<ScheduleView[]> {
  const ticks = await store.run(readTicks);
  return timetable.map((scheduled) => toView(scheduled, ticks.get(tickNameOf(scheduled))));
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
  return toView(scheduled, (await store.run(readTicks)).get(tickNameOf(scheduled)));
}

/** Enqueues what a tick would, whether or not the schedule is paused. It leaves the next tick as it is. */
export async function runSchedule(runtime: Runtime, name: string): Promise<string> {
  const write = await requireScheduled(runtime, name).prepare(new Date());
  return write();
}
