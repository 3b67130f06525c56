import { type Command, Option } from "commander";
import { hasCode } from "../shared/basics/errors.js";
import { counted } from "../shared/basics/text.js";
import type { BulkOptions } from "../shared/queue/bulk.js";
import type { Queue } from "../shared/queue/queue.js";
import { TASK_STATES } from "../shared/store/states.js";
import { EXIT } from "./exit.js";
import { withRetryFlags } from "./flags.js";
import { remark, say, sayJson } from "./output.js";
import { askToGoOn, willAsk } from "./preview.js";

export interface BulkFlags extends Pick<BulkOptions, "state" | "recordType" | "search" | "preview"> {
  yes?: boolean;
  json?: boolean;
}

export function withFilterFlags(command: Command): Command {
  return command
    .addOption(new Option("--state <state>", "only tasks in this state").choices(TASK_STATES))
    .option("--record-type <type>", "only tasks of this type")
    .option("--search <text>", "part of a title, a record type, a name or an id");
}

/** Says how many tasks the filter finds, and at a terminal asks. It asks again if that has changed meanwhile. */
export async function actOnAll(queue: Queue, action: "retry" | "cancel", flags: BulkFlags): Promise<void> {
  const { state, recordType, search, json } = flags;
  const run = (more: BulkOptions) => queue[`${action}All`]({ state, recordType, search, ...more });
  const shown = await run({ preview: true });
  const plan = `Would ${action} ${counted(shown.found, "task")}.`;
  if (flags.preview || shown.found === 0) return json ? sayJson(shown) : say(plan);
  remark(plan);
  await askToGoOn(flags);
  const result = await run({ expected: willAsk(flags) ? shown.found : undefined }).catch((error) =>
    hasCode(error, "conflict") ? remark(error.message) : Promise.reject(error),
  );
  if (!result) return actOnAll(queue, action, flags);
  if (json) sayJson(result);
  else say(`${action === "retry" ? "Retried" : "Cancelled"} ${counted(result.changed, "task")}.`);
  for (const { id, reason } of result.refused)
    remark(
      `${id} was left as it is. ${withRetryFlags({ message: reason, options: ["repeatWrites", "cursor: null"] })}`,
    );
  if (result.refused.length > 0) process.exitCode = EXIT.conflict;
}
