import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { csvSource, defineProcessor, jsonLinesSource, tableSink } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { countOf, readAll, saved, useTables } from "../support.js";

const scratch = useTables();
const NAMED = "Id int NOT NULL, Name nvarchar(20)";

async function load(columns, text, { ignore, ...csv } = {}, more = {}) {
  const table = await scratch.createTable(columns);
  const { task, error, rejected } = await scratch.loadCsv(text, { table, ignore }, { csv, ...more });
  // Dates are read exactly only through a source, which needs a key.
  const rows = columns.includes("PRIMARY KEY")
    ? (await scratch.read({ table })).records.map(Object.values)
    : await scratch.rows(table);
  return { task, error, rejected, rows };
}

describe("what other programs write", () => {
  const TWO = [
    [1, "Ann"],
    [2, "Bo"],
  ];

  test.for([
    ["sqlcmd", "Id,Name\n--,----\n1,Ann\n2,Bo\n\n(2 rows affected)\n", { footerLines: 2 }],
    ["bcp", "1\tAnn\r\n2\tBo\r\n", { header: false, quote: false, columns: ["Id", "Name"] }],
    ["pandas", ",Id,Name\n0,1,Ann\n1,2,Bo\n", { columns: ["", "Id", "Name"] }],
    ["Excel, as Unicode text", Buffer.from("\ufeffId\tName\r\n1\tAnn\r\n2\tBo\r\n", "utf16le"), {}],
    ["a join, with a name twice", "Id,Note,Name,Note\n1,x,Ann,y\n2,x,Bo,y\n", { ignore: ["Note"] }],
  ])("%s loads", async ([, text, options]) => {
    expect(await load(NAMED, text, options)).toMatchObject({ error: undefined, rows: TWO });
  });

  test("with no quoting, a quote is text and merges no rows", async () => {
    const { rows } = await load(NAMED, 'Id|Name\n1|"Acme bolt\n2|nail 2"\n', { quote: false });
    expect(rows).toEqual([
      [1, '"Acme bolt'],
      [2, 'nail 2"'],
    ]);
  });

  test.for([
    ["", 'Id,Name\n1,""\n2,\n3,NULL\n', ["", null, "NULL"]],
    ["NULL", 'Id,Name\n1,\n2,NULL\n3,"NULL"\n', ["", null, "NULL"]],
  ])("nullText %j keeps NULL and empty text apart", async ([nullText, text, names]) => {
    expect((await load(NAMED, text, { nullText })).rows.map(([, name]) => name)).toEqual(names);
  });

  test.for([
    [",Name\n0,Ann\n", /Line 2: .*--columns/],
    ["Id,Name,Name\n1,a,b\n", /'Name' twice.*`columns`/],
    ["Id,Name,,\n1,a,b,c\n2,d,e,f\n", /Line 2: Field 3 has a value, but no name in the header on line 1/],
    ["<html><body>Service unavailable</body></html>\n", /has no records.*Is it the right file/],
    ["PK\x03\x04rest", /workbook.*Read it as .xlsx/],
    ["PAR1\x15\x04", /Read it as .parquet/],
  ])("%j fails, and says what to do", async ([text, message]) => {
    expect(await load(NAMED, text)).toMatchObject({ error: expect.stringMatching(message), rows: [] });
  });

  test("a true header alone is an empty table", async () => {
    expect((await load(NAMED, "Id,Name\n")).task.state).toBe("completed");
  });

  test("one column whose values hold another delimiter keeps its first row", async () => {
    expect((await load("Tags nvarchar(9)", "Tags\na|b\nc|d\n")).rows).toEqual([["a|b"], ["c|d"]]);
    expect((await load("A nvarchar(9), B nvarchar(9)", "Tags\na|b\nc|d\n")).rows).toEqual([["c", "d"]]);
    await expect(readAll(csvSource({ file: saved("Tags\na|b\nc|d\n") }))).rejects.toThrow(
      /could be line 1.*`headerLine`/,
    );
  });

  test("a footer is left out wherever a page ends", async () => {
    const file = saved(`Id\n${range(3000).join("\n")}\nTotal\n3000 rows\n\n`);
    const { records } = await readAll(csvSource({ file, footerLines: 2 }), [999, 1, 2]);
    expect(records.map(({ Id }) => Number(Id))).toEqual(range(3000));
  });
});

describe("a format holds for the whole file", () => {
  const loadValues = async (type, values, options, more) => {
    const text = `Id;Value\n${values.map((value, index) => `${index};${value}\n`).join("")}`;
    const { rows, ...rest } = await load(`Id int NOT NULL PRIMARY KEY, Value ${type}`, text, options, more);
    return { ...rest, stored: rows.map(([, value]) => value) };
  };

  test.for([
    ["float", ["+17,25", "2.000"], [17.25, 2000]],
    ["float", ["2.000", "1.5"], [2, 1.5]],
    ["date", ["03/04/2026", "31/01/2026"], ["2026-04-03", "2026-01-31"]],
    ["float", ["$20.00", "-$1,250.50", "3"], [20, -1250.5, 3]],
    ["float", ["1,5 €", "2.000 €"], [1.5, 2000]],
  ])("%s reads %j as %j, whichever page shows how", async ([type, values, stored]) => {
    expect(await loadValues(type, values, {}, { producerBatchSize: 1 })).toMatchObject({ error: undefined, stored });
  });

  test.for([
    ["date", ["31/01/2026", "01/31/2026"], /both orders.*`dateOrder`/],
    ["float", ["2.000", "1,5", "1.5"], /ambiguous.*`decimalSeparator`/],
    ["float", ["2.000"], /ambiguous.*`decimalSeparator`/],
    ["float", ["$20.00", "€5.00"], /all the amounts of its field have that sign/],
  ])("%s refuses %j before any row is written", async ([type, values, message]) => {
    expect(await loadValues(type, values, {}, { producerBatchSize: 1 })).toMatchObject({
      error: expect.stringMatching(message),
      stored: [],
    });
  });

  test("the scan for a far-off decimal comma resumes from its cursor, and is made once", async () => {
    const filler = `${"x".repeat(1000)};1\n`.repeat(3000);
    const source = csvSource({ file: saved(`Note;Value\na;2.000\n${filler}b;0,5\nc;3.000\n`) });
    const pages = [];
    const fetch = vi.fn(async (context) => pages[pages.push(await source.fetch({ ...context, defer() {} })) - 1]);
    const table = await scratch.createTable("Value float");
    await scratch.load({ fetch, batchSize: 1000 }, { table, ignore: ["Note"] });
    expect(await scratch.column(`SELECT Value FROM ${table} WHERE Value <> 1 ORDER BY 1`)).toEqual([0.5, 2000, 3000]);
    expect(pages.map(({ records }) => records.length > 0).slice(0, 3)).toEqual([false, false, true]);
    expect(pages.slice(2).every(({ records }) => records.length > 0)).toBe(true);
  });

  test("dateFormat reads two-digit years, with or without a time, and rejects what does not match", async () => {
    const values = ["22.02.18", "01.03.75 14:30", "2026-01-31", "02/22/18"];
    const { stored, rejected } = await loadValues(
      "datetime2(0)",
      values,
      { dateFormat: "dd.MM.yy" },
      { maxRejected: 1 },
    );
    expect(stored).toEqual(["2018-02-22T00:00:00", "1975-03-01T14:30:00", "2026-01-31T00:00:00"]);
    expect(rejected).toMatchObject([{ position: 5, error: expect.stringContaining("like dd.MM.yy") }]);
    expect(() => csvSource({ file: "a.csv", dateFormat: "DD.MM.YYYY" })).toThrow("such as dd.MM.yy");
  });

  test("1.0 is true, and a JSON time with an offset is stored in UTC", async () => {
    expect((await loadValues("bit", ["1.0", "0.0"])).stored.map(Number)).toEqual([1, 0]);
    const table = await scratch.createTable("Id int PRIMARY KEY, At datetime2(0)");
    await scratch.load(jsonLinesSource({ file: saved('{"Id":1,"At":"2026-01-31T10:00:00+02:00"}') }), { table });
    expect((await scratch.read({ table })).records[0].At).toBe("2026-01-31T08:00:00");
  });
});

describe("a gzipped file", () => {
  const text = `Id,Name\n${range(40_000)
    .map((n) => `${n},name ${n * 7919}\n`)
    .join("")}`;
  const zipped = gzipSync(text);

  test("gives what its content does, from any cursor, and a total near the truth", async () => {
    const source = csvSource({ file: saved(zipped, "data.csv.gz") });
    expect(await readAll(source, [9000, 1])).toEqual(await readAll(csvSource({ file: saved(text) })));
    expect(await countOf(source)).toBe(40_000);
  });

  test.for([
    ["cut off", zipped.subarray(0, zipped.length - 100)],
    ["corrupt", Buffer.concat([zipped.subarray(0, -8), Buffer.alloc(8)])],
    ["not gzipped", Buffer.from(text)],
  ])("that is %s fails, and never ends as if whole", async ([, bytes]) => {
    await expect(readAll(csvSource({ file: saved(bytes, "data.csv.gz") }), [9000])).rejects.toThrow(
      /cut off, corrupt or not gzipped/,
    );
  });

  test("whose one record unzips past the limit is refused", async () => {
    const bomb = gzipSync(Buffer.alloc(40 * 1024 * 1024, "x"));
    await expect(readAll(jsonLinesSource({ file: saved(bomb, "data.jsonl.gz") }))).rejects.toThrow("over 16 MB");
  });

  /** Each read of the file takes this long. The task has read one page already. */
  async function resumeSlowly(milliseconds, settings) {
    const read = vi.fn(async (offset, length) => bytes.subarray(offset, offset + length));
    const bytes = gzipSync(`Id\n${`${"1".padEnd(999)}\n`.repeat(2500)}`, { level: 0 });
    const file = { name: "slow.csv.gz", state: async () => ({ size: bytes.length, version: "1" }), read };
    const job = { source: csvSource({ file }), sink: tableSink({ table: await scratch.createTable("Id int") }) };
    const queue = scratch.queue(
      [defineProcessor({ recordType: "Job", ...job, dispatcherTimeoutMilliseconds: 4000 })],
      settings,
    );
    const id = await queue.enqueue("Job");
    await scratch.database.query(`UPDATE ${scratch.tasks} SET ProcessedCursor = '2499003:2501:1', TotalCount = 2500`);
    read.mockImplementation(async (offset, length) => {
      if (offset > 0) await new Promise((resolve) => setTimeout(resolve, milliseconds));
      return bytes.subarray(offset, offset + length);
    });
    await queue.drain();
    return queue.get(id);
  }

  test("is skipped through to its cursor outside the timeout", async () => {
    expect(await resumeSlowly(2200)).toMatchObject({ state: "completed", attempts: 0, completedCount: 1 });
  });

  test("that takes a whole drain to skip through fails, and says to unzip it", async () => {
    expect((await resumeSlowly(4500, { drainBudgetMilliseconds: 4000 })).lastError.message).toMatch(/Unzip the file/);
  });
});

test("the bad records of the page that passes maxRejected can be seen, and are stored once after a retry", async () => {
  const table = await scratch.createTable(NAMED);
  const text = "Id,Name\nx,a\n1,b\ny,c\nz,d\n";
  const file = saved(text);
  const queueAllowing = (maxRejected) =>
    scratch.queue([
      defineProcessor({
        recordType: "Job",
        source: csvSource({ file }),
        sink: tableSink({ table }),
        transactional: true,
        maxRejected,
      }),
    ]);
  const [strict, lenient] = [queueAllowing(2), queueAllowing(3)];
  const id = await strict.enqueue("Job");
  const lines = async () => (await strict.rejected(id)).items.map(({ position }) => position);
  await strict.drain();
  expect([(await strict.get(id)).state, await lines()]).toEqual(["failed", [2, 4, 5]]);
  await lenient.retry(id);
  await lenient.drain();
  expect([(await strict.get(id)).state, await lines()]).toEqual(["completed", [2, 4, 5]]);
});
