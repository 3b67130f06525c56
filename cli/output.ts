import { counted, inBytes, printable, shorten, shortenInside } from "../shared/basics/text.js";
import type { TaskView } from "../shared/queue/view.js";
import { loggerFrom } from "../shared/reporting/logging.js";
import { withRetryFlags } from "./flags.js";

export function say(line: string): void {
  process.stdout.write(`${printable(line)}\n`);
}

/** For people. It goes to standard error, so that it never mixes with what a script reads. */
export function remark(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

export function sayJson(value: unknown): void {
  // JSON leaves some control characters as they are. Escaping them changes nothing that a parser sees.
  for (const line of JSON.stringify(value, null, 2).split("\n")) say(line);
}

export function sayTable(rows: (string | number)[][], print = say): void {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell))));
  const widths = (cells[0] ?? []).map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  for (const row of cells)
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    );
}

export const digits = (count: number) => count.toLocaleString("en-US");

function progressOf({ readCount, totalCount }: TaskView): string {
  return totalCount === null ? digits(readCount) : `${digits(readCount)}/${digits(totalCount)}`;
}

export function sayTasks(tasks: TaskView[]): void {
  const why = ({ state, lastError, reason }: TaskView) => {
    const error = (state === "failed" || state === "cancelled") && lastError && withRetryFlags(lastError);
    return state === "failed" ? error || reason : [reason, error].filter(Boolean).join(" ");
  };
  const titleOf = ({ name, title, recordType, partitionOf, partition }: TaskView) =>
    partitionOf
      ? `(partition) ${JSON.stringify(partition)}`
      : [name, title !== recordType && title].filter(Boolean).join(": ");
  sayTable([
    ["ID", "TYPE", "TITLE", "STATE", "READ", "ATTEMPTS", "DETAILS"],
    ...tasks.map((task) => [
      task.id,
      shorten(task.recordType, 40),
      shortenInside(titleOf(task), 70),
      task.state,
      progressOf(task),
      `${task.attempts}/${task.maxAttempts}`,
      shorten(
        [task.summary, why(task)].filter(Boolean).join(" ") ||
          (task.result === null ? "" : JSON.stringify(task.result)),
        160,
      ),
    ]),
  ]);
}

export function sayTask(task: TaskView): void {
  const { lastError, partitionStates, replacedCursor } = task;
  const listed = (values: object, word: (name: string, value: unknown) => string | false) =>
    Object.entries(values)
      .map(([name, value]) => word(name, value))
      .filter(Boolean)
      .join(", ") || null;
  const fields = {
    Task: task.id,
    Title: task.title === task.recordType ? null : task.title,
    Type: task.recordType,
    State: task.state,
    Reason: task.reason,
    Error: lastError && `${withRetryFlags(lastError)} (in ${lastError.phase}, at ${lastError.at})`,
    Parameters: task.parameters === null ? null : JSON.stringify(task.parameters),
    "Exclusive key": task.exclusiveKey || null,
    Result: task.result === null ? null : JSON.stringify(task.result),
    Read: progressOf(task),
    Summary: task.summary,
    Undo: task.undo && `${counted(task.undo.rows, "row")}, ${inBytes(task.undo.bytes)}, until ${task.undo.until}`,
    Attempts: `${task.attempts} of ${task.maxAttempts}${task.crashes > 0 ? `; crashes in a row: ${task.crashes}` : ""}`,
    Tuned: listed(task.tuning, (name, value) => value !== null && `${name} ${value}`),
    Partitions:
      partitionStates &&
      `${listed(partitionStates, (state, count) => count !== 0 && `${count} ${state}`)}. See: spillway list --partition-of ${task.id}`,
    Cursor: task.cursor,
    "Replaced cursor": replacedCursor && `${replacedCursor} (retry --cursor goes back to it)`,
    Owner: task.owner,
    Workflow: task.workflowId && `${task.workflowId}, as '${task.name}'`,
    "Partition of": task.partitionOf,
    Range: task.partitionOf && JSON.stringify(task.partition),
    Created: task.createdAt,
    Started: task.startedAt,
    Checkpoint: task.checkpointAt,
    Finished: task.finishedAt,
  };
  sayTable(Object.entries(fields).flatMap(([label, value]) => (value === null ? [] : [[label, value]])));
  for (const frame of (task.state !== "completed" && lastError?.stack?.split("\n")) || []) say(`  ${frame}`);
}

/** The end of a command that has run a task. */
export function sayOutcome(task: TaskView, json: boolean | undefined): void {
  if (json) sayJson(task);
  else if (task.summary) say(task.summary);
}

/** The library's log, for commands that run tasks. */
export const timedLogger = loggerFrom((level, message, details) => {
  if (level !== "debug") console.error("%s", `${new Date().toISOString()} ${level.padEnd(5)} ${message}`, ...details);
});

/** For commands that report the outcome themselves. */
export const quietLogger = loggerFrom(() => {});
