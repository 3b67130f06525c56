import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import { afterDeadlock, retrying } from "../../basics/retry.js";
import { handleOf } from "../../database/database.js";
import type { OpenContext, Opened } from "../../processor/lifecycle.js";
import type { Sink, WriteContext } from "../../processor/parts.js";
import { RejectRecord, RejectRecords } from "../../processor/signals.js";
import { OptionRules, READY_BATCH_SIZE, textFormatOptions } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import type { Column } from "../values/column.js";
import type { TextFormat, TextPage } from "../values/reading.js";
import type { BulkWrite, WriteMode } from "./dialect.js";
import { BadRows, matchesByKey, updatedColumns } from "./dialect.js";
import { keepingUndo, planSinkUndo } from "./kept/sink-undo.js";
import type { UndoOption } from "./kept/undo-log.js";
import { CannotKeepUndo, keepsUndo } from "./kept/undo-log.js";
import {
  databaseFacts,
  databaseFor,
  dialectOf,
  limitsFor,
  openTable,
  type TableLocation,
  tableOptions,
} from "./open.js";
import { readingsFor } from "./readings.js";
import { isAmong, RowMaker } from "./rows.js";
import type { Table } from "./table.js";
import { findColumn, isIndexed, keyColumns, loosely, needsValue } from "./table.js";
import { TableWatch } from "./table-watch.js";
import type { WalkedPage } from "./walk.js";
import { refusingToFeedSource } from "./write-back.js";

export interface TableSinkOptions
  extends TableLocation,
    UndoOption,
    Pick<TextFormat, "dateOrder" | "dateFormat" | "decimalSeparator"> {
  /** `insert` by default. `update` counts a record that matches no row as dropped. */
  mode?: WriteMode | undefined;
  /** What `upsert` and `update` match on. By default, the primary key. */
  key?: string | readonly string[] | undefined;
  /** Fields of the records to leave out. Any other field with no column is an error. */
  ignore?: readonly string[] | undefined;
}

export const tableSinkRules = new OptionRules(
  "tableSink",
  z.strictObject({
    ...tableOptions,
    ...textFormatOptions,
    mode: z.enum(["insert", "upsert", "update"]).optional(),
    ignore: z.array(z.string()).optional(),
    undo: z.boolean().optional(),
  }),
  ["undo"],
);

/** Writes each batch whole or not at all. Constraints and triggers act as for a plain INSERT, and no value is cut. */
export function tableSink<Item extends object = object>(options: TableSinkOptions): Sink<NoInfer<Item>> {
  tableSinkRules.check(options);
  const { mode = "insert", ignore = [] } = options;
  const recentCells: TextPage["cells"][] = [];
  const claimOf = perClaim(async (context) => {
    const table = await openTable(options, context);
    const key = mode === "insert" ? [] : keyColumns(table, options.key);
    if (key[0] && !isIndexed(table, key)) {
      context.log?.warn(
        `Task ${context.taskId} has to read all of '${table.name}' for every batch, and cannot keep an application from adding the same key. Create an index on '${key[0].name}'.`,
      );
    }
    const undo = keepsUndo(options, context);
    if (undo && databaseFor(options, context) !== context.database)
      throw new CannotKeepUndo("the table is not in the queue's database");
    // Only `open` is given `concurrency`, and only by `open` does the task come to be on record as keeping an undo.
    if (undo && !("concurrency" in context))
      throw new CannotKeepUndo("a sink that wraps this one must pass on its lifecycle");
    const undoPlan = undo
      ? await planSinkUndo(table, options.key === undefined ? key : keyColumns(table, options.key), context)
      : undefined;
    return { table, key, undoPlan, watch: new TableWatch(options, { filled: [table] }) };
  });

  async function open(context: OpenContext): Promise<Opened> {
    const { table, key, undoPlan, watch } = await claimOf(context);
    const { changed, kept } = await watch.open(context, Object(context.kept).tables);
    const resolved = {
      ...{ mode, table: undefined, database: databaseFacts(options, context).address, "table id": table.objectId },
      key: key.length > 0 ? key.map(({ name }) => name.toLowerCase()).join(", ") : options.key,
      ignore: ignore.length > 0 ? ignore.map(loosely).sort().join(", ") : undefined,
    };
    return {
      identity: { table: table.identity },
      options: tableSinkRules.factsOf({ ...options, ...resolved }),
      changed,
      kept: { tables: kept, undo: undoPlan && true },
      keepsUndo: undoPlan !== undefined,
      fateOf: (field) => (isAmong(ignore, field) ? "ignored" : findColumn(table, field) && "stored"),
      transactional: true,
      repeatable: mode !== "insert" && !table.hasTriggers,
    };
  }

  return {
    batchSize: READY_BATCH_SIZE,
    digest: tableSinkRules.digestOf(options),
    database: options.database,
    lifecycle: { open, inspect: open, flush: async (context) => (await claimOf(context)).watch.flush(context) },

    async write(records, context) {
      const { table, key, undoPlan, watch } = await claimOf(context);
      const database = databaseFor(options, context);
      const groups = new RowMaker(table, mode, key, ignore, await readingsFor(options, context, recentCells)).group(
        records,
      );
      const bulk = { table, mode, key, groups };
      const adds = groups.some((group) => !matchesByKey(bulk, group));
      if (adds) refuseDoubling(options, table, context);
      const { walk } = Object(context.page?.fetched) as Partial<WalkedPage>;
      const isRead = (await walk?.mayRead(table, database, context)) ?? false;
      const updated = groups.flatMap((group) => updatedColumns(bulk, group));

      if (isRead) await walk?.refuseReading(table, mode === "update" ? updated : undefined, context);
      const repeatable = context.page && !adds && !isRead && !table.hasTriggers;
      database.noteWrite({ repeatable, sparesSource: !isRead && !table.hasTriggers });

      const send = () =>
        database.use((connection, limits) => dialectOf(database).write(connection, bulk, limits), limitsFor(context));
      const write = undoPlan ? () => keepingUndo(bulk, undoPlan, context, send) : send;
      // A deadlock has rolled the whole transaction back. If that was the page's, the page runs again.
      const policy = database.currentTransaction ? undefined : afterDeadlock(database.driver.errors.isDeadlock);
      const dropped = await retrying(policy, context.signal, () =>
        database.transaction(isRead ? () => refusingToFeedSource(bulk, records, context, write) : write),
      ).catch((error) => Promise.reject(asRecordsFault(error, bulk, records, context)));
      const [last, row] = [groups.at(-1), groups.at(-1)?.rows.at(-1)];
      if (last && matchesByKey(bulk, last))
        watch.wrote(table, Object.fromEntries(key.map(({ name, index }) => [name, row?.[index]])));
      return { dropped };
    },
  };
}

/** An insert cannot tell a record that it has written before from a new one. */
function refuseDoubling(options: TableSinkOptions, { name }: Table, context: WriteContext): void {
  const { page, database } = context;
  if (!page) return;
  if (page.source.repeatsRecords && options.mode !== "insert") {
    throw unrecoverable(
      `The source gives a row again when it changes, and each would be added to '${name}' once more. Set \`mode\` to "upsert" ` +
        'with a key that the records have, or to "insert" if you mean that.',
      { options: ["mode"] },
    );
  }
  const isWithCheckpoint = page.transactional && databaseFor(options, context).driver === handleOf(database).driver;
  if (isWithCheckpoint || page.transactional === false) return;
  throw unrecoverable(
    `An insert into '${name}' that does not commit with its checkpoint is repeated after a crash. Set \`mode\` to "upsert", ` +
      "or set the processor's `transactional`: true if the table is in the queue's database, and false to accept that.",
    { options: ["mode", "transactional"] },
  );
}

/** A column that must have a value, and that the source has no field for, is no fault of any one record. */
function asRecordsFault(
  error: unknown,
  { table, mode, groups }: BulkWrite,
  records: readonly unknown[],
  context: WriteContext,
): unknown {
  if (!(error instanceof BadRows || error instanceof RejectRecord)) return error;
  const isEveryRecord =
    context.columns !== undefined || "textFormat" in Object(context.page?.fetched) || records.length > 1;
  const hasField = (column: Column) =>
    groups.some(({ columns }) => columns.includes(column)) ||
    records.some((record) => isAmong(Object.keys(Object(record)), column.name));
  const lacking =
    mode !== "update" && isEveryRecord && table.columns.find((column) => needsValue(column) && !hasField(column));
  if (lacking) {
    return unrecoverable(
      `The column '${lacking.name}' of '${table.name}' allows no NULL and has no default, and the records have no field for it.`,
      {
        cause: error,
      },
    );
  }
  if (!(error instanceof BadRows)) return error;
  return new RejectRecords([...error.reasons].map(([index, reason]) => ({ record: records[index], reason })));
}
