// Parts that are each right alone, used together.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import {
  changeSource,
  copyRows,
  csvSource,
  defineProcessor,
  deleteRows,
  fileSink,
  openDatabase,
  querySource,
  RetryLater,
  tableSink,
  tableSource,
} from "../../shared/index.js";
import { ClaimedTask } from "../../shared/store/claimed-task.js";
import { numbers, onSqlServer, range } from "../support/harness.js";
import { either, IDENTITY, saved, useTables } from "./support.js";

const scratch = useTables();
const count = async (from) => Number((await scratch.column(`SELECT COUNT(*) FROM ${from}`))[0]);
const numbered = (rows, more = "", values = () => "") =>
  scratch.filled(
    `Id int NOT NULL PRIMARY KEY, N int NOT NULL${more}`,
    range(rows).map((id) => `${id}, 0${values(id)}`),
  );
const stamped = (rows) => numbered(rows, ", Stamp datetime2 NOT NULL", () => ", '2026-01-01T00:00:00'");

describe("a file's decimal comma", () => {
  async function price(text, transform, sink) {
    const table = await scratch.createTable("Sku varchar(9), Price decimal(12, 3)");
    const { error } = await scratch.loadCsv(text, { table, ...sink }, { transform, csv: { decimalSeparator: "," } });
    return error ?? Number((await scratch.rows(table, "Price"))[0]);
  }

  test.each([
    ["a new record", (row) => ({ ...row, Price: "1.785" })],
    ["the same record", (row) => Object.assign(row, { Price: "1.785" })],
  ])("does not hold for text that a transform puts in %s", async (_, transform) => {
    expect(await price("Sku;Price\nA;1,50\n", transform)).toBe(1.785);
  });

  test("holds for the file's own text that a transform passes on", async () => {
    expect(await price("Sku;Price\nA; 1.785\n", (row) => ({ ...row, Price: row.Price.trim() }))).toBe(1785);
  });

  test("holds for the file's own digits that a transform has put a sign to", async () => {
    expect(await price("Sku;Price\nA;EUR 1.250\n", (row) => ({ ...row, Price: row.Price.replace("EUR ", "-") }))).toBe(
      -1250,
    );
  });

  test("is asked for where text is carried over from the page before, or a wrapper has dropped the format", async () => {
    const table = await scratch.createTable("Sku varchar(9), Price decimal(12, 3)");
    const source = csvSource({ file: saved("Sku;Price\nA;1.250\nB;\n"), decimalSeparator: "," });
    let above;
    const transform = (row) => {
      above = row.Price || above;
      return { ...row, Price: above };
    };
    const fetch = (context) => source.fetch(context).then(({ records, nextCursor }) => ({ records, nextCursor }));
    for (const job of [{ source, transform, producerBatchSize: 1 }, { source: { ...source, fetch } }])
      expect((await scratch.run({ sink: tableSink({ table }), ...job })).task.lastError.options).toEqual([
        "decimalSeparator",
      ]);
  });

  test("is asked for where text has moved to another field and reads two ways", async () => {
    const renamed = ({ Sku, Preis }) => ({ Sku, Price: Preis });
    expect(await price("Sku;Preis\nA;1,50\n", renamed)).toBe(1.5);
    expect(await price("Sku;Preis\nA;1.785\n", renamed)).toMatch(/^Line 2: .*`decimalSeparator`/);
    expect(await price("Sku;Preis\nA;1.785\n", renamed, { decimalSeparator: "," })).toBe(1785);
  });
});

test("a sink that writes two tables has only the record rejected that has a bad line", async () => {
  const [heads, lines] = [await scratch.createTable("Id int"), await scratch.createTable("Id int, Text varchar(3)")];
  const [toHeads, toLines] = [tableSink({ table: heads }), tableSink({ table: lines })];
  async function write(ids, context) {
    await toLines.write(
      ids.flatMap((Id) => [
        { Id, Text: Id === 3 ? "too long" : "a" },
        { Id, Text: "b" },
      ]),
      context,
    );
    await toHeads.write(
      ids.map((Id) => ({ Id })),
      context,
    );
  }
  const { rejected } = await scratch.run({ source: numbers(6), sink: { write }, transactional: true, maxRejected: 9 });
  expect([rejected.map(({ record }) => record), (await scratch.rows(heads)).flat(), await count(lines)]).toEqual([
    [3],
    [1, 2, 4, 5, 6],
    10,
  ]);
});

test.each(["transform", "sink"])("an export ends although its %s asks to wait in every claim", async (where) => {
  const file = join(dirname(saved("")), "out.jsonl");
  const real = fileSink({ file });
  let seen = 0;
  const wait = (records) => {
    seen += records;
    if (seen > 35) throw new RetryLater({ at: 0 });
  };
  const { queue, id } = await scratch.run({
    setup: () => {
      seen = 0;
    },
    source: numbers(100),
    producerBatchSize: 10,
    transform: (n) => (where === "transform" ? wait(1) : undefined) ?? n,
    sink: {
      ...real,
      write: (records, context) =>
        (where === "sink" ? wait(records.length) : undefined) ?? real.write(records, context),
    },
  });
  for (const _ of range(12)) await queue.drain();
  expect([(await queue.get(id)).state, readFileSync(file, "utf8")]).toEqual([
    "completed",
    `${range(100).join("\n")}\n`,
  ]);
});

describe("a task that writes to what it reads", () => {
  const sources = {
    tableSource: (table) => tableSource({ table }),
    querySource: (table) => querySource({ sql: `SELECT * FROM ${table}`, key: "Id" }),
    changeSource: (table) => changeSource({ table, changedBy: "Stamp" }),
  };
  // By position, since Babelfish gives a query's columns in lower case.
  const increased = (row) => {
    const [Id, N] = Object.values(row);
    return { Id, N: N + 1 };
  };
  const update =
    (table) =>
    (row, { database }) =>
      database.execute(`UPDATE ${table} SET N = @N WHERE Id = @Id`, increased(row)).then(() => null);
  const writers = {
    sink: (table) => ({ transform: increased, sink: tableSink({ table, mode: "update" }) }),
    handle: (table) => ({ handle: update(table), transactional: true }),
    transform: (table) => ({ transform: update(table), sink: { write() {} }, transactional: true }),
  };

  test.each(Object.keys(sources).flatMap((source) => Object.keys(writers).map((writer) => [source, writer])))(
    "from %s by its %s keeps a write that is newer than a page fetched ahead would be",
    async (source, writer) => {
      const table = await stamped(9);
      let steps = 0;
      async function throttle() {
        if (++steps === 2) await scratch.database.execute(`UPDATE ${table} SET N = N + 100 WHERE Id = 5`);
      }
      const { error } = await scratch.run({
        source: sources[source](table),
        ...writers[writer](table),
        exclusive: true,
        producerBatchSize: 3,
        throttle,
      });
      expect([error, (await scratch.rows(table, "Id, N")).map(([, n]) => n)]).toEqual([
        undefined,
        [1, 1, 1, 1, 101, 1, 1, 1, 1],
      ]);
    },
  );

  test("adds one row for each that was there", async () => {
    const table = await scratch.createTable(`Id ${IDENTITY}, N int`);
    await scratch.database.query(`INSERT INTO ${table} (N) VALUES (${range(20).join("), (")})`);
    const { task } = await scratch.run({
      source: tableSource({ table }),
      sink: tableSink({ table, ignore: ["Id"] }),
      producerBatchSize: 3,
    });
    expect([task.state, await count(table)]).toEqual(["completed", 40]);
  });

  test("is refused where its new rows would be read in turn, unless `where` leaves them out", async () => {
    const table = await scratch.filled(
      "Id int NOT NULL PRIMARY KEY, N int",
      range(6).map((n) => `${n * 100}, 0`),
    );
    const copy = (where) =>
      scratch.run({
        source: tableSource({ table, where }),
        transform: ({ Id }) => ({ Id: Id + 150, N: 1 }),
        sink: tableSink({ table }),
        producerBatchSize: 2,
      });
    expect([(await copy()).error, await count(table)]).toEqual([expect.stringContaining("would go on to read"), 6]);
    expect([(await copy("N = 0")).error, await count(table)]).toEqual([undefined, 12]);
  });

  test("through another connection string is refused too", async ({ onTestFinished }) => {
    const table = await numbered(3);
    const database = await openDatabase(
      either(
        `${scratch.connectionString};Application Name=Other`,
        scratch.connectionString.replace("sqlite:", "sqlite://"),
      ),
    );
    onTestFinished(() => database.close());
    const { error } = await scratch.run({
      source: tableSource({ table }),
      sink: tableSink({ table, database, mode: "update" }),
    });
    expect(error).toContain("could overwrite a newer write");
  });
});

describe("an insert", () => {
  test("is transactional unless the processor says otherwise", async () => {
    const table = await scratch.createTable("Id int");
    const sink = tableSink({ table });
    const write = (records, context) => sink.write(records, context).then(() => Promise.reject(new Error("boom")));
    const job = { source: tableSource({ table: await numbered(3), columns: ["Id"] }), sink: { ...sink, write } };
    await scratch.run(job);
    expect(await count(table)).toBe(0);
    await scratch.run({ ...job, transactional: false });
    expect(await count(table)).toBe(3);
  });

  test("that cannot be is refused before its first row", async () => {
    const table = await scratch.createTable("Id int, N int");
    const { task } = await scratch.run({
      source: tableSource({ table: await numbered(3) }),
      sink: tableSink({ table }),
      concurrency: 2,
    });
    expect([task.lastError.options, await count(table)]).toEqual([["mode", "transactional"], 0]);
  });

  test("of changes is refused, unless that mode is asked for", async () => {
    const [from, table] = [await stamped(3), await scratch.createTable("Id int, N int, Stamp datetime2")];
    const sync = (mode) =>
      scratch.load(changeSource({ table: from, changedBy: "Stamp" }), { table, mode }, { exclusive: true });
    expect([(await sync()).task.lastError.options, await count(table)]).toEqual([["mode"], 0]);
    expect([(await sync("insert")).error, await count(table)]).toEqual([undefined, 3]);
  });
});

test.each([
  ["a source that has gained a column", "Id int NOT NULL PRIMARY KEY, Stamp datetime2", /no column 'N'/],
  [
    "a target that has gained a required one",
    "Id int NOT NULL PRIMARY KEY, N int, Stamp datetime2, More int NOT NULL",
    /'More'.*no field/,
  ],
])("%s fails a sync whatever maxRejected is, and leaves its state", async (_, columns, message) => {
  const source = changeSource({ table: await stamped(3), changedBy: "Stamp" });
  const { queue, task, error } = await scratch.load(
    source,
    { table: await scratch.createTable(columns), mode: "upsert" },
    { exclusive: true, maxRejected: 50 },
  );
  expect([error, task.rejectedCount, await queue.getState(task.recordType)]).toEqual([
    expect.stringMatching(message),
    0,
    undefined,
  ]);
});

test("a file with a title is read alike by its task, its preview and its excerpt", async () => {
  const table = await scratch.createTable("Code varchar(3), Name varchar(9)");
  const file = saved("Our list,\nCode,Name\na,Ann\ntoo long,Bo\n");
  const { queue, id, task } = await scratch.load(csvSource({ file }), { table }, { maxRejected: 1 });
  const chunks = [];
  for await (const chunk of queue.rejectedAsSource(id)) chunks.push(chunk);
  expect([
    await scratch.rows(table),
    (await queue.preview(task.recordType)).changes[0].after,
    String(Buffer.concat(chunks)),
  ]).toEqual([[["a", "Ann"]], { Code: "a", Name: "Ann" }, "Our list,\nCode,Name\ntoo long,Bo\n"]);
});

test("an export that marks its rows as sent does not start over by itself", async () => {
  const [table, folder] = [await numbered(9), dirname(saved(""))];
  let fails = true;
  async function transform(row, { database }) {
    if (row.Id === 5 && fails) throw new Error("boom");
    await database.execute(`UPDATE ${table} SET N = 1 WHERE Id = ${row.Id}`);
    return row;
  }
  const sink = fileSink({ file: join(folder, "out.csv") });
  const { queue, id } = await scratch.run({
    source: tableSource({ table, where: "N = 0" }),
    transform,
    sink,
    transactional: true,
    producerBatchSize: 3,
  });
  fails = false;
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
  await queue.retry(id);
  await queue.drain();
  expect([(await queue.get(id)).lastError.code, await count(`${table} WHERE N = 1`), readdirSync(folder)]).toEqual([
    "repeats-writes",
    3,
    [],
  ]);
});

describe("a source's SQL may not depend on what its sink writes", () => {
  test.each([
    [
      "the highest value in the target",
      (table, into) => tableSource({ table, where: `Id > (SELECT COALESCE(MAX(Id), 0) FROM ${into})` }),
      false,
    ],
    [
      "whether the target has its own key",
      (table, into) => tableSource({ table, where: `NOT EXISTS (SELECT 1 FROM ${into} t WHERE t.Id = ${table}.Id)` }),
      true,
    ],
    [
      "a join to the target by its key",
      (table, into) =>
        querySource({
          sql: `SELECT s.* FROM ${table} s LEFT JOIN ${into} t ON t.Id = s.Id WHERE t.Id IS NULL`,
          key: "Id",
        }),
      true,
    ],
    [
      "a join to the target by another column",
      (table, into) =>
        querySource({
          sql: `SELECT s.* FROM ${table} s LEFT JOIN ${into} t ON t.N = s.N WHERE t.N IS NULL`,
          key: "Id",
        }),
      false,
    ],
  ])("%s", async (_, sourceOf, isAllowed) => {
    const [table, into] = [await numbered(9), await scratch.createTable("Id int, N int")];
    const { task } = await scratch.load(sourceOf(table, into), { table: into }, { producerBatchSize: 2 });
    expect([task.state, await count(into)]).toEqual(isAllowed ? ["completed", 9] : ["failed", 0]);
  });

  test("a numbering of the rows that it has yet to number", async () => {
    const table = await numbered(9);
    const source = querySource({
      sql: `SELECT Id, ROW_NUMBER() OVER (ORDER BY Id) AS N FROM ${table} WHERE N = 0`,
      key: "Id",
    });
    expect((await scratch.load(source, { table, mode: "update" })).error).toContain("reads across rows");
  });
});

test("a sync gives every row to a copy that was made again since its last run", async () => {
  const columns = "Id int NOT NULL PRIMARY KEY, N int, Stamp datetime2";
  const [from, table] = [
    await scratch.filled(`${columns} NOT NULL`, ["1, 0, '2026-01-01T00:00:00'", "2, 0, '2026-02-01T00:00:00'"]),
    await scratch.createTable(columns),
  ];
  const { queue, task } = await scratch.load(
    changeSource({ table: from, changedBy: "Stamp" }),
    { table, mode: "upsert" },
    { exclusive: true },
  );
  for (const sql of [`DROP TABLE ${table}`, `CREATE TABLE ${table} (${columns})`]) await scratch.database.query(sql);
  await queue.enqueue(task.recordType);
  await queue.drain();
  expect(await count(table)).toBe(2);
});

test.each([
  ["a load", (table, into) => ({ source: tableSource({ table }), sink: tableSink({ table: into }) })],
  ["a copy", (table, into) => ({ steps: copyRows({ table, into }) })],
])("%s that is paused in its last step notices a table that is made again meanwhile", async (_, definitionOf) => {
  const [table, into] = [await numbered(3), await scratch.createTable("Id int, N int")];
  const queue = scratch.queue([defineProcessor({ recordType: "Job", ...definitionOf(table, into) })]);
  const id = await queue.enqueue("Job");
  const { checkpoint } = ClaimedTask.prototype;
  const pausing = vi.spyOn(ClaimedTask.prototype, "checkpoint").mockImplementation(async function (...saved) {
    await queue.pause(id);
    return checkpoint.apply(this, saved);
  });
  await queue.drain().finally(() => pausing.mockRestore());
  expect([(await queue.get(id)).state, await count(into)]).toEqual(["paused", 3]);

  for (const sql of [`DROP TABLE ${into}`, `CREATE TABLE ${into} (Id int, N int)`]) await scratch.database.query(sql);
  await queue.resume(id);
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "failed", lastError: { code: "changed" } });
});

describe("range steps do what one statement would, though they read what they change", () => {
  test("in a child that goes with it", async () => {
    const [table, child] = [await numbered(4), await numbered(4)];
    const steps = deleteRows({
      table,
      where: `Id < 2 + (SELECT MIN(Id) FROM ${child})`,
      children: [{ table: child, on: "Id" }],
    });
    await scratch.run({ steps, producerBatchSize: 1 });
    expect([await count(table), await count(child)]).toEqual([2, 2]);
  });

  test("through a view", async ({ onTestFinished }) => {
    const table = await numbered(9);
    await scratch.database.query(`CREATE VIEW ${table}Oldest AS SELECT MIN(Id) AS Id FROM ${table}`);
    onTestFinished(() => scratch.database.query(`DROP VIEW ${table}Oldest`));
    const where = `Id < 3 + (SELECT Id FROM ${table}Oldest)`;
    await scratch.run({ steps: deleteRows({ table, where }), producerBatchSize: 2 });
    expect(await count(table)).toBe(6);
  });

  test("in their target", async () => {
    const [table, into] = [await numbered(9), await scratch.createTable("Id int, N int")];
    const copy = (column) =>
      scratch.run({
        steps: copyRows({ table, into, where: `${column} NOT IN (SELECT ${column} FROM ${into})` }),
        producerBatchSize: 2,
      });
    expect([(await copy("N")).task.completedCount, (await copy("Id")).task.completedCount]).toEqual([9, 0]);
  });
});

test.skipIf(onSqlServer)(
  "a sync does not page by a stamp that many rows share, which SQLite would sort for every page",
  async () => {
    const table = await scratch.filled(
      "Code TEXT NOT NULL PRIMARY KEY, Stamp datetime2 NOT NULL",
      range(300).map((n) => `'c${n}', '2026-01-01T00:00:00'`),
    );
    await scratch.database.query(`CREATE INDEX ${table}Stamp ON ${table} (Stamp)`);
    const source = changeSource({ table, changedBy: "Stamp" });
    const orders = [];
    const fetch = (context) => orders.push(JSON.parse(context.cursor)?.order) && source.fetch(context);
    const { queue, task } = await scratch.run({
      source: { ...source, fetch },
      handle() {},
      exclusive: true,
      producerBatchSize: 200,
    });
    await queue.enqueue(task.recordType);
    await queue.drain();
    expect(orders).toEqual([undefined, "key", undefined, "key"]);
  },
);
