import { Argument, type Command } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import type { ScheduleView } from "../../shared/queue/view.js";
import { say, sayJson, sayTable } from "../output.js";
import { type CommonOptions, queueCommand, withQueue } from "../workspace.js";

export function addSchedules(program: Command): void {
  queueCommand(
    program,
    "schedules",
    "list the schedules with their next ticks and last outcomes, or pause, resume or run one",
    ["schedules", "schedules pause Nightly", "schedules run Nightly"],
  )
    .addArgument(new Argument("[action]").choices(["pause", "resume", "run"]))
    .argument("[name]", "a record type, or the name of a workflow")
    .action((action: "pause" | "resume" | "run" | undefined, name: string | undefined, options: CommonOptions) =>
      withQueue(options, async (queue) => {
        if (!action) return show(await queue.listSchedules(), options);
        if (!name) throw invalid("name", `Give the schedule to ${action}`);
        if (action !== "run") return show([await queue[`${action}Schedule`](name)], options);
        const id = await queue.runSchedule(name);
        if (options.json) sayJson({ id });
        else say(id);
      }),
    );
}

function show(items: ScheduleView[], { json }: CommonOptions): void {
  const rows = items.map(({ name, kind, cron, timeZone, state, nextAt, lastOutcome, lastSuccessAt, ...more }) => [
    ...[name, kind, cron, timeZone, state, nextAt ?? ""],
    lastOutcome ? `${lastOutcome.state} ${lastOutcome.id ?? ""}` : "",
    lastSuccessAt ?? "",
    [
      more.failuresInARow > 0 && `${counted(more.failuresInARow, "run")} in a row failed.`,
      more.reason,
      more.asOf && `Synced as of ${more.asOf}.`,
    ]
      .filter(Boolean)
      .join(" "),
  ]);
  if (json) sayJson({ items });
  else if (rows.length === 0) say("Nothing here has a schedule. Is --processors set?");
  else
    sayTable([
      ["NAME", "KIND", "CRON", "TIME ZONE", "STATE", "NEXT", "LAST OUTCOME", "LAST SUCCESS", "DETAILS"],
      ...rows,
    ]);
}
