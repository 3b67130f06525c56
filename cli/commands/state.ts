import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { type Json, parseJson } from "../../shared/basics/json.js";
import { shorten } from "../../shared/basics/text.js";
import type { Queue } from "../../shared/queue/queue.js";
import { remark, say, sayJson, sayTable } from "../output.js";
import { type CommonOptions, queueCommand, withQueue } from "../workspace.js";

interface Options extends CommonOptions {
  set?: string;
  reset?: boolean;
  after?: string;
  search?: string;
  state?: "failing" | "held";
  savedBefore?: string;
}

export function addState(program: Command): void {
  queueCommand(program, "state", "list what exclusive processors have saved, or show, replace or reset one state", [
    "state",
    "state PullInvoices 42 --reset",
  ])
    .argument("[recordType]")
    .argument("[key]")
    .option("--set <json>", "replace it")
    .addOption(new Option("--reset", "forget it, so that the next run starts from nothing").conflicts("set"))
    .option("--search <text>", "only those with this in their record type or key")
    .addOption(new Option("--state <state>", "only keys whose last task is so").choices(["failing", "held"]))
    .option("--saved-before <time>", "only those that are older, such as 2026-01-31T09:00:00Z")
    .option("--after <next>", "go on from an earlier page")
    .action((recordType: string | undefined, key: string | undefined, options: Options) =>
      withQueue(options, async (queue) => {
        const changes = options.reset || options.set !== undefined;
        if (!changes && key === undefined) return list(queue, recordType, options);
        if (!recordType) throw invalid("recordType", "Give the record type whose state is to change");
        const before = await queue.getState(recordType, key);
        if (changes) {
          await queue.setState(
            recordType,
            key,
            options.set === undefined ? undefined : (parseJson(options.set, "--set") as Json),
          );
          remark(
            before === undefined
              ? "Nothing was saved under that key before."
              : `Done. It was: ${JSON.stringify(before)}`,
          );
        } else if (before === undefined && !options.json) say("Nothing is saved.");
        else sayJson(before ?? null);
      }),
    );
}

async function list(queue: Queue, recordType: string | undefined, options: Options): Promise<void> {
  const { after, search, state, savedBefore, json } = options;
  const page = await queue.listStates({ recordType, after, search, state, savedBefore });
  if (json) return sayJson(page);
  const rows = page.items.map(({ recordType, key, savedAt, value, state, taskId }) => [
    recordType,
    key,
    savedAt ?? "never",
    state ? `${state} ${taskId}` : "",
    shorten(JSON.stringify(value), 140),
  ]);
  if (rows.length === 0) say(search || state || savedBefore ? "No key matches." : "Nothing is saved.");
  else sayTable([["TYPE", "KEY", "SAVED", "LAST TASK", "VALUE"], ...rows]);
  if (page.next) remark(`There are more: add --after ${page.next}`);
}
