import { setMaxListeners } from "node:events";
import { type Command, Option } from "commander";
import { groupBy } from "../../shared/basics/collections.js";
import { SpillwayError } from "../../shared/basics/errors.js";
import { lenientJson } from "../../shared/basics/json.js";
import { counted, inBytes } from "../../shared/basics/text.js";
import { checkList, keyOf } from "../../shared/queue/migrations/define.js";
import { describeMigrations } from "../../shared/queue/migrations/describe.js";
import { named } from "../../shared/queue/migrations/migrations.js";
import type { Status } from "../../shared/queue/migrations/status.js";
import type { Queue } from "../../shared/queue/queue.js";
import { createQueue, migrationsOf } from "../../shared/queue/queue.js";
import type { MigrationList } from "../../shared/queue/view.js";
import type { Settings } from "../../shared/settings/settings.js";
import { readSettings } from "../../shared/settings/settings.js";
import type { EachOptions, Outcome } from "../each-database.js";
import { describeDatabase, forEachDatabase, withEachFlags } from "../each-database.js";
import { EXIT, interruption } from "../exit.js";
import type { Following } from "../follow-migrations.js";
import { followMigrations, inWords, nextOf, runMigrations } from "../follow-migrations.js";
import { quietLogger, remark, say, sayJson, sayTable } from "../output.js";
import { sayPreview } from "../preview.js";
import type { CommonOptions } from "../workspace.js";
import { loadProcessors, queueCommand, withDatabase, withShortRetries } from "../workspace.js";

interface Options extends CommonOptions, EachOptions {
  background?: boolean;
  preview?: boolean;
  wait?: boolean;
  fromStart?: boolean;
  acceptChange?: boolean;
  repeatWrites?: boolean;
}

interface Call extends Omit<Following, "keys"> {
  queue: Queue;
  name: string | undefined;
  options: Options;
}

/** `show` prints it for one database, where the summary would not do. */
type Action = (call: Call) => Promise<Outcome & { show?(): void }>;

export function addMigrations(program: Command): void {
  const parent = program.command("migrations").description("list, run, check or skip the data migrations");
  const add = (usage: string, description: string, examples: string[], action: Action) => {
    const command = withEachFlags(
      queueCommand(
        parent,
        usage,
        description,
        examples.map((each) => `migrations ${each}`),
        { isDefault: usage === "list" },
      ),
    );
    return command.action(() => perform(action, command.args[0], command.opts()));
  };
  add("list", "show each one's state, in order; it is the default", ["--processors processors.js"], list);
  add(
    "run [name]",
    "run those that are not done, up to that name; run it again to resume",
    ["run", "run --each databases.txt"],
    run,
  )
    .addOption(new Option("--background", "only enqueue them, for the deployed app").conflicts("preview"))
    .option("--preview", "show the plan of the next one, and change nothing")
    .option("--accept-change", "go on with the one that has failed, although it has changed since it began")
    .option("--from-start", "start the one that has failed from its first record")
    .option("--repeat-writes", "start it over although that may write something a second time");
  add(
    "check [name]",
    "exit with 0 only if it is done or skipped; by default, all of them",
    ["check 2026-12-fill-net --wait"],
    check,
  ).option("--wait", "wait until it is done, or has failed");
  add("skip <name>", "mark it as not needed in this database, for good", ["skip 2026-12-fill-net"], skip);
}

async function perform(action: Action, name: string | undefined, options: Options): Promise<void> {
  const settings = readSettings();
  const loaded = await loadProcessors(options.processors);
  if (loaded.migrations === undefined)
    throw new SpillwayError(
      "not-found",
      "There is no list of migrations. Export it as `migrations` from the module that --processors names.",
    );
  checkList(loaded.migrations);
  const over = new AbortController();
  const signal = interruption(over.signal);
  setMaxListeners(0, signal);
  async function performIn(own: Settings, report: Call["report"]): ReturnType<Action> {
    if (signal.aborted) return { exitCode: EXIT.interrupted, summary: "It was interrupted.", json: {} };
    return withDatabase(own, "refuse", (database) => {
      const queue = createQueue({ ...withShortRetries(own), database, ...loaded, logger: quietLogger });
      return action({ queue, name, options, signal, report });
    });
  }
  try {
    if (options.each !== undefined)
      return await forEachDatabase(options, settings, (own) =>
        performIn(own, (line) => remark(`In ${describeDatabase(own)}: ${line}`)),
      );
    const { exitCode, summary, json, show } = await performIn(settings, remark);
    if (options.json) sayJson(json);
    else if (show) show();
    else say(`In ${describeDatabase(settings)}: ${summary}`);
    if (options.json && exitCode !== EXIT.ok) remark(summary);
    process.exitCode = exitCode;
  } finally {
    over.abort();
  }
}

function tally({ items }: MigrationList): string {
  const counts = [...groupBy(items, ({ state }) => state)].map(([state, some]) => `${some.length} ${state}`);
  const changed = items
    .filter(({ changed }) => changed)
    .map(({ name }) => ` The code of '${name}' has changed since it ran.`);
  const leftOut = items.flatMap(({ name, state, reason }) =>
    state === "done" && reason ? ` '${name}': ${reason}` : [],
  );
  return `${counts.join(", ") || "No migrations"}.${[...changed, ...leftOut].join("")}`;
}

const list: Action = async ({ queue }) => {
  const json = await queue.listMigrations();
  const rows = json.items.map(({ name, state, taskId, finishedAt, changed, listed, reason }) => [
    name,
    state,
    finishedAt ?? "",
    taskId ?? "",
    [changed && "Its code has changed since.", !listed && "It is not in this list.", reason].filter(Boolean).join(" "),
  ]);
  const show = () =>
    rows.length > 0 ? sayTable([["NAME", "STATE", "FINISHED", "TASK", "NOTE"], ...rows]) : say(tally(json));
  return { exitCode: EXIT.ok, summary: tally(json), json, show };
};

/** Succeeds only if all of these are done or skipped. */
function gate(keys: readonly string[], all: readonly Status[], { signal }: Call): Outcome {
  const json = describeMigrations(all);
  const next = nextOf(keys, all);
  if (!next) return { exitCode: EXIT.ok, summary: tally(json), json };
  return { exitCode: signal.aborted ? EXIT.interrupted : EXIT.failed, summary: inWords(next, all), json };
}

const run: Action = async (call) => {
  const { queue, name, options } = call;
  const migrations = migrationsOf(queue);
  const { all, wanted } = await migrations.survey(name);
  const [next] = wanted;
  if (!next) {
    const json = describeMigrations(all);
    return { exitCode: EXIT.ok, summary: `Nothing to do. ${tally(json)}`, json };
  }
  if (options.preview) return preview(queue, next.name);
  const { fromStart, acceptChange, repeatWrites } = options;
  const json = await queue.startMigrations(name, { cursor: fromStart ? null : undefined, acceptChange, repeatWrites });
  for (const { task } of wanted) if (task?.standing === "paused") await queue.resume(task.id);
  if (options.background)
    return { exitCode: EXIT.ok, summary: `${counted(wanted.length, "migration")} enqueued.`, json };
  const keys = wanted.map(({ key }) => key);
  await runMigrations(queue, wanted, { ...call, keys });
  return gate(keys, (await migrations.survey(undefined)).all, call);
};

async function preview(queue: Queue, name: string): ReturnType<Action> {
  const plan = await queue.previewMigration(name);
  const undo = plan.undoBytes === null ? [] : [`It keeps an undo of about ${inBytes(plan.undoBytes)}.`];
  return {
    exitCode: EXIT.ok,
    summary: `Next is '${name}'. ${plan.summary}${plan.wouldFail ? ` It would fail: ${plan.wouldFail}` : ""}`,
    json: { name, ...JSON.parse(lenientJson(plan)) },
    show() {
      say(`Next is '${name}'.`);
      sayPreview(plan, false, undo);
    },
  };
}

const check: Action = async (call) => {
  const { queue, name, options } = call;
  const survey = async () => (await migrationsOf(queue).survey(undefined)).all;
  const all = await survey();
  const keys = (name === undefined ? all.filter(({ listed }) => listed) : [named(all, name)]).map(({ key }) => key);
  if (!options.wait || !nextOf(keys, all)) return gate(keys, all, call);
  await followMigrations(queue, { ...call, keys });
  return gate(keys, await survey(), call);
};

const skip: Action = async ({ queue, name = "" }) => {
  const json = await queue.skipMigration(name);
  const { state } = json.items.find((item) => keyOf(item.name) === keyOf(name)) ?? {};
  return { exitCode: EXIT.ok, summary: `Migration '${name}' is ${state}.`, json };
};
