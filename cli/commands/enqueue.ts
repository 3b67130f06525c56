import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { type Command, Option } from "commander";
import { invalid, messageOf } from "../../shared/basics/errors.js";
import { parseJson } from "../../shared/basics/json.js";
import type { EnqueueOptions } from "../../shared/queue/enqueue.js";
import type { Queue } from "../../shared/queue/queue.js";
import type { WorkflowDefinition } from "../../shared/queue/workflows.js";
import { follow, lookUp } from "../follow.js";
import { say, sayJson } from "../output.js";
import { sayPreview } from "../preview.js";
import { type CommonOptions, queueCommand, wholeNumber, withQueue } from "../workspace.js";

interface Options extends CommonOptions, EnqueueOptions<string> {
  workflow?: string;
  wait?: boolean;
  preview?: boolean;
}

export function addEnqueue(program: Command): void {
  queueCommand(program, "enqueue", "add a task, or a workflow", [
    `enqueue OrderTotals --parameters '{"since":"2026-01-01"}' --wait`,
    "enqueue --workflow nightly.json",
  ])
    .argument("[recordType]")
    .option("--parameters <json>", "the task's parameters")
    .option("--priority <n>", "higher runs first", wholeNumber)
    .option("--max-attempts <n>", "how often it may fail", wholeNumber)
    .option("--partitions <n>", "split the source into this many tasks", wholeNumber)
    .option("--depends-on <ids...>", "tasks that must complete first")
    .option("--run-at <time>", "not before this time, such as 2026-01-31T09:00:00Z")
    .option("--idempotency-key <key>", "a repeat with the same key adds nothing")
    .addOption(
      new Option("--workflow <name or file>", 'a defined workflow, or a file with { "tasks": { ... } }').conflicts([
        "parameters",
        "priority",
        "maxAttempts",
        "partitions",
        "dependsOn",
      ]),
    )
    .option("--wait", "show progress until it ends; exit with 1 unless it completes")
    .addOption(
      new Option("--preview", "show what it would do to the first records, and add nothing").conflicts([
        "workflow",
        "wait",
      ]),
    )
    .action((recordType: string | undefined, options: Options) =>
      withQueue(options, async (queue) => {
        if (options.preview) {
          if (!recordType) throw invalid("recordType", "Give the record type to preview");
          return sayPreview(await queue.preview(recordType, { parameters: parametersOf(options) }), options.json);
        }
        const id = await enqueue(queue, recordType, options);
        if (options.wait) await follow(queue, id, options.json);
        else if (options.json) sayJson((await lookUp(queue, id)).view);
        else say(id);
      }),
    );
}

async function enqueue(queue: Queue, recordType: string | undefined, options: Options): Promise<string> {
  const {
    workflow,
    parameters: _parameters,
    preview: _preview,
    processors: _processors,
    json: _json,
    wait: _wait,
    ...rest
  } = options;
  if (workflow && !recordType) {
    const defined = queue.workflows.find(({ name }) => name.toLowerCase() === workflow.toLowerCase());
    if (defined && !existsSync(workflow)) return (await queue.enqueueWorkflow(defined, rest)).id;
    const file = await readFile(workflow).catch((error) => Promise.reject(invalid("--workflow", messageOf(error))));
    return (await queue.enqueueWorkflow(parseJson(file, "--workflow") as WorkflowDefinition, rest)).id;
  }
  if (workflow || !recordType) throw invalid("recordType", "Give a record type or --workflow, and not both");
  return queue.enqueue(recordType, { ...rest, parameters: parametersOf(options) });
}

function parametersOf({ parameters }: Options): unknown {
  return parameters === undefined ? undefined : parseJson(parameters, "--parameters");
}
