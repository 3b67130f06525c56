import { expect, test } from "vitest";
import { jsonLinesSource } from "../../../shared/index.js";
import { onSqlServer } from "../../support/harness.js";
import { either, IDENTITY, saved, useTables } from "../support.js";

const scratch = useTables();

/** Invoices, their lines, and the taxes of those. Each level's key is numbered by the database. */
async function invoices(id = IDENTITY, reference = "int") {
  const table = await scratch.createTable(
    `Id ${id}, Number varchar(9) NOT NULL UNIQUE, Note varchar(9) DEFAULT 'none'`,
  );
  const lines = await scratch.createTable(
    `Id ${IDENTITY}, InvoiceId ${reference} NOT NULL REFERENCES ${table} (Id), Item varchar(9) NOT NULL CHECK (Item <> 'bad')`,
  );
  const taxes = await scratch.createTable(`LineId int NOT NULL REFERENCES ${lines} (Id), Rate decimal(9, 3)`);
  const children = { lines: { table: lines, on: "InvoiceId", children: { taxes: { table: taxes, on: "LineId" } } } };
  async function all() {
    const rows = await scratch.database.query(
      `SELECT i.Number, l.Item, CAST(t.Rate AS float) AS Rate FROM ${table} i LEFT JOIN ${lines} l ON l.InvoiceId = i.Id
       LEFT JOIN ${taxes} t ON t.LineId = l.Id ORDER BY i.Number, l.Id, t.Rate`,
    );
    return rows.map((row) =>
      Object.values(row)
        .filter((value) => value !== null)
        .join(" "),
    );
  }
  return { sink: { table, children, key: "Number" }, lines, all };
}

const line = (Item, ...rates) => ({ Item, taxes: rates.map((Rate) => ({ Rate })) });
const FIRST = [
  { Number: "A", lines: [line("pen", 1, 2), line("ink")] },
  { Number: "B", Note: "x", lines: [] },
  { Number: "C", lines: [line("cap", 3)] },
];
const LOADED = ["A pen 1", "A pen 2", "A ink", "B", "C cap 3"];

test.each([{}, { atomic: true }, { mode: "upsert" }, { mode: "replace" }])(
  "generated keys pass down two levels, with %j",
  async (options) => {
    const { sink, all } = await invoices();
    const { task } = await scratch.write(FIRST, { ...sink, ...options }, { producerBatchSize: 2 });
    expect([task.state, task.completedCount, await all()]).toEqual(["completed", 3, LOADED]);
  },
);

test("a key from a default passes down, and so does one that some records bring", async () => {
  const byDefault = await invoices(
    either(
      "uniqueidentifier NOT NULL PRIMARY KEY DEFAULT NEWID()",
      "TEXT NOT NULL PRIMARY KEY DEFAULT (hex(randomblob(8)))",
    ),
    either("uniqueidentifier", "TEXT"),
  );
  await scratch.write(FIRST, byDefault.sink);
  const mixed = await invoices();
  await scratch.write(FIRST.with(0, { ...FIRST[0], Id: 70 }), mixed.sink);
  expect([await byDefault.all(), await mixed.all()]).toEqual([LOADED, LOADED]);
});

test.each([1, 1000])(
  "an upsert replaces a list, removes it for [] or null, and leaves an absent one, in pages of %i",
  async (producerBatchSize) => {
    const { sink, all } = await invoices();
    await scratch.write([...FIRST, { Number: "D", lines: [line("old")] }, { Number: "E", lines: [line("old")] }], sink);
    const records = [
      { Number: "A", lines: [line("first", 8)] },
      { Number: "C", Note: "new" },
      { Number: "A", lines: [line("last", 9)] },
      { Number: "A" },
      { Number: "D", lines: [] },
      { Number: "E", lines: null },
      { Number: "F", lines: [line("new")] },
    ];
    await scratch.write(records, { ...sink, mode: "upsert" }, { producerBatchSize });
    expect(await all()).toEqual(["A last 9", "B", "C cap 3", "D", "E", "F new"]);
  },
);

test("an update drops a record that matches no row with its lists, and a replace leaves only the new ones", async () => {
  const { sink, all } = await invoices();
  await scratch.write(FIRST, sink);
  const records = ["C", "Z"].map((number) => ({ Number: number, lines: [line("new")] }));
  const { task } = await scratch.write(records, { ...sink, mode: "update" });
  expect([task.droppedCount, await all()]).toEqual([1, [...LOADED.slice(0, 4), "C new"]]);
  await scratch.write(records, { ...sink, mode: "replace" });
  expect(await all()).toEqual(["C new", "Z new"]);
});

test.each([{ mode: "upsert" }, { mode: "upsert", atomic: true }])(
  "a bad item rejects its own record, whole, with %j",
  async (options) => {
    const { sink, all } = await invoices();
    await scratch.write(FIRST, sink);
    const records = [
      { Number: "A", Note: "new", lines: [line("fine"), line("bad")] },
      { Number: "D", lines: [line("fine")] },
      { Number: "C", lines: [line("fine", "many")] },
      { Number: "E", lines: "none" },
    ];
    const { rejected } = await scratch.write(records, { ...sink, ...options }, { maxRejected: 3 });
    expect(await all()).toEqual([...LOADED, "D fine"]);
    const errors = Object.fromEntries(rejected.map(({ position, error }) => [position, error]));
    expect(errors).toEqual({
      1: expect.stringMatching(/check/i),
      3: expect.stringMatching(/^Item 1 of 'lines': Item 1 of 'taxes': Column 'Rate'/),
      4: expect.stringContaining("is not a list"),
    });
    expect(await scratch.column(`SELECT Note FROM ${sink.table} WHERE Number = 'A'`)).toEqual(["none"]);
  },
);

test("a table may hold its own lists, and a key may have several columns", async () => {
  const table = await scratch.createTable("Shop int NOT NULL, Id int NOT NULL, Above int, PRIMARY KEY (Shop, Id)");
  const below = (children) => ({ below: { table, on: ["Shop", "Above"], children } });
  const sink = { table, mode: "upsert", children: below(below()) };
  const tree = (Shop, leaf) => ({ Shop, Id: 1, below: [{ Id: 2, below: [{ Id: leaf }] }] });
  await scratch.write([tree(1, 3), tree(2, 3)], sink);
  await scratch.write([tree(1, 4)], sink);
  expect((await scratch.rows(table)).map(String).sort()).toEqual(["1,1,", "1,2,1", "1,4,2", "2,1,", "2,2,1", "2,3,2"]);
});

test("text in a list that the file leaves in doubt stops the task", async () => {
  const { sink, all } = await invoices();
  const file = saved(
    ["2.000", "17,25"].map((rate, at) => JSON.stringify({ Number: `N${at}`, lines: [line("a", rate)] })).join("\n"),
  );
  const { error } = await scratch.load(jsonLinesSource({ file }), sink, { producerBatchSize: 1 });
  expect([error, await all()]).toEqual([expect.stringContaining("is ambiguous"), []]);
});

test("lists that could not be written rightly are refused before any row", async () => {
  const { sink, lines, all } = await invoices();
  await scratch.write(FIRST, sink);
  const other = await scratch.createTable(`LineId int REFERENCES ${lines} (Id) ON DELETE CASCADE`);
  const errorOf = async (options, records = FIRST) => (await scratch.write(records, { ...sink, ...options })).error;
  expect(await errorOf({ mode: "upsert" })).toMatch(/would change .* too, through a foreign key/);
  expect(await errorOf({ mode: "upsert", key: "Note" })).toMatch(/must be unique/);
  expect(await errorOf({ children: { lines: { table: other, on: "LineId" } } })).toMatch(/refers to .* and not to/);
  expect(await errorOf({ children: { a: sink.children.lines, b: sink.children.lines } })).toMatch(
    /could not be told apart/,
  );
  expect(await errorOf({ undo: true })).toMatch(/No undo can be kept/);
  expect(await errorOf({}, [{ Number: "N", lines: [{ Colour: "red" }] }])).toMatch(/no column 'Colour'/);
  expect(await all()).toEqual(LOADED);
});

test.skipIf(!onSqlServer)("a parent with a trigger still passes its key down", async () => {
  const { sink, all } = await invoices();
  const log = await scratch.createTable("Id int IDENTITY(500, 1), Number varchar(9)");
  await scratch.database.query(
    `CREATE TRIGGER ${sink.table}_log ON ${sink.table} AFTER INSERT AS INSERT INTO ${log} (Number) SELECT Number FROM inserted`,
  );
  await scratch.write(FIRST, sink);
  expect(await all()).toEqual(LOADED);
});
