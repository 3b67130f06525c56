import { unrecoverable } from "../../../basics/errors.js";
import { afterDeadlock, retrying } from "../../../basics/retry.js";
import { handleOf } from "../../../database/database.js";
import type { WriteContext } from "../../../processor/parts.js";
import { RejectRecord, RejectRecords } from "../../../processor/signals.js";
import type { Column } from "../../values/column.js";
import type { BulkWrite } from "../dialect.js";
import { BadRows, matchesByKey, updatedColumns } from "../dialect.js";
import type { SinkUndo } from "../kept/sink-undo.js";
import { keepingUndo } from "../kept/sink-undo.js";
import type { TableLocation } from "../open.js";
import { databaseFor, dialectOf, limitsFor } from "../open.js";
import type { Table } from "../table.js";
import { isAmong, needsValue } from "../table.js";
import { TableWatch } from "../table-watch.js";
import type { WalkedPage } from "../walk.js";
import { writeWithChildren } from "./nested.js";
import type { TableRow } from "./rows.js";
import { bulkOf } from "./rows.js";
import type { Target } from "./target.js";
import { familyOf } from "./target.js";
import { refusingToFeedSource } from "./write-back.js";

/** One claim's writes to a sink's tables. */
export class TableWriter {
  readonly tables: Table[];
  readonly hasTriggers: boolean;
  readonly watch: TableWatch;

  constructor(
    private readonly options: TableLocation & { mode?: string | undefined },
    readonly target: Target,
    readonly undoPlan: SinkUndo | undefined,
  ) {
    this.tables = [...new Set(familyOf(target).map(({ table }) => table))];
    this.hasTriggers = this.tables.some(({ hasTriggers }) => hasTriggers);
    // The rows of a list are replaced, so none of them can stand for its table.
    const isInserted = (table: Table) => table === target.table || target.mode === "insert";
    this.watch = new TableWatch(options, {
      filled: this.tables.filter(isInserted),
      read: this.tables.filter((table) => !isInserted(table)),
    });
  }

  /** Those of its tables that the page's source may read. */
  async tablesRead(context: WriteContext): Promise<Table[]> {
    const { walk } = Object(context.page?.fetched) as Partial<WalkedPage>;
    const read: Table[] = [];
    for (const table of this.tables)
      if (await walk?.mayRead(table, databaseFor(this.options, context), context)) read.push(table);
    return read;
  }

  /** Whether any of these rows would be added, whatever the table holds. Throws if a repeat of the page could double one. */
  checkAdding(bulk: BulkWrite, context: WriteContext): boolean {
    const adds = bulk.groups.some((group) => !matchesByKey(bulk, group));
    if (adds) refuseDoubling(this.options, bulk.table, context);
    return adds;
  }

  /** Writes the rows whole or not at all. @param records what each was made from, to be named if it is bad. */
  async write(rows: TableRow[], records: readonly unknown[], context: WriteContext): Promise<{ dropped: number }> {
    const { target, undoPlan, hasTriggers } = this;
    const { table, key } = target;
    const database = databaseFor(this.options, context);
    const bulk = bulkOf(target, rows);
    const adds = this.checkAdding(bulk, context);
    const isRead = await this.#checkReading(bulk, context);
    const repeatable = context.page && !adds && !isRead && !hasTriggers;
    database.noteWrite({ repeatable, sparesSource: !isRead && !hasTriggers });

    const dialect = dialectOf(database);
    const send = () =>
      database.use(
        (connection, limits) => writeWithChildren(target, bulk, { dialect, connection, limits }),
        limitsFor(context),
      );
    const write = undoPlan ? () => keepingUndo(bulk, undoPlan, context, send) : send;
    // A deadlock has rolled the whole transaction back. If that was the page's, the page runs again.
    const policy = database.currentTransaction ? undefined : afterDeadlock(database.driver.errors.isDeadlock);
    const dropped = await retrying(policy, context.signal, () =>
      database.transaction(isRead ? () => refusingToFeedSource(bulk, records, context, write) : write),
    ).catch((error) => Promise.reject(asRecordsFault(error, bulk, records, context)));
    const last = bulk.groups.at(-1);
    if (last && matchesByKey(bulk, last))
      this.watch.wrote(table, Object.fromEntries(key.map(({ name, index }) => [name, rows.at(-1)?.[index]])));
    return { dropped };
  }

  /** Whether the source may read the sink's own table. Throws if it would read what is written. */
  async #checkReading(bulk: BulkWrite, context: WriteContext): Promise<boolean> {
    const { table, mode, groups } = bulk;
    const read = await this.tablesRead(context);
    const child = familyOf(this.target).find((each) => each.link && read.includes(each.table));
    if (child) throw unrecoverable(`The source may read '${child.table.name}', which is among the sink's children.`);
    if (read.length === 0) return false;
    const { walk } = Object(context.page?.fetched) as WalkedPage;
    const updated = groups.flatMap((group) => updatedColumns(bulk, group));
    await walk.refuseReading(table, mode === "update" ? updated : undefined, context);
    return true;
  }
}

/** An insert cannot tell a record that it has written before from a new one. */
function refuseDoubling(
  options: TableLocation & { mode?: string | undefined },
  { name }: Table,
  context: WriteContext,
): void {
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
