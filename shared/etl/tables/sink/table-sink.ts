import { z } from "zod";
import { unrecoverable } from "../../../basics/errors.js";
import type { Context } from "../../../processor/context.js";
import type { OpenContext, Opened } from "../../../processor/lifecycle.js";
import type { Sink } from "../../../processor/parts.js";
import { OptionRules, READY_BATCH_SIZE, textFormatOptions } from "../../parts/options.js";
import { perClaim } from "../../parts/per-claim.js";
import type { TextFormat, TextPage } from "../../values/reading.js";
import type { WriteMode } from "../dialect.js";
import { planSinkUndo } from "../kept/sink-undo.js";
import type { UndoOption } from "../kept/undo-log.js";
import { CannotKeepUndo, keepsUndo } from "../kept/undo-log.js";
import { databaseFacts, databaseFor, openTable, type TableLocation, tableOptions } from "../open.js";
import { findColumn, isAmong, isIndexed, keyColumns, loosely, type Table } from "../table.js";
import { AtomicLoad } from "./atomic.js";
import { requireFreeToClear } from "./clearing.js";
import { readingsFor } from "./readings.js";
import { RowMaker } from "./rows.js";
import { TableWriter } from "./table-writer.js";
import type { ChildTables, Target } from "./target.js";
import { childTablesSchema, familyOf, openTarget } from "./target.js";

export interface TableSinkOptions
  extends TableLocation,
    UndoOption,
    Pick<TextFormat, "dateOrder" | "dateFormat" | "decimalSeparator"> {
  /**
   * `insert` by default. `update` counts a record that matches no row as dropped. `replace` leaves the table holding
   * just what was loaded, and is always atomic.
   */
  mode?: WriteMode | "replace" | undefined;
  /** Readers see all of the load or none of it. */
  atomic?: boolean | undefined;
  /** Lets a `replace` with no accepted record empty the table. */
  allowEmpty?: boolean | undefined;
  /** What `upsert` and `update` match on. By default, the primary key. */
  key?: string | readonly string[] | undefined;
  /** Fields of the records to leave out. Any other field with no column is an error. */
  ignore?: readonly string[] | undefined;
  /** The tables that the records' lists go to. */
  children?: ChildTables | undefined;
}

export const tableSinkRules = new OptionRules(
  "tableSink",
  z
    .strictObject({
      ...tableOptions,
      ...textFormatOptions,
      mode: z.enum(["insert", "upsert", "update", "replace"]).optional(),
      atomic: z.boolean().optional(),
      allowEmpty: z.boolean().optional(),
      ignore: z.array(z.string()).optional(),
      children: childTablesSchema.optional(),
      undo: z.boolean().optional(),
    })
    .refine(({ mode, atomic }) => mode !== "replace" || atomic !== false, {
      path: ["atomic"],
      error: "A replace is always atomic",
    }),
  ["undo", "allowEmpty"],
);

/** Writes each batch whole or not at all. Constraints and triggers act as for a plain INSERT, and no value is cut. */
export function tableSink<Item extends object = object>(options: TableSinkOptions): Sink<NoInfer<Item>> {
  tableSinkRules.check(options);
  const { mode = "insert", allowEmpty = false } = options;
  const replaces = mode === "replace";
  const isAtomic = replaces || options.atomic === true;
  const recentCells: TextPage["cells"][] = [];

  const claimOf = perClaim(async (context) => {
    const database = databaseFor(options, context);
    if (isAtomic && database !== context.database)
      throw unrecoverable(
        "A replace or an atomic load commits with its checkpoint, so its table must be in the queue's database.",
      );
    const target = await targetOf(options, await openTable(options, context), { ...context, database });
    if (!isAtomic) await requireFreeToClear(target, false, { ...context, database });
    const writer = new TableWriter(options, target, await undoPlanOf(options, target, context));
    return { writer, atomic: isAtomic ? new AtomicLoad(writer, { replaces, allowEmpty }) : undefined };
  });

  async function open(context: OpenContext, isRun: boolean): Promise<Opened> {
    const { writer, atomic } = await claimOf(context);
    const { target, undoPlan, watch } = writer;
    const { table, ignore, children } = target;
    const { changed, kept } = await watch.open(context, Object(context.kept).tables);
    return {
      identity: { table: table.identity },
      options: tableSinkRules.factsOf({
        ...options,
        ...factsOf(target, options),
        ...{ mode, atomic: (isAtomic && !replaces) || undefined, database: databaseFacts(options, context).address },
      }),
      changed,
      kept: { tables: kept, undo: undoPlan && true },
      keepsUndo: undoPlan !== undefined,
      fateOf(field) {
        if (isAmong(ignore, field)) return "ignored";
        return findColumn(table, field) || children.some((child) => isAmong([child.field], field))
          ? "stored"
          : undefined;
      },
      transactional: true,
      words: mode === "update" ? { completed: "updated", dropped: "left out" } : undefined,
      appends: mode === "insert",
      repeatable: mode !== "insert" && !writer.hasTriggers,
      ...(await atomic?.open(context, isRun)),
    };
  }

  return {
    batchSize: READY_BATCH_SIZE,
    digest: tableSinkRules.digestOf(options),
    title: options.table,
    database: options.database,
    lifecycle: {
      open: (context) => open(context, true),
      inspect: (context) => open(context, false),
      // Until an atomic load is published, the table's rows are none of its own.
      flush: async (context) => (isAtomic ? {} : (await claimOf(context)).writer.watch.flush(context)),
    },

    async write(records, context) {
      const { writer, atomic } = await claimOf(context);
      const rows = new RowMaker(writer.target, await readingsFor(options, context, recentCells)).rowsOf(records);
      return atomic ? atomic.hold(rows, records, context) : writer.write(rows, records, context);
    },
  };
}

async function targetOf(options: TableSinkOptions, table: Table, context: Context): Promise<Target> {
  const { ignore = [], children } = options;
  const mode = options.mode === "replace" ? "insert" : (options.mode ?? "insert");
  const key = mode === "insert" ? [] : keyColumns(table, options.key);
  const target = await openTarget({ table, mode, key, ignore }, children, context);
  const warnUnindexed = ({ table, key, link }: Target, more = "") => {
    const [first] = link?.on ?? key;
    if (!first || isIndexed(table, link?.on ?? key)) return;
    context.log?.warn(
      `Task ${context.taskId} has to read all of '${table.name}' for every batch${more}. Create an index on '${first.name}'.`,
    );
  };
  warnUnindexed(target, ", and cannot keep an application from adding the same key");
  if (mode !== "insert") for (const child of familyOf(target).slice(1)) warnUnindexed(child);
  return target;
}

async function undoPlanOf(options: TableSinkOptions, { table, key, children }: Target, context: Context) {
  if (!keepsUndo(options, context)) return undefined;
  if (databaseFor(options, context) !== context.database)
    throw new CannotKeepUndo("the table is not in the queue's database");
  if (options.mode === "replace") throw new CannotKeepUndo("a replace deletes every row");
  if (children.length > 0) throw new CannotKeepUndo("the sink has children");
  // Only `open` is given `concurrency`, and only by `open` does the task come to be on record as keeping an undo.
  if (!("concurrency" in context)) throw new CannotKeepUndo("a sink that wraps this one must pass on its lifecycle");
  return planSinkUndo(table, options.key === undefined ? key : keyColumns(table, options.key), context);
}

/** The options that can be spelt in several ways, each in one. */
function factsOf({ table, key, ignore, children }: Target, options?: TableSinkOptions): object {
  const namesOf = (columns: Target["key"]) => columns.map(({ name }) => name.toLowerCase()).join(", ");
  const ofChildren = children.map((child) => [
    loosely(child.field),
    { ...factsOf(child), table: child.table.identity, on: namesOf(child.link.on) },
  ]);
  return {
    table: undefined,
    "table id": table.objectId,
    key: key.length > 0 ? namesOf(key) : options?.key,
    ignore: ignore.length > 0 ? ignore.map(loosely).sort().join(", ") : undefined,
    children: children.length > 0 ? Object.fromEntries(ofChildren) : undefined,
  };
}
