import { ignore } from "../shared/basics/waiting.js";
import type { Database } from "../shared/database/database.js";
import { TableInference } from "../shared/etl/tables/infer.js";
import { patternReader } from "../shared/etl/values/date-pattern.js";
import type { TextPage } from "../shared/etl/values/reading.js";
import type { Page } from "../shared/processor/parts.js";
import type { Settings } from "../shared/settings/settings.js";
import type { ImportParameters } from "./file-import.js";
import { sourceFor } from "./file-import.js";
import { asBadArguments } from "./flags.js";
import { ResumableCommand } from "./resumable.js";

const RECORDS_A_PAGE = 10_000;

/** The statement for a table that fits every value of the file, which it reads to the end. */
export async function createStatementFor(
  parameters: ImportParameters,
  settings: Settings,
  database: Database,
): Promise<string> {
  const { table, key, ignore: ignored, reading: { dateOrder, dateFormat, decimalSeparator } = {} } = parameters;
  const readByPattern = await patternReader(dateFormat);
  const inference = new TableInference(database);
  const processor = { recordType: "CreateTable", source: sourceFor(parameters), handle: ignore };
  return new ResumableCommand({ command: "import", processor, parameters }, settings, database)
    .look(async ({ source }, context) => {
      let cursor: string | null = null;
      do {
        const page = (await source?.fetch({ ...context, cursor, limit: RECORDS_A_PAGE })) as Page<object> &
          Partial<TextPage>;
        const { records, textFormat } = page;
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
        cursor = page.nextCursor;
      } while (cursor !== null);
      return inference.statementFor(table, { key, ignore: ignored });
    })
    .catch(asBadArguments);
}
