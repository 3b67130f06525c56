import { expect, test } from "vitest";
import { changeSource, defineProcessor, openDatabase, tableSink, tableSource } from "../../../shared/index.js";
import { runProcessor } from "../../../shared/testing/index.js";
import { numbers, range } from "../../support/harness.js";
import { either, IDENTITY, LONG_TEXT, useTables } from "../support.js";

const scratch = useTables();
const PRICES = "Id int NOT NULL PRIMARY KEY, Price int NOT NULL CHECK (Price >= 0)";
const oldPrices = () => scratch.filled(PRICES, ["1, 10", "50, 10"]);
const OLD = [
  [1, 10],
  [50, 10],
];
const priced = (ids, Price = 20) => ids.map((Id) => ({ Id, Price }));
const keptRows = async () =>
  (
    await Promise.all(
      ["KeptRows", "KeptEntries"].map((name) => scratch.column(`SELECT COUNT(*) FROM ${scratch.tasks}${name}`)),
    )
  ).flat();
const SMALL = { producerBatchSize: 2 };

test.each([
  [{ mode: "replace" }, range(5).map((id) => [id, 20]), 5],
  [{ mode: "upsert", atomic: true }, [...range(5).map((id) => [id, 20]), [50, 10]], 5],
  [
    { mode: "update", atomic: true },
    [
      [1, 20],
      [50, 10],
    ],
    1,
  ],
])(
  "with %j the table is as it was until the source has ended, through a resume at every page",
  async (options, rows, completedCount) => {
    const table = await oldPrices();
    const seen = new Set();
    const processor = defineProcessor({
      recordType: "Load",
      source: numbers(5),
      async transform(Id) {
        seen.add(JSON.stringify(await scratch.rows(table)));
        return { Id, Price: 20 };
      },
      sink: tableSink({ table, ...options }),
    });
    const { task } = await runProcessor(processor, {
      database: scratch.database,
      schemaName: scratch.schemaName,
      limits: [1],
    });
    expect(task).toMatchObject({ state: "completed", readCount: 5, completedCount, droppedCount: 5 - completedCount });
    expect([[...seen], await scratch.rows(table), await keptRows()]).toEqual([[JSON.stringify(OLD)], rows, [0, 0]]);
  },
);

test("a row that only the table can refuse is set aside by its place, as in a plain load", async () => {
  const records = [...priced([2, 3]), { Id: 4, Price: -1 }, { Id: "x", Price: 1 }, ...priced([2, 6, 7, 7])];
  const outcomes = [];
  for (const atomic of [false, true]) {
    const table = await oldPrices();
    const { task, rejected } = await scratch.write(records, { table, atomic }, { ...SMALL, maxRejected: 4 });
    const aside = rejected.map(({ position, record }) => [position, record]).sort();
    outcomes.push([task.state, task.completedCount, aside, await scratch.rows(table)]);
  }
  expect(outcomes[1]).toEqual(outcomes[0]);
  expect(outcomes[1][2].map(([position]) => position)).toEqual([3, 4, 5, 8]);
});

test("one bad row too many leaves the old rows, and a retry that allows it finishes", async () => {
  const table = await oldPrices();
  const { queue, id, error, task } = await scratch.write(priced([2, 3, 4, 2]), { table, mode: "replace" }, SMALL);
  expect([error, task.completedCount, await scratch.rows(table)]).toEqual([
    expect.stringMatching(/^Line 4|^Record 4/),
    0,
    OLD,
  ]);
  await queue.tune(id, { maxRejected: 1 });
  await queue.retry(id);
  await queue.drain();
  expect(await scratch.rows(table)).toEqual([2, 3, 4].map((id) => [id, 20]));
});

test("a task that starts over writes each row once, and one that is removed leaves nothing", async () => {
  const table = await scratch.createTable("Id int");
  let failures = 2;
  const transform = (Id) => (Id === 5 && failures-- > 0 ? Promise.reject(new Error("Not yet.")) : { Id });
  const load = () => scratch.load(numbers(6), { table, atomic: true }, { ...SMALL, transform });
  const [first, second] = [await load(), await load()];
  await first.queue.remove(first.id);
  expect(await keptRows()).toEqual([2, 2]);
  await second.queue.retry(second.id, { cursor: null });
  await second.queue.drain();
  expect((await scratch.rows(table)).flat()).toEqual(range(6));
});

test.each([
  ["no record", []],
  ["only bad records", [{ Id: 1, Price: -1 }]],
])("a replace with %s is refused, unless it may empty the table", async (_, records) => {
  const table = await oldPrices();
  const replace = (more) => scratch.write(records, { table, mode: "replace", ...more }, { maxRejected: 1 });
  expect([(await replace()).error, await scratch.rows(table)]).toEqual([expect.stringContaining("`allowEmpty`"), OLD]);
  expect([(await replace({ allowEmpty: true })).task.state, await scratch.rows(table)]).toEqual(["completed", []]);
});

test.each([
  ["ON DELETE CASCADE", /would change .* too, through a foreign key/],
  ["ON DELETE SET NULL", /would change .* too, through a foreign key/],
  ["", /cannot be replaced, since rows of .* refer to them/],
])("a replace is refused where another table refers to it %s", async (rule, message) => {
  const table = await oldPrices();
  const child = await scratch.filled(`Id int REFERENCES ${table} (Id) ${rule}`, ["1"]);
  expect((await scratch.write(priced([1]), { table, mode: "replace" })).error).toMatch(message);
  expect([await scratch.rows(table), await scratch.rows(child)]).toEqual([OLD, [[1]]]);
});

test("defaults, NULL, bytes and every digit wait unchanged, and the table's trigger sees each row go", async () => {
  const table = await scratch.createTable(
    `Id ${IDENTITY}, Big bigint, Bytes varbinary(9), Note ${LONG_TEXT} DEFAULT 'none', Ratio float`,
  );
  const log = await scratch.createTable("Id int");
  await scratch.database.query(`INSERT INTO ${table} (Big) VALUES (1)`);
  await scratch.database.query(
    either(
      `CREATE TRIGGER ${table}_gone ON ${table} AFTER DELETE AS INSERT INTO ${log} SELECT Id FROM deleted`,
      `CREATE TRIGGER ${table}_gone AFTER DELETE ON ${table} BEGIN INSERT INTO ${log} VALUES (old.Id); END`,
    ),
  );
  const records = [
    { Big: 9007199254740993n, Bytes: Buffer.from([0, 255]), Note: null, Ratio: 0.1 + 0.2 },
    { Big: null, Bytes: null, Ratio: null },
  ];
  await scratch.write(records, { table, mode: "replace" });
  expect((await scratch.read({ table, columns: ["Big", "Bytes", "Note", "Ratio"] })).records).toEqual([
    { ...records[0], Big: either("9007199254740993", 9007199254740993n) },
    { ...records[1], Note: "none" },
  ]);
  expect(await scratch.rows(log)).toEqual([[1]]);
});

test("an atomic upsert can be undone, and a replace says that it cannot", async () => {
  const table = await oldPrices();
  const { queue, id } = await scratch.write(
    priced([1, 2, 3]),
    { table, mode: "upsert", atomic: true, undo: true },
    SMALL,
  );
  expect(await scratch.rows(table)).toHaveLength(4);
  await queue.undo(id);
  await queue.drain();
  expect(await scratch.rows(table)).toEqual(OLD);
  expect((await scratch.write(priced([1]), { table, mode: "replace", undo: true })).error).toMatch(
    /No undo can be kept/,
  );
});

test("a preview says that the rows would be replaced, and changes nothing", async () => {
  const table = await oldPrices();
  const sink = tableSink({ table, mode: "replace" });
  const processor = defineProcessor({
    recordType: "Load",
    source: numbers(3),
    transform: (Id) => ({ Id, Price: 1 }),
    sink,
  });
  expect((await scratch.queue([processor]).preview(processor)).summary).toMatch(/replace all the rows of T\d+/i);
  expect(await scratch.rows(table)).toEqual(OLD);
});

test("what could leave a wrong table is refused with nothing changed", async () => {
  const table = await oldPrices();
  const changing = await scratch.filled(`${PRICES}, At datetime2 NOT NULL`, ["7, 7, '2020-01-01T00:00:00'"]);
  const replace = { table, mode: "replace", ignore: ["At"] };
  const inner = tableSink(replace);
  const elsewhere = await openDatabase("sqlite::memory:");
  const errors = [
    await scratch.load(tableSource({ table, where: "Id = 1" }), replace),
    await scratch.load(changeSource({ table: changing, changedBy: "At" }), replace, { exclusive: true }),
    await scratch.write(priced([2]), replace, { transactional: false }),
    await scratch.write(priced([2]), { ...replace, database: elsewhere }, { transactional: undefined }),
    await scratch.run({ source: tableSource({ table: changing }), sink: { write: inner.write }, transactional: true }),
  ].map(({ error }) => error);
  await elsewhere.close();
  const whys = [
    /would overwrite/,
    /needs every row/,
    /needs transactional/,
    /queue's database/,
    /pass on its lifecycle/,
  ];
  expect([errors, await scratch.rows(table)]).toEqual([whys.map((why) => expect.stringMatching(why)), OLD]);
});

test("a table that refers to itself is replaced whatever the order of its rows, and only an orphan is set aside", async () => {
  const table = scratch.table("Staff");
  await scratch.database.query(
    `CREATE TABLE ${table} (Id int NOT NULL PRIMARY KEY, Boss int REFERENCES ${table} (Id))`,
  );
  const bossOf = (id) => ({ 4: 99, 3: 3 })[id] ?? (id === 9 ? null : id + 1);
  const processor = defineProcessor({
    recordType: "Staff",
    source: numbers(9),
    transform: (Id) => ({ Id, Boss: bossOf(Id) }),
    sink: tableSink({ table, mode: "replace" }),
    maxRejected: 1,
    ...SMALL,
  });
  const { task } = await runProcessor(processor, { database: scratch.database, schemaName: scratch.schemaName });
  expect(task).toMatchObject({ state: "completed", completedCount: 8, rejectedCount: 1 });
  expect(await scratch.rows(table)).toEqual([1, 2, 3, 5, 6, 7, 8, 9].map((id) => [id, bossOf(id)]));
});

test.each([1, 3])(
  "a replace that failed at record %i does not take the place of a later one unasked",
  async (failsAt) => {
    const table = await oldPrices();
    let broken = true;
    const load = defineProcessor({
      ...{
        recordType: "Load",
        source: numbers(4),
        sink: tableSink({ table, mode: "replace" }),
        maxAttempts: 1,
        ...SMALL,
      },
      transform: (Id, { parameters: Price }) =>
        broken && Id === failsAt ? Promise.reject(new Error("boom")) : { Id, Price },
    });
    const queue = scratch.queue([load]);
    const pricesAfter = async (step) => {
      await step;
      await queue.drain();
      return scratch.column(`SELECT DISTINCT Price FROM ${table}`);
    };
    const monday = await queue.enqueue(load, { parameters: 1 });
    await queue.drain();
    broken = false;
    expect(await pricesAfter(queue.enqueue(load, { parameters: 2 }))).toEqual([2]);
    expect(await pricesAfter(queue.retryAll({ state: "failed" }))).toEqual([2]);
    expect((await queue.get(monday)).lastError.message).toContain("A load that began after this one has replaced");
    expect(await pricesAfter(queue.retry(monday, { cursor: null, repeatWrites: true }))).toEqual([1]);
  },
);
