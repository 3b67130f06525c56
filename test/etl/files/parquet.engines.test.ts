import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { defineProcessor, fileSink, parquetSource, tableSource } from "../../../shared/index.js";
import { runProcessor } from "../../../shared/testing/index.js";
import { duckdb } from "../../support/duckdb.js";
import { numbers, range } from "../../support/harness.js";
import { either, readAll, saved, useTables } from "../support.js";

const scratch = useTables();
const newPath = () => saved("", "data.parquet");
const read = (file, options, limits) => readAll(parquetSource({ file, ...options }), limits);

async function written(select, options = "") {
  const file = newPath();
  await duckdb(`COPY (${select}) TO '${file}' (FORMAT parquet ${options})`);
  return file;
}

const EXACT = {
  "-0.05::DECIMAL(4, 2)": "-0.05",
  "123456789012.345678::DECIMAL(18, 6)": "123456789012.345678",
  "'-9999999999999999999999999999999999.9999'::DECIMAL(38, 4)": "-9999999999999999999999999999999999.9999",
  "9007199254740993::BIGINT": "9007199254740993",
  "7::BIGINT": 7,
  "18446744073709551615::UBIGINT": "18446744073709551615",
  "4294967295::UINTEGER": 4294967295,
  "DATE '0001-01-01'": "0001-01-01",
  "TIMESTAMP '1969-12-31 23:59:59.000001'": "1969-12-31T23:59:59.000001",
  "TIMESTAMP '9999-12-31 00:00:00'": "9999-12-31T00:00:00",
  "TIMESTAMP_NS '2026-01-31 10:00:00.123456789'": "2026-01-31T10:00:00.123456789",
  "TIMESTAMP_MS '2026-01-31 10:00:00.5'": "2026-01-31T10:00:00.500",
  "TIMESTAMPTZ '2026-01-31 10:00:00+02'": "2026-01-31T08:00:00Z",
  "TIME '14:30:00.000001'": "14:30:00.000001",
  "'00112233-4455-6677-8899-aabbccddeeff'::UUID": "00112233-4455-6677-8899-aabbccddeeff",
  "'\\x00\\xFF'::BLOB": Buffer.from([0, 255]),
  "'é😀'": "é😀",
  "0.1::DOUBLE": 0.1,
  true: true,
  "[{'price': 1.10::DECIMAL(9, 2), 'days': [DATE '2026-01-31', NULL]}, NULL]": [
    { price: "1.10", days: ["2026-01-31", null] },
    null,
  ],
  "MAP {'a': 2.50::DECIMAL(9, 2)}": { a: "2.50" },
};

test.each(["uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4"])(
  "every value arrives exactly, and NULL too, under %s",
  async (codec) => {
    const columns = Object.keys(EXACT).map((sql, at) => `CASE WHEN n = 0 THEN ${sql} END AS c${at}`);
    const { records } = await read(
      await written(`SELECT ${columns} FROM range(2) numbers(n)`, `, COMPRESSION ${codec}`),
    );
    expect(records.map(Object.values)).toEqual([Object.values(EXACT), columns.map(() => null)]);
  },
);

test.each(["V1", "V2"])(
  "it resumes at any row of any group, and reads only the columns that are asked for, in %s",
  async (version) => {
    const select = "SELECT n + 1 AS N, [n] AS Other, INTERVAL 1 DAY AS Span FROM range(5000) numbers(n)";
    const file = await written(select, `, ROW_GROUP_SIZE 2048, PARQUET_VERSION ${version}`);
    const { records, positions } = await read(file, { columns: ["N"] }, [1, 1500, 700]);
    expect([records, positions]).toEqual([range(5000).map((N) => ({ N })), range(5000)]);
  },
);

test("a group with more rows than are decoded at once gives each once", async () => {
  const file = await written("SELECT n::INT AS N FROM range(140000) numbers(n)", ", ROW_GROUP_SIZE 1000000");
  const { records } = await read(file, {}, [50_000]);
  expect(records.length === 140_000 && records.every(({ N }, index) => N === index)).toBe(true);
});

test.each([
  [
    "with an interval",
    () => written("SELECT 1 AS Id, INTERVAL 1 DAY AS Span"),
    /INTERVAL in 'Span', which no column can hold/,
  ],
  [
    "that is cut off",
    async () => saved(readFileSync(await written("SELECT 1 AS Id")).subarray(0, -9)),
    /is cut off or corrupt/,
  ],
  ["that is encrypted", () => saved("PARE\x15\x04PARE"), /encrypted Parquet file/],
  ["that is text", () => saved("Id\n1\n"), /is not a Parquet file/],
  ["that is empty", () => saved(""), /it is empty/],
])("a file %s is refused before any row", async (_, make, message) => {
  const table = await scratch.createTable("Id int");
  const { task } = await scratch.load(parquetSource({ file: await make() }), { table });
  expect([task.lastError, await scratch.rows(table)]).toEqual([
    expect.objectContaining({ code: "unrecoverable", message: expect.stringMatching(message) }),
    [],
  ]);
});

const asText = (file) => duckdb(`SELECT COLUMNS(*)::VARCHAR FROM '${file}'`);
const typesOf = async (file) => (await duckdb(`DESCRIBE SELECT * FROM '${file}'`)).map(([, type]) => type);

test("a table goes out with its types and digits, as another reader finds them, and comes back equal", async () => {
  const columns = `Id int NOT NULL PRIMARY KEY, Big bigint, Price decimal(12, 3), Ratio float, Paid bit, Day date,
    At datetime2, Clock time, Name nvarchar(9), Bytes varbinary(9)`;
  const values = `1, 9007199254740993, -0.05, 0.1, 1, '0001-01-01', '9999-12-31T23:59:59.000001', '14:30:00.500', ${either("N", "")}'é😀', ${either("0x00ff", "x'00ff'")}`;
  const [table, copy] = [
    await scratch.filled(columns, [values, `2${", NULL".repeat(9)}`]),
    await scratch.createTable(columns),
  ];
  const file = newPath();
  await scratch.run({ source: tableSource({ table }), sink: fileSink({ file }) });
  expect(await typesOf(file)).toEqual([
    ...[
      either("INTEGER", "BIGINT"),
      "BIGINT",
      "DECIMAL(12,3)",
      "DOUBLE",
      "BOOLEAN",
      "DATE",
      "TIMESTAMP",
      "TIME",
      "VARCHAR",
      "BLOB",
    ],
  ]);
  expect(await asText(file)).toEqual([
    [
      "1",
      "9007199254740993",
      "-0.050",
      "0.1",
      "true",
      "0001-01-01",
      "9999-12-31 23:59:59.000001",
      "14:30:00.5",
      "é😀",
      "\\x00\\xFF",
    ],
    ["2", ...Array(9).fill(null)],
  ]);
  await scratch.load(parquetSource({ file }), { table: copy });
  expect((await scratch.read({ table: copy })).records).toEqual((await scratch.read({ table })).records);
});

test("a file that many claims wrote is one file, and leaves no kept entry", async () => {
  const file = newPath();
  const types = { Wide: "decimal(38, 4)", At: "datetime2(9)" };
  const transform = (N) => ({ N, Wide: `-${"9".repeat(34)}.000${N}`, At: `1969-12-31T23:59:59.00000000${N}` });
  const processor = defineProcessor({
    recordType: "Out",
    source: numbers(7),
    transform,
    sink: fileSink({ file, types }),
  });
  await runProcessor(processor, { database: scratch.database, schemaName: scratch.schemaName, limits: [2] });
  expect(await asText(file)).toEqual(
    range(7)
      .map(transform)
      .map(({ N, Wide, At }) => [`${N}.0`, Wide, At.replace("T", " ")]),
  );
  expect(await scratch.column(`SELECT COUNT(*) FROM ${scratch.tasks}KeptEntries`)).toEqual([0]);
});

test("an empty table gives a file with its columns", async () => {
  const file = newPath();
  const table = await scratch.createTable("Id bigint NOT NULL PRIMARY KEY, Day date");
  await scratch.run({ source: tableSource({ table }), sink: fileSink({ file }) });
  expect([await typesOf(file), await asText(file), (await read(file)).records]).toEqual([["BIGINT", "DATE"], [], []]);
});

test.each([
  [[1, "007"], undefined, /Record 2: Field 'Value' \(float\).*`types`/],
  [["2026-01-01T00:00:00.1234567", "9999-12-31T00:00:00"], "datetime2(7)", /1677 to 2262.*`types`/],
  [["1.5", "1.25"], "decimal(9, 1)", /Record 2.*would be rounded.*`maxRejected`/],
])("%j is never changed to fit its column", async (values, type, message) => {
  const sink = fileSink({ file: newPath(), types: type && { Value: type } });
  const { error } = await scratch.run({
    source: numbers(2),
    transform: (n) => ({ Value: values[n - 1] }),
    sink,
    producerBatchSize: 1,
  });
  expect(error).toMatch(message);
});
