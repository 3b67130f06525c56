import type { Command } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import type { MaxChanged } from "../../shared/processor/max-changed.js";
import { sayJson, sayTask } from "../output.js";
import {
  type CommonOptions,
  countOrShare,
  positiveNumber,
  queueCommand,
  wholeNumber,
  withQueue,
} from "../workspace.js";

type Given = number | "default" | undefined;

interface Options extends CommonOptions {
  maxTotalRecordsPerSecond?: Given;
  batchSize?: Given;
  maxRejected?: Given;
  maxChanged?: Given | MaxChanged;
  priority?: Given;
}

const orDefault = (parse: (text: string) => unknown) => (text: string) => (text === "default" ? text : parse(text));

export function addTune(program: Command): void {
  queueCommand(program, "tune", "change a task's speed and limits, even while it runs; 'default' gives a value back", [
    "tune $ID --max-total-records-per-second 500",
    "tune $ID --max-total-records-per-second default --priority 10",
  ])
    .argument("<id>")
    .option("--max-total-records-per-second <n>", "for all its partitions together", orDefault(positiveNumber))
    .option("--batch-size <n>", "the most records in a step", orDefault(wholeNumber))
    .option("--max-rejected <n>", "how many bad records may be set aside", orDefault(wholeNumber))
    .option("--max-changed <n or n%>", "the most rows that its steps may change", orDefault(countOrShare))
    .option("--priority <n>", "higher runs first", orDefault(wholeNumber))
    .action((id: string, { processors, json, ...given }: Options) =>
      withQueue({ processors }, async (queue) => {
        const values = Object.entries(given).map(([name, value]) => [name, value === "default" ? null : value]);
        if (values.length === 0) throw invalid("", "Give something to change, such as --max-total-records-per-second.");
        const task = await queue.tune(id, Object.fromEntries(values));
        (json ? sayJson : sayTask)(task);
      }),
    );
}
