import { unrecoverable } from "../../shared/basics/errors.js";
import { shorten } from "../../shared/basics/text.js";
import { ignore } from "../../shared/basics/waiting.js";
import type { Database } from "../../shared/database/database.js";
import { nameThatMayBeData } from "../../shared/etl/files/first-line.js";
import { FORMATS } from "../../shared/etl/formats/formats.js";
import { READY_BATCH_SIZE } from "../../shared/etl/parts/options.js";
import { NewTable } from "../../shared/etl/tables/create/new-table.js";
import { patternReader } from "../../shared/etl/values/date-pattern.js";
import type { TextPage } from "../../shared/etl/values/reading.js";
import { PageRejections } from "../../shared/pipeline/rejections.js";
import type { Page } from "../../shared/processor/parts.js";
import type { Settings } from "../../shared/settings/settings.js";
import { asBadArguments } from "../flags.js";
import { ResumableCommand } from "../resumable.js";
import type { ImportParameters } from "./parameters.js";
import { formatOf, sourceFor } from "./parameters.js";

const isRecord = (record: unknown) => record?.constructor === Object;

/** The statement for a table that keeps every value of the file, which it reads to the end. */
export async function createStatementFor(
  parameters: ImportParameters,
  { maxRejected, type: types }: { maxRejected: number; type?: Record<string, string> },
  settings: Settings,
  database: Database,
) {
  const { table, key, ignore: ignored, reading = {} } = parameters;
  const { dateOrder, dateFormat, decimalSeparator } = reading;
  const given = { dateOrder, dateFormat, decimalSeparator, readByPattern: await patternReader(dateFormat) };
  const processor = { recordType: "CreateTable", source: sourceFor(parameters), handle: ignore };
  const guessesHeader =
    FORMATS[formatOf(parameters)].reader.rules.names.includes("header") && !reading.headerLine && !reading.columns;
  return new ResumableCommand({ command: "import", processor, parameters }, settings, database)
    .look(async ({ source, opened }, context) => {
      const { columns = [], types: declared = {} } = opened.source;
      const made = new NewTable(database, columns, new Map(Object.entries(declared)));
      const before = { readCount: 0, rejectedCount: 0 };
      let cursor: string | null = null;
      do {
        const page = (await source?.fetch({ ...context, cursor, limit: READY_BATCH_SIZE })) as Page<object> &
          Partial<TextPage>;
        const { records, textFormat } = page;
        if (guessesHeader && before.readCount === 0 && (records.length > 0 || page.nextCursor === null))
          requireHeader(columns, records);
        const rejections = new PageRejections(page, before, maxRejected, false);
        for (const [index, record] of records.entries())
          if (!isRecord(record))
            rejections.reject(index, record, "Expected one JSON object on each line, with no array around them");
        const fromText = textFormat !== undefined && !textFormat.isTyped;
        made.add(records.filter(isRecord), { ...textFormat, ...given, fromText });
        before.readCount += records.length;
        before.rejectedCount += rejections.all.length;
        cursor = page.nextCursor;
      } while (cursor !== null);
      return made.statementFor(table, { key, ignore: ignored, types });
    })
    .catch(asBadArguments);
}

function requireHeader(names: readonly string[], records: readonly object[]): void {
  const name = nameThatMayBeData(names, records);
  if (name === undefined) return;
  throw unrecoverable(
    `The header could be a record, since it has '${shorten(name, 60)}'. If it is one, add \`header: false\` and \`columns\`. ` +
      "If it is the header, give its number with `headerLine`.",
    { options: ["header: false", "columns", "headerLine"] },
  );
}
