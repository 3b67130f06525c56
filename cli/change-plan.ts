import { messageOf, SpillwayError } from "../shared/basics/errors.js";
import { inBytes } from "../shared/basics/text.js";
import { CannotKeepUndo, LARGEST_UNASKED_UNDO_BYTES } from "../shared/etl/tables/kept/undo-log.js";
import type { Preview } from "../shared/pipeline/preview.js";
import type { Processor } from "../shared/processor/types.js";
import { asBadArguments } from "./flags.js";
import type { ResumableCommand } from "./resumable.js";
import type { TableChange } from "./table-change.js";

export interface ChangePlan {
  /** An error if the database was too busy to give one. */
  preview: Preview | Error;
  undo: boolean;
  /** Whether it keeps an undo, in words. */
  note: string;
}

/** @param asked the flag `--undo` or `--no-undo`, if one was given. */
export async function planChange(
  change: TableChange,
  asked: boolean | undefined,
  command: ResumableCommand,
): Promise<ChangePlan> {
  const without = (why: string) => `It keeps no undo${why}.`;
  let none: string | undefined;
  if (asked === false) none = without("");
  // A purge is meant to be rid of rows.
  else if (!asked && change.command === "purge" && !change.archiveTo)
    none = without(", unless you add --undo or --archive-to");
  else {
    none = await command
      .look(() => undefined, { parameters: JSON.stringify({ undo: true }) })
      .catch((error) => {
        const why = !asked && error instanceof CannotKeepUndo && error.why;
        return why ? without(`, since ${why}`) : asBadArguments(error);
      });
  }
  const [processor] = command.queue.processors as [Processor];
  const preview = await command.queue
    .preview(processor, { parameters: { undo: !none } })
    .catch((error) =>
      error instanceof SpillwayError ? asBadArguments(error) : new Error(`There is no plan: ${messageOf(error)}`),
    );
  const bytes = preview instanceof Error ? null : preview.undoBytes;
  if (!asked && bytes !== null && bytes > LARGEST_UNASKED_UNDO_BYTES)
    none = without(`, since that would take about ${inBytes(bytes)}. Add --undo to keep one`);
  return {
    preview: none && !(preview instanceof Error) ? { ...preview, undoBytes: null } : preview,
    undo: !none,
    note: none ?? `It keeps an undo${bytes === null ? "" : ` of about ${inBytes(bytes)}`}.`,
  };
}
