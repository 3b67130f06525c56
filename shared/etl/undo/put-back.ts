import { runStatement } from "../../processor/carry-out.js";
import type { Context } from "../../processor/context.js";
import type { KeptEntry } from "../../processor/kept-rows.js";
import { RejectRecord } from "../../processor/signals.js";
import type { Change, Statement, StepTaken } from "../../processor/steps.js";
import type { Shown } from "../tables/kept/batch.js";
import { Batch, IS_CLEAR, IS_CONFLICT } from "../tables/kept/batch.js";
import { equating, findColumn, keyTermsOf } from "../tables/table.js";
import { runAside } from "../tables/temporary.js";
import { Conflicts } from "./conflicts.js";
import type { Reversal } from "./reversal.js";

export interface Taking {
  salt: string;
  hasNotes: boolean;
  /** The batch is one row, which the database has just refused with this error. */
  refusal?: string | undefined;
  /** How many of its changes to show. */
  wanted: number;
}

/** Loads an entry's last rows. Those that are in an archive get their values from there. */
export async function loadLast(entry: KeptEntry, limit: number, reversal: Reversal, context: Context): Promise<Batch> {
  const { table, layout, archived } = reversal;
  const batch = await Batch.empty(context, table, layout, { b: [...(layout.groups.b ?? []), ...archived] });
  await batch.loadNext(entry.id, null, "down", limit);
  return batch;
}

/** Puts back every row of the batch that can go back, and takes all of them out of the undo. */
export async function putBack(
  batch: Batch,
  reversal: Reversal,
  { salt, hasNotes, refusal, wanted }: Taking,
): Promise<{ restored: number; conflicts: NonNullable<StepTaken["findings"]>; changes: Change[] }> {
  const { action } = reversal.shape;
  const finder = new Conflicts(batch, reversal, salt, hasNotes);
  await fillFromArchive(batch, reversal, finder);
  await (refusal === undefined ? finder.mark() : batch.markIf(refusal, ""));
  // A row that stays in the archive has been reported already, or is still needed there.
  const show = async (condition: string, limit?: number) =>
    action === "archive" ? [] : batch.show(condition, action === "delete" ? "b" : "a", limit);
  const changes = (await show(IS_CLEAR, wanted)).map(({ groups: { k, b }, found }) => ({
    before: found,
    after: action === "insert" ? null : { ...k, ...b },
  }));
  const conflicts = (await show(IS_CONFLICT)).map((shown) => conflictIn(shown, reversal));
  if (conflicts.length > 0) await finder.note();
  const written = await write(batch, reversal, finder);
  // A trigger or a constraint may skip a row without a word. A cascade within the table also counts too few.
  const isShort = written < batch.size - conflicts.length && (action === "update" || action === "delete");
  if (isShort) throw new RejectRecord(`A trigger or a constraint of '${batch.table.name}' kept it from being written`);
  await batch.forget();
  return { restored: action === "archive" ? 0 : batch.size - conflicts.length, conflicts, changes };
}

function conflictIn({ groups: { k, b, a }, found, error }: Shown, { table, shape }: Reversal) {
  const expected = shape.action === "delete" ? null : { ...k, ...a };
  return {
    error,
    record: { table: table.name, key: k, expected, found, original: shape.action === "insert" ? null : { ...k, ...b } },
  };
}

async function fillFromArchive(
  { rows, context }: Batch,
  { archive, archived, shape }: Reversal,
  finder: Conflicts,
): Promise<void> {
  const columns = archived.filter(({ name }) => !shape.cleared?.includes(name));
  if (!archive || columns.length === 0) return;
  const assignments = columns.map(({ index, name }) => `b${index} = present.${findColumn(archive, name)?.quoted}`);
  const isIts = equating(finder.archivedKey(archive, "present"), rows.of("k", undefined, rows.name));
  await runAside(
    context,
    `UPDATE ${rows.name} SET ${assignments.join(", ")} FROM ${archive.quoted} present ${rows.dialect.lockRows(archive)} WHERE ${isIts}`,
  );
}

/** One statement, so that rows which refer to each other come or go together. */
function write(batch: Batch, { table, shape, archive }: Reversal, finder: Conflicts): Promise<number> {
  const { rows, key, context } = batch;
  const { k = [], b = [] } = rows.groups;
  const run = (sql: string, around?: Statement["around"]) =>
    runStatement(context.database, { sql, values: {}, around });
  switch (shape.action) {
    case "update": {
      const assignments = b.map(({ quoted }, at) => `${quoted} = ${rows.of("b")[at]}`);
      return run(
        `UPDATE ${table.quoted} SET ${assignments.join(", ")} FROM ${batch.from} WHERE ${equating(keyTermsOf(table, key), rows.of("k"))} AND ${IS_CLEAR}`,
      );
    }
    case "delete": {
      const written = k.filter(({ generated }) => !generated);
      const columns = [...written, ...b];
      return run(
        `${rows.dialect.insertEveryRow} INTO ${table.quoted} (${columns.map(({ quoted }) => quoted).join(", ")})
         SELECT ${[...rows.of("k", written), ...rows.of("b")].join(", ")} FROM ${batch.from} WHERE ${IS_CLEAR} ORDER BY kept.place`,
        rows.dialect.aroundInsert(table, columns),
      );
    }
    default: {
      const from = archive ?? table;
      const terms = archive ? finder.archivedKey(archive, archive.qualifier) : keyTermsOf(table, key);
      return run(`DELETE FROM ${from.quoted} WHERE ${rows.has(terms, "k", undefined, IS_CLEAR)}`);
    }
  }
}
