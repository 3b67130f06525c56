import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Row } from "../../database/driver.js";
import type { OpenContext } from "../../processor/lifecycle.js";
import type { Source } from "../../processor/types.js";
import { checkOptions, READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { databaseFor, tableOptions } from "./open.js";
import { readPage } from "./page.js";
import { allOf, asCondition, KeyedTable, type KeyedTableOptions, shareOf } from "./relation.js";
import { sharesFrom, survey } from "./survey.js";
import { requireColumn } from "./table.js";

export interface TableSourceOptions extends KeyedTableOptions {
  /** By default, all of them. */
  columns?: readonly string[] | undefined;
  /** A SQL condition. Pass anything that comes from a user through `values`, as `@name`. */
  where?: string | undefined;
  /**
   * Reads each page under lock, inside its own transaction, so that what is computed from a row cannot overwrite a
   * newer write. It needs `transactional`, and is the default when such a processor's `tableSink` is the same table.
   */
  lock?: boolean | undefined;
}

/** To count a larger table could take longer than a claim lasts, so the total is an estimate until the end. */
const MOST_COUNTED = 1_000_000;

const optionsSchema = z.strictObject({
  ...tableOptions,
  columns: z.array(z.string()).min(1).optional(),
  where: z.string().optional(),
  values: z.record(z.string(), z.unknown()).optional(),
  lock: z.boolean().optional(),
});

/** Reads a table in key order. Every page costs the same, and no value loses a digit. */
export function tableSource<Item = Row>(options: TableSourceOptions): Required<Omit<Source<NoInfer<Item>>, "excerpt">> {
  checkOptions("tableSource", optionsSchema, options);
  const where = asCondition(options.where);
  const open = perClaim(async (context) => {
    const walked = await KeyedTable.open(options, context, where);
    const wanted = options.columns?.map((name) => ({ name, column: requireColumn(walked.table, name) }));
    const columns = options.columns ?? walked.table.columns.filter(({ hidden }) => !hidden).map(({ name }) => name);
    return { walked, columns, reader: walked.reader(context, wanted), lock: options.lock ?? false };
  });

  return {
    batchSize: READY_BATCH_SIZE,

    lifecycle: {
      async open(context) {
        const claim = await open(context);
        const { identity, table, engine } = claim.walked;
        claim.lock = shouldLock(options, claim.walked, context);
        const mostRecords = claim.lock ? engine.mostRowsLocked(table) : undefined;
        const notes = { where: options.where?.trim() ?? "" };
        return { identity, notes, lock: claim.lock, mostRecords, columns: claim.columns };
      },
      survey: async (context) => survey((await open(context)).walked, context, where),
    },

    async fetch(context) {
      const { walked, reader, lock } = await open(context);
      const { keyset } = walked;
      const database = databaseFor(options, context);
      if (lock && !database.currentTransaction) {
        throw unrecoverable(
          "tableSource: lock needs the page's transaction. A source that wraps this one must pass on its lifecycle.",
        );
      }
      const share = shareOf(context);
      const after = await walked.startOf(context);
      const values = { ...keyset.values("after", after), ...keyset.values("through", share.through) };
      const ranges = keyset
        .rangesAfter(after)
        .map((next) => allOf(where, next, share.through && keyset.through("through")));
      const { records, last } = await readPage(walked, reader, context, { ranges, values, lock });
      return { records: records as Item[], nextCursor: last && JSON.stringify(last) };
    },

    async count(context) {
      const { after, through, rows } = shareOf(context);
      if (rows !== undefined) return rows;
      const { walked } = await open(context);
      const { keyset, engine } = walked;
      const isWholeTable = !where && !after && !through;
      const estimate =
        isWholeTable && (await engine.estimateRows(databaseFor(options, context), walked.table, MOST_COUNTED));
      if (estimate && estimate > MOST_COUNTED) return estimate;
      const from = walked.from(
        where,
        after && `(${keyset.after("after").join(" OR ")})`,
        through && keyset.through("through"),
      );
      const values = { ...keyset.values("after", after), ...keyset.values("through", through) };
      const [row] = await walked.query(context, `SELECT ${engine.countAll} AS Total ${from}`, values);
      return Number(row?.Total);
    },

    /** The last share is open at its end, so that rows added after the split still belong to a partition. */
    split: async (partitions, context) =>
      sharesFrom(context.position, partitions) ?? (await open(context)).walked.split(context, partitions, where),
  };
}

function shouldLock(options: TableSourceOptions, { table }: KeyedTable, context: OpenContext): boolean {
  const { transactional, destination, log, taskId } = context;
  const { driver } = databaseFor(options, context);
  if (options.lock && driver !== handleOf(context.database).driver) {
    throw unrecoverable(
      "tableSource: lock needs the table to be in the queue's database, where the page's transaction is.",
    );
  }
  if (options.lock !== undefined) return options.lock;
  const writesBack =
    destination?.identity?.table === table.identity && handleOf(destination.database).driver === driver;
  if (writesBack && !transactional) {
    log.warn(
      `Task ${taskId} reads '${table.name}' and writes it back with no lock, so it can overwrite a newer write. ` +
        "Set transactional: true, or lock: false if nothing else writes to the table.",
    );
  }
  return writesBack && transactional;
}
