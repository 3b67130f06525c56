import { type Command, Option } from "commander";
import { printable, shorten } from "../../shared/basics/text.js";
import type { PageOptions } from "../../shared/queue/lookups.js";
import { rejectionsAsCsv } from "../../shared/queue/rejections-csv.js";
import { writeRejectedAsSource } from "../excerpt.js";
import { remark, say, sayJson, sayTable } from "../output.js";
import { type CommonOptions, queueCommand, wholeNumber, withQueue } from "../workspace.js";

export function addRejected(program: Command): void {
  queueCommand(program, "rejected", "list the records that a task set aside", [
    "rejected $ID",
    "rejected $ID --csv > rejected.csv",
    "rejected $ID --as-source > bad-rows.csv",
  ])
    .argument("<id>")
    .option("--limit <n>", "records a page", wholeNumber, 50)
    .option("--after <next>", "go on from an earlier page")
    .addOption(new Option("--csv", "print all of them, for a spreadsheet").conflicts("json"))
    .addOption(
      new Option("--as-source", "print a file's bad rows in its own form, to mend and import").conflicts([
        "json",
        "csv",
      ]),
    )
    .action((id: string, options: CommonOptions & PageOptions & { csv?: boolean; asSource?: boolean }) =>
      withQueue(options, async (queue) => {
        if (options.asSource) return writeRejectedAsSource(queue, id);
        if (options.csv) {
          const csv = await rejectionsAsCsv(queue, id);
          return void process.stdout.write(csv.split("\r\n").map(printable).join("\r\n"));
        }
        const page = await queue.rejected(id, { limit: options.limit, after: options.after });
        if (options.json) return sayJson(page);
        const rows = page.items.map(({ position, error, record }) => [
          position,
          shorten(error, 140),
          shorten(JSON.stringify(record), 140),
        ]);
        if (rows.length === 0) say("No rejected records.");
        else sayTable([["POSITION", "ERROR", "RECORD"], ...rows]);
        if (page.next) remark(`There are more: add --after ${page.next}`);
      }),
    );
}
