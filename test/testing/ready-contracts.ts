// How the contract suite runs each ready source, sink and kind of steps.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { onTestFinished } from "vitest";
import { localFile } from "../../shared/etl/files/file.js";
import * as spillway from "../../shared/index.js";
import { either, IDENTITY, LONG_TEXT } from "../etl/support.js";
import { duckdb } from "../support/duckdb.js";
import { EXAMINED, onEachRowExamined } from "../support/examined.js";
import { workbook } from "../support/workbook.js";

const COLUMNS = `Id int NOT NULL PRIMARY KEY, Text ${LONG_TEXT}, Code varchar(12) NOT NULL UNIQUE, Kind int NOT NULL,
  Times int NOT NULL, Stamp datetime2 NOT NULL, OtherStamp datetime2 NOT NULL`;
const STAMP = "2026-01-01T00:00:00";

const rowsOf = ({ samples }) =>
  samples.map((sample) => {
    const Code = `c${String(sample.Id).padStart(5, "0")}`;
    return { ...sample, Code, Kind: 1, Times: 0, Stamp: STAMP, OtherStamp: STAMP };
  });

/** A table to walk by a text key. Its other indexes tempt a planner to sort every matching row for each page. */
async function filled(setting, more = "") {
  const table = await setting.createTable(COLUMNS + more, rowsOf(setting));
  for (const column of ["Kind", "Stamp"])
    await setting.database.query(`CREATE INDEX ${table.replace(".", "_")}_${column} ON ${table} (${column})`);
  onEachRowExamined(() => setting.countWork(1));
  return table;
}

const empty = (setting, more = "") => setting.createTable(COLUMNS.replace(" PRIMARY KEY", "") + more);
const refusing = ({ badId }, check) => (badId ? `, CHECK (Id <> ${badId} OR ${check})` : "");
const ids = async ({ database }, sql) => (await database.query(sql)).map(({ Id }) => Id);

/** Another database, with a table of the same name and rows. */
async function elsewhere(setting, table) {
  const database = await spillway.openDatabase(`sqlite:${join(setting.folder, "other.db")}`);
  onTestFinished(() => database.close());
  await database.query(`CREATE TABLE [${table}] (${COLUMNS.replace("nvarchar(max)", "TEXT")})`);
  return database;
}

const walked = { key: "Code", where: `${EXAMINED} AND Kind = @kind`, values: { kind: 1 } };
const ofWalk = { table: async (setting) => ({ table: await filled(setting) }), key: () => ({ key: "Id" }) };
const where = () => ({ where: "Kind = @kind AND Id < 9" });
const database = async (setting, { table }) => ({ database: await elsewhere(setting, table) });
const ofReader = { ...ofWalk, where, database, columns: () => ({ columns: ["Id", "Text"] }) };
/** A task keeps those of its first claim. */
const values = () => ({ values: { kind: 2 } });

function saved(setting, name, content) {
  writeFileSync(join(setting.folder, name), Array.isArray(content) ? `${content.join("\n")}\n` : content);
  const file = localFile(join(setting.folder, name));
  const read = (offset, length, ...rest) =>
    file.read(offset, length, ...rest).finally(() => setting.countWork(length / 20));
  return { ...file, read };
}

const csvOf = (setting, name) =>
  saved(setting, name, [
    "Id,Text",
    ...setting.samples.map(({ Id, Text }) => `${Id},${Text}${Id === setting.badId ? ",x" : ""}`),
  ]);
const jsonOf = (setting, name) =>
  saved(
    setting,
    name,
    setting.samples.map((sample) => JSON.stringify(sample).slice(sample.Id === setting.badId ? 1 : 0)),
  );
const sheetOf = ({ samples, badId }) => [
  ["Id", "Text"],
  ...samples.map(({ Id, Text }) => [Id, Id === badId ? { xml: '<c t="e"><v>#N/A</v></c>' } : Text]),
];
const workbookOf = (setting, name) =>
  saved(setting, name, workbook({ First: sheetOf(setting), Second: sheetOf(setting) }));
function parquetOf(setting, name) {
  const columnData = ["Id", "Text"].map((name) => ({ name, data: setting.samples.map((sample) => sample[name]) }));
  return saved(setting, name, Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize: 50 })));
}
const fixed = (changes) =>
  Object.fromEntries(Object.entries(changes).map(([name, value]) => [name, () => ({ [name]: value })]));
const ofText = fixed({ dateOrder: "dmy", dateFormat: "dd.MM.yy", decimalSeparator: "," });
const ofFile = (make) => ({
  file: (setting) => ({ file: make(setting, "other") }),
  ...fixed({ encoding: "windows-1252" }),
});

/** A task keeps an undo, or none, as its first claim did. */
const ofSteps = { values, ...fixed({ undo: true, maxChanged: 1_000_000 }) };

const increments = (setting, table) =>
  ids(setting, `SELECT Id FROM ${table} WHERE Times > 0 UNION ALL SELECT Id FROM ${table} WHERE Times > 1`);
const TARGET = `Id int NOT NULL, Text ${LONG_TEXT}`;

/** Babelfish gives a query's columns in lower case. */
function withNamesAsWritten(source) {
  const renamed = ({ id, text, Id = id, Text = text }) => ({ Id, Text });
  return {
    ...source,
    fetch: (context) => source.fetch(context).then((page) => ({ ...page, records: page.records.map(renamed) })),
  };
}

export const READY_CONTRACTS = {
  tableSource: {
    source: spillway.tableSource,
    arrange: async (setting) => ({ table: await filled(setting), ...walked }),
    identity: ofReader,
    harmless: { values, lock: () => ({ lock: true }) },
  },

  querySource: {
    source: (options) => withNamesAsWritten(spillway.querySource(options)),
    // Babelfish cannot describe a query with values. A query's plan is its writer's, so the plus keeps SQLite from sorting.
    arrange: async (setting) => ({
      sql: `SELECT * FROM ${await filled(setting)} WHERE ${either("Kind = 1", `${EXAMINED} AND +Kind = @kind`)}`,
      key: "Code",
      values: walked.values,
    }),
    identity: {
      sql: async (setting) => ({ sql: `SELECT * FROM ${await filled(setting)}` }),
      key: ofWalk.key,
      async database(setting, { sql }) {
        const [, table] = /FROM (\S+)/.exec(sql);
        const database = await elsewhere(setting, table);
        return { database, ...(table.includes(".") && { sql: `SELECT * FROM [${table}]` }) };
      },
    },
    harmless: { values, lock: () => ({ lock: true }) },
  },

  changeSource: {
    source: spillway.changeSource,
    processor: { exclusive: true },
    arrange: async (setting) => ({ table: await filled(setting), changedBy: "Stamp", ...walked }),
    identity: { ...ofReader, changedBy: () => ({ changedBy: "OtherStamp" }) },
    harmless: { values, ...fixed({ lock: true, overlapMilliseconds: 5 }) },
  },

  csvSource: {
    source: spillway.csvSource,
    arrange: (setting) => ({ file: csvOf(setting, "data") }),
    identity: {
      ...ofFile(csvOf),
      ...ofText,
      ...fixed({ delimiter: ";", headerLine: 2, columns: ["Text", "Id"], quote: false, nullText: "x", footerLines: 1 }),
      header: () => ({ header: false, columns: ["Id", "Text"] }),
    },
  },

  jsonLinesSource: {
    source: spillway.jsonLinesSource,
    arrange: (setting) => ({ file: jsonOf(setting, "data") }),
    identity: ofFile(jsonOf),
  },

  excelSource: {
    source: spillway.excelSource,
    arrange: (setting) => ({ file: workbookOf(setting, "data"), sheet: "First" }),
    identity: {
      file: ofFile(workbookOf).file,
      ...fixed({ sheet: "Second", headerLine: 2, columns: ["Text", "Id"], footerLines: 1 }),
      header: () => ({ header: false, columns: ["Id", "Text"] }),
    },
  },

  parquetSource: {
    source: spillway.parquetSource,
    arrange: (setting) => ({ file: parquetOf(setting, "data") }),
    identity: { file: ofFile(parquetOf).file, ...fixed({ columns: ["Id"] }) },
  },

  tableSink: {
    sink: spillway.tableSink,
    arrange: async (setting) => ({ table: await setting.createTable(TARGET), key: "Id" }),
    spoil: (sample) => ({ ...sample, Id: `${sample.Id}.5` }),
    written: ({ table }, { database }) => database.query(`SELECT * FROM ${table}`),
    identity: {
      table: async (setting) => ({ table: await setting.createTable(TARGET) }),
      database,
      ...ofText,
      ...fixed({ mode: "upsert", atomic: true, key: "Text", ignore: ["Text"] }),
      async children(setting) {
        const [table, child] = [
          await setting.createTable(`${TARGET}, PRIMARY KEY (Id)`),
          await setting.createTable(TARGET),
        ];
        return { table, children: { lines: { table: child, on: "Id" } } };
      },
    },
    harmless: fixed({ undo: true, allowEmpty: true }),
  },

  fileSink: {
    sink: spillway.fileSink,
    arrange: ({ folder }) => ({ folder, file: "out.jsonl" }),
    spoil: (sample) => ({ ...sample, Text: new Map() }),
    written({ folder, file }) {
      const lines = existsSync(join(folder, file)) ? readFileSync(join(folder, file), "utf8").trim().split("\n") : [];
      return lines.map((line) => JSON.parse(line));
    },
    identity: {
      folder: ({ folder }) => ({ folder: mkdirSync(join(folder, "other"), { recursive: true }) }),
      forSpreadsheet: () => ({ format: "csv", forSpreadsheet: true }),
      types: () => ({ format: "parquet", types: { Id: "int" } }),
      ...fixed({ file: "other.jsonl", format: "csv", columns: ["Id"] }),
    },
  },

  updateRows: {
    steps: spillway.updateRows,
    arrange: async (setting) => ({
      table: await filled(setting, refusing(setting, "Times = 0")),
      set: "Times = Times + 1",
      ...walked,
    }),
    actedOn: ({ table }, setting) => increments(setting, table),
    identity: { ...ofWalk, where, ...fixed({ set: "Times = Times + 2" }) },
    harmless: ofSteps,
  },

  eachRange: {
    steps: spillway.eachRange,
    async arrange(setting) {
      const table = await filled(setting, refusing(setting, "Times = 0"));
      const run = ({ condition, values }, { database }) =>
        database.execute(`UPDATE ${table} SET Times = Times + @kind WHERE ${condition}`, values);
      return { table, key: "Code", values: walked.values, run };
    },
    actedOn: ({ table }, setting) => increments(setting, table),
    identity: ofWalk,
    // A function cannot be compared, so a change to what it does needs a new `version`.
    harmless: { values, run: (_, { run }) => ({ run: (range, context) => run(range, context) }) },
  },

  copyRows: {
    steps: spillway.copyRows,
    arrange: async (setting) => ({
      table: await filled(setting),
      into: await empty(setting, refusing(setting, "Kind = 0")),
      ...walked,
    }),
    actedOn: ({ into }, setting) => ids(setting, `SELECT Id FROM ${into}`),
    identity: {
      ...ofWalk,
      where,
      into: async (setting) => ({ into: await empty(setting) }),
      ...fixed({ columns: ["Id", "Code", "Kind", "Times", "Stamp", "OtherStamp"] }),
    },
    harmless: ofSteps,
  },

  deleteRows: {
    steps: spillway.deleteRows,
    arrange: async (setting) => ({
      table: await filled(setting),
      archiveTo: await empty(setting, refusing(setting, "Kind = 0")),
      ...walked,
    }),
    actedOn: ({ table, archiveTo }, setting) =>
      ids(setting, `SELECT Id FROM ${archiveTo} WHERE Id NOT IN (SELECT Id FROM ${table})`),
    identity: {
      ...ofWalk,
      where,
      archiveTo: () => ({ archiveTo: undefined }),
      children: async (setting, { table }) => ({
        children: [{ table: await setting.createTable(`Id int PRIMARY KEY REFERENCES ${table} (Id)`), on: "Id" }],
      }),
    },
    harmless: ofSteps,
  },

  compareTables: {
    steps: spillway.compareTables,
    listsEveryChange: true,
    arrange: async (setting) => ({
      table: await filled(setting),
      with: { table: await setting.createTable(COLUMNS + refusing(setting, "Kind = 0")) },
      mend: true,
      where: "Kind = @kind",
      values: { kind: 1 },
    }),
    actedOn: (options, setting) => ids(setting, `SELECT Id FROM ${options.with.table}`),
    identity: {
      table: ofWalk.table,
      database,
      with: async (setting) => ({ with: { table: await setting.createTable(COLUMNS) } }),
      where,
      ...fixed({ key: "Code", columns: ["Text", "Kind"], mend: false }),
    },
    harmless: { values, ...fixed({ maxDeleted: 0 }) },
  },

  syncTable: {
    steps: (options) => spillway.syncTable(options).steps,
    processor: { exclusive: true },
    arrange: async (setting) => ({
      table: await filled(setting),
      to: { table: await setting.createTable(COLUMNS + refusing(setting, "Kind = 0")) },
      ...{ changedBy: "Stamp", where: "Kind = @kind", values: { kind: 1 } },
    }),
    actedOn: (options, setting) => ids(setting, `SELECT Id FROM ${options.to.table}`),
    identity: {
      ...{ table: ofWalk.table, database, where },
      to: async (setting) => ({ to: { table: await setting.createTable(COLUMNS) } }),
      ...fixed({
        key: "Code",
        changedBy: "OtherStamp",
        columns: ["Text", "Code", "Kind", "Times", "Stamp", "OtherStamp"],
      }),
    },
    harmless: {
      values,
      ...fixed({
        overlapMilliseconds: 0,
        compareEveryMilliseconds: 0,
        create: true,
        maxDeleted: 0,
        recordType: "Other",
      }),
      ...fixed({ schedule: "0 0 * * * *", maxRejected: 5, maxRecordsPerSecond: 1e6 }),
    },
  },
};

const { tableSink, fileSink } = READY_CONTRACTS;

/** Options that make a part work in another way altogether. Each changes here by itself. */
export const VARIANT_CONTRACTS = {
  "tableSink that replaces": {
    ...tableSink,
    arrange: async (setting) => ({ table: await setting.createTable(TARGET), mode: "replace" }),
    identity: { table: tableSink.identity.table, ...fixed({ mode: "insert" }) },
    harmless: fixed({ allowEmpty: true }),
  },

  "tableSink with children": {
    sink(options) {
      const sink = spillway.tableSink(options);
      const nested = ({ Id, Text }) => ({ Number: Id, lines: [{ Text }] });
      return { ...sink, write: (records, context) => sink.write(records.map(nested), context) };
    },
    async arrange(setting) {
      const table = await setting.createTable(`Id ${IDENTITY}, Number int`);
      const lines = await setting.createTable(`Above int REFERENCES ${table} (Id), Text ${LONG_TEXT} NOT NULL`);
      return { table, children: { lines: { table: lines, on: "Above" } } };
    },
    spoil: (sample) => ({ ...sample, Text: null }),
    written: ({ table, children }, { database }) =>
      database
        .query(`SELECT p.Number, c.Text FROM ${table} p LEFT JOIN ${children.lines.table} c ON c.Above = p.Id`)
        .then((rows) => rows.map(({ Number: Id, Text }) => ({ Id, Text }))),
    identity: { children: (_, { children }) => ({ children: { lines: { ...children.lines, ignore: ["Text"] } } }) },
  },

  "fileSink of Parquet": {
    ...fileSink,
    arrange: ({ folder }) => ({ folder, file: "out.parquet" }),
    async written({ folder, file }) {
      const rows = existsSync(join(folder, file)) ? await duckdb(`SELECT Id, Text FROM '${join(folder, file)}'`) : [];
      return rows.map(([Id, Text]) => ({ Id, Text }));
    },
    identity: fixed({ types: { Id: "int" } }),
  },
};
