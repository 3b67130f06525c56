import type { ChangedFact, ErrorDetails } from "../basics/errors.js";
import { SpillwayError } from "../basics/errors.js";
import { shorten } from "../basics/text.js";
import type { Facts } from "../processor/lifecycle.js";
import { AFTER_A_CHANGE } from "../processor/signals.js";
import type { Origin } from "../store/bookkeeping.js";
import type { StoredTask } from "../store/task.js";
import { hasBegun, maybe } from "../store/task.js";
import type { Part, Plan } from "./plan.js";

/** The task began with something else. A retry is consent to the `version` of what was `offered`. */
export class TaskChanged extends SpillwayError {
  constructor(
    message: string,
    details: ErrorDetails,
    readonly offered?: Origin,
  ) {
    super("changed", message, details);
  }
}

const OWNERS = { processor: "its", source: "its", sink: "its sink's" };

export function describeChanges(
  changes: readonly ChangedFact[],
  nameOf = ({ part, name }: ChangedFact) => `${OWNERS[part]} ${name}`,
): string {
  const quoted = ({ name }: ChangedFact, fact: string | null) =>
    fact === null ? "none" : name === "version" ? fact : `'${shorten(fact, 200)}'`;
  return changes
    .map((change) => `${nameOf(change)} was ${quoted(change, change.was)} and is now ${quoted(change, change.now)}`)
    .join(", and ");
}

/** @param names by default those that were stored: a fact that a later release adds cannot be compared. */
function changesIn(
  part: Part,
  before: Facts | undefined,
  now: Facts | undefined,
  names = Object.keys(before ?? {}),
): ChangedFact[] {
  return names
    .filter((name) => before?.[name] !== now?.[name])
    .map((name) => ({ part, name, was: before?.[name] ?? null, now: now?.[name] ?? null }));
}

function changedOptions(part: Part, before: Origin, now: Origin): ChangedFact[] {
  const [was, is] = [before.options?.[part], now.options?.[part]];
  return was ? changesIn(part, was, is, Object.keys({ ...was, ...is })) : [];
}

/** A task from before script 008 has its SQL among its notes, as it was typed. */
function changedSinceNotes({ options, notes = {} }: Origin, now: Facts | undefined): ChangedFact[] {
  const loosely = (sql: string | null) => (sql ?? "").toLowerCase().replace(/--.*|\/\*[\s\S]*?\*\/|[\s[\]"`;]/g, "");
  const names = options ? [] : ["sql", "where", "set", "columns"].filter((name) => name in notes);
  return changesIn("source", notes, now, names).filter(({ was, now }) => loosely(was) !== loosely(now));
}

/** Throws unless a task that has begun may go on from its checkpoint with this plan. */
export function requireSameTask({ origin: now, opened }: Plan, task: StoredTask): void {
  if (!hasBegun(task)) return;
  const { origin: before = {}, offered, consent } = task.bookkeeping;
  const noted = changedSinceNotes(before, { ...now.notes, ...now.source, ...now.options?.source });
  const ofCursor = [
    ...changesIn("source", before.source, now.source),
    ...noted.filter(({ name }) => now.source?.[name]),
  ];
  const refuse = (changes: ChangedFact[], found: string[], wayOn: string, options: string[]) => {
    const since =
      changes.length > 0 ? [`The processor has changed since this task began: ${describeChanges(changes)}.`] : [];
    return new TaskChanged([...since, ...found, wayOn].join(" "), { changes, options }, now);
  };
  if (ofCursor.length > 0 && consent?.change !== "identity") {
    const whole = task.partitionOf ? `its whole, ${task.partitionOf},` : "it";
    const wayOn = `The saved cursor would skip or repeat records. Deploy the earlier code and retry the task, or retry ${whole} with \`cursor: null\`.`;
    throw refuse(ofCursor, [], wayOn, ["cursor: null"]);
  }
  if (consent?.change) return;

  const changes = [
    ...noted,
    ...changedOptions("source", before, now),
    ...changesIn("sink", before.sink, now.sink),
    ...changedOptions("sink", before, now),
  ];
  const found = [opened.source.changed, opened.sink.changed].flatMap((change) => change ?? []);
  const [was, is] = [before.version, now.version].map((version) => maybe(String, version));
  const version: ChangedFact[] =
    was === is ? [] : [{ part: "processor", name: "version", was: was ?? null, now: is ?? null }];
  if (changes.length + found.length > 0)
    throw refuse([...changes, ...version], found, AFTER_A_CHANGE.wayOn, AFTER_A_CHANGE.options);
  if (version.length === 0 || (offered && offered.version === now.version)) return;
  throw refuse(version, [], "Retry the task to go on from its checkpoint with the new code.", []);
}

/** A `run` has no cursor, so it would do again what a source or steps had done of the task. */
export function requireNoWalkBegun({ cursor, readCount, partitionOf }: StoredTask): void {
  if (partitionOf === null && (cursor === null || readCount === 0)) return;
  const changes: ChangedFact[] = [{ part: "processor", name: "work", was: "a source or steps", now: "run" }];
  throw new TaskChanged(
    `The processor has changed since this task began: ${describeChanges(changes)}. Deploy the earlier code and retry the task, or retry ${partitionOf ? `its whole, ${partitionOf},` : "it"} with \`cursor: null\`.`,
    { changes, options: ["cursor: null"] },
  );
}

/** Changes that the task goes on through, and that someone reading the log should know of. */
export function remarksOn({ origin: now }: Plan, task: StoredTask): ChangedFact[] {
  const before = hasBegun(task) ? task.bookkeeping.origin : undefined;
  return before
    ? changesIn("source", before.notes, now.notes, Object.keys(before.options ? { ...before.notes } : { ...now.notes }))
    : [];
}
