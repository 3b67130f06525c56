import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import type { Queue } from "../../shared/queue/queue.js";
import type { Action } from "../../shared/store/states.js";
import { actOnAll, type BulkFlags, withFilterFlags } from "../bulk.js";
import { follow, lookUp, present } from "../follow.js";
import { say, sayJson } from "../output.js";
import { type CommonOptions, queueCommand, withQueue } from "../workspace.js";

interface Options extends CommonOptions, BulkFlags {
  cursor?: string;
  fromStart?: boolean;
  acceptChange?: boolean;
  repeatWrites?: boolean;
  wait?: boolean;
}

const DESCRIPTIONS: Record<Action, string> = {
  pause: "stop a task at its checkpoint until it is resumed",
  resume: "let a paused task go on",
  cancel: "stop a task, and skip what depends on it",
  retry: "give a failed or cancelled task its attempts back",
  remove: "delete a task, with its outcome, its rejected records and its undo",
};

export function addControls(program: Command): void {
  for (const [action, description] of Object.entries(DESCRIPTIONS) as [Action, string][]) {
    const takesFilter = action === "retry" || action === "cancel";
    const examples = [`${action} $ID`, ...(takesFilter ? [`${action} --state failed --record-type Orders`] : [])];
    const command = queueCommand(program, action, description, examples)
      .argument(takesFilter ? "[id]" : "<id>", "of a task, or of a workflow for each of its tasks that allows it")
      .action((id: string | undefined, options: Options) => {
        if (takesFilter) requireIdOrFilter(id, options);
        return withQueue(options, (queue) =>
          id === undefined ? actOnAll(queue, action as "retry" | "cancel", options) : act(queue, action, id, options),
        );
      });
    if (takesFilter) {
      withFilterFlags(command)
        .option("--preview", "with a filter, only count the tasks")
        .option("--yes", "with a filter, go ahead without asking");
    }
    if (action === "retry") {
      command
        .option("--cursor <cursor>", "start from this cursor instead of the checkpoint")
        .addOption(new Option("--from-start", "start from the first record").conflicts("cursor"))
        .option("--accept-change", "go on although an option or a table has changed since the task began")
        .option("--repeat-writes", "go back although that may write something a second time");
    }
    if (action === "retry" || action === "resume") command.option("--wait", "show progress until it ends");
  }
}

function requireIdOrFilter(id: string | undefined, options: Options): void {
  const { state, recordType, search, preview, cursor, fromStart, acceptChange, repeatWrites, wait } = options;
  if ((id === undefined) === ((state ?? recordType ?? search) === undefined))
    throw invalid("", "Give either an id, or a filter: --state, --record-type or --search.");
  if (id !== undefined && preview) throw invalid("--preview", "It goes with a filter");
  if (id === undefined && (cursor !== undefined || fromStart || acceptChange || repeatWrites || wait))
    throw invalid("", "With a filter, each task goes on from its checkpoint. The other options need an id.");
}

async function act(
  queue: Queue,
  action: Action,
  id: string,
  { cursor, fromStart, acceptChange, repeatWrites, wait, json }: Options,
): Promise<void> {
  const { view, tasks } = await lookUp(queue, id);
  const ofOneTask = fromStart ? "--from-start" : cursor !== undefined ? "--cursor" : acceptChange && "--accept-change";
  if (!("recordType" in view) && ofOneTask) throw invalid(ofOneTask, "It belongs to one task, not to a workflow");
  await (action === "retry"
    ? queue.retry(id, { cursor: fromStart ? null : cursor, acceptChange, repeatWrites })
    : queue[action](id));
  if (wait) await follow(queue, id, json);
  else if (action !== "remove") present(await lookUp(queue, id), json);
  else if (json) sayJson({ removed: tasks.map((task) => task.id) });
  else say(`Removed ${counted(tasks.length, "task")}.`);
}
