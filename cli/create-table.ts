import { hasCode, invalid } from "../shared/basics/errors.js";
import type { Database } from "../shared/database/database.js";
import { TableInference } from "../shared/etl/tables/infer.js";
import { quoteNewTable } from "../shared/etl/tables/open.js";
import { patternReader } from "../shared/etl/values/date-pattern.js";
import { CleanUps } from "../shared/pipeline/context.js";
import type { FetchContext, Source } from "../shared/processor/types.js";
import type { ImportOptions } from "./file-import.js";
import { listOf } from "./workspace.js";

const RECORDS_A_PAGE = 10_000;

/** The statement for a table that fits every value of the file, which it reads to the end. */
export async function createStatementFor(
  source: Source<object>,
  options: ImportOptions,
  database: Database,
): Promise<string> {
  const { dateOrder, dateFormat, decimalSeparator } = options;
  const readByPattern = await patternReader(dateFormat);
  const inference = new TableInference(database.engine);
  const cleanUps = new CleanUps();
  const context = { signal: new AbortController().signal, defer: cleanUps.defer, limit: RECORDS_A_PAGE };
  try {
    let cursor: string | null = null;
    do {
      const { records, nextCursor, textFormat } = await source.fetch({ ...context, cursor } as FetchContext);
      const format = {
        dateOrder,
        dateFormat,
        decimalSeparator,
        ...textFormat,
        readByPattern,
        fromText: textFormat !== undefined,
      };
      inference.add(
        records.filter((record) => record?.constructor === Object),
        format,
      );
      cursor = nextCursor;
    } while (cursor !== null);
    const table = quoteNewTable(database.engine, options.table);
    return inference.statementFor(table, { key: listOf(options.key), ignore: listOf(options.ignore) });
  } catch (error) {
    throw hasCode(error, "unrecoverable") ? invalid("", error.message) : error;
  } finally {
    await cleanUps.run();
  }
}
