import type { Command } from "commander";
import type { ListOptions } from "../../shared/queue/lookups.js";
import { withFilterFlags } from "../bulk.js";
import { remark, say, sayJson, sayTasks } from "../output.js";
import { type CommonOptions, queueCommand, wholeNumber, withQueue } from "../workspace.js";

export function addList(program: Command): void {
  withFilterFlags(
    queueCommand(program, "list", "list tasks, newest first", [
      "list --state failed",
      "list --record-type OrderTotals --json",
    ]),
  )
    .option("--partition-of <id>", "only this task's partitions, with their ranges")
    .option("--limit <n>", "tasks a page", wholeNumber, 50)
    .option("--after <next>", "go on from an earlier page")
    .action((options: CommonOptions & ListOptions) =>
      withQueue(options, async (queue) => {
        const { state, recordType, search, partitionOf, limit, after } = options;
        const page = await queue.list({ state, recordType, search, partitionOf, limit, after });
        if (options.json) return sayJson(page);
        if (page.items.length === 0) say(`No ${state ? `${state} ` : ""}tasks.`);
        else sayTasks(page.items);
        if (page.next) remark(`There are more: add --after ${page.next}`);
      }),
    );
}
