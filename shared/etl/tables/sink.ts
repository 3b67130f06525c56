import { z } from "zod";
import type { Sink, TextFormat } from "../../processor/types.js";
import { checkOptions, READY_BATCH_SIZE, textFormatOptions } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { patternReader } from "../values/date-pattern.js";
import type { WriteMode } from "./dialect.js";
import { databaseFor, limitsFor, openTable, type TableLocation, tableOptions } from "./open.js";
import { isAmong, RowMaker } from "./rows.js";
import { findColumn, isIndexed, keyColumns } from "./table.js";

export interface TableSinkOptions
  extends TableLocation,
    Pick<TextFormat, "dateOrder" | "dateFormat" | "decimalSeparator"> {
  /** `insert` by default. `update` counts a record that matches no row as dropped. */
  mode?: WriteMode | undefined;
  /** What `upsert` and `update` match on. By default, the primary key. */
  key?: string | readonly string[] | undefined;
  /** Fields of the records to leave out. Any other field with no column is an error. */
  ignore?: readonly string[] | undefined;
}

const RETRIES_AFTER_DEADLOCK = 5;

const optionsSchema = z.strictObject({
  ...tableOptions,
  ...textFormatOptions,
  mode: z.enum(["insert", "upsert", "update"]).optional(),
  ignore: z.array(z.string()).optional(),
});

/** Writes each batch whole or not at all. Constraints and triggers act as for a plain INSERT, and no value is cut. */
export function tableSink<Item extends object = object>(options: TableSinkOptions): Sink<NoInfer<Item>> {
  checkOptions("tableSink", optionsSchema, options);
  const { mode = "insert", ignore = [], dateOrder, decimalSeparator } = options;
  const open = perClaim(async (context) => {
    const { table, engine } = await openTable(options, context);
    const key = mode === "insert" ? [] : keyColumns(table, options.key);
    if (key[0] && !isIndexed(table, key)) {
      context.log?.warn(
        `Task ${context.taskId} has to read all of '${table.name}' for every batch, and cannot keep an application from adding the same key. Create an index on '${key[0].name}'.`,
      );
    }
    return { table, engine, key };
  });

  return {
    batchSize: READY_BATCH_SIZE,
    database: options.database,
    lifecycle: {
      async open(context) {
        const { table } = await open(context);
        const fateOf = (field: string) => (isAmong(ignore, field) ? "ignored" : findColumn(table, field) && "stored");
        return { identity: { table: table.identity }, fateOf };
      },
    },
    async write(records, context) {
      const { table, engine, key } = await open(context);
      const database = databaseFor(options, context);
      const { textFormat } = context;
      const dateFormat = options.dateFormat ?? textFormat?.dateFormat;
      const groups = new RowMaker(table, mode, key, ignore, {
        ...textFormat,
        ...(dateOrder && { dateOrder }),
        ...(decimalSeparator && { decimalSeparator }),
        dateFormat,
        readByPattern: await patternReader(dateFormat),
        fromText: textFormat !== undefined,
      }).group(records);
      for (let retries = 0; ; retries++) {
        try {
          const write = () =>
            database.use(
              (connection, limits) => engine.write(connection, { table, mode, key, groups }, limits),
              limitsFor(context),
            );
          return { dropped: await database.transaction(write) };
        } catch (error) {
          // A deadlock has rolled the whole transaction back. If that was the page's, the page runs again.
          const mayRetry = !database.currentTransaction && database.driver.errors.isDeadlock(error);
          if (!mayRetry || retries >= RETRIES_AFTER_DEADLOCK) throw error;
        }
      }
    },
  };
}
