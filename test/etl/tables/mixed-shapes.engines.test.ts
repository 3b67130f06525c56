import fc from "fast-check";
import tedious from "tedious";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { tableSink } from "../../../shared/index.js";
import { onSqlServer, range } from "../../support/harness.js";
import { either, IDENTITY, newClaim, useTables } from "../support.js";

const scratch = useTables();
const MODES = ["insert", "upsert", "update"];
const IGNORING_CASE = either("Latin1_General_CI_AS", "NOCASE");
const ITEMS = "Id int NOT NULL PRIMARY KEY, Name nvarchar(10) NULL DEFAULT 'none', Stock int NULL DEFAULT 7";

/** Writes batches with no queue, so that every request is the sink's own. */
function writerFor(options) {
  const sink = tableSink(options);
  const context = { ...newClaim(), database: scratch.database };
  return (records) => sink.write(records, context);
}

describe("records of mixed shapes end as if written in turn", () => {
  const DEFAULTS = { Name: "none", Stock: 7, Note: null };
  const anyRecord = fc.record(
    {
      Sku: fc.constantFrom("a", "A", "b", "B", "c", "d", "e"),
      Name: fc.constantFrom("x", "y", "", null, undefined),
      Stock: fc.option(fc.nat(99)),
      Note: fc.option(fc.nat(99)),
    },
    { requiredKeys: ["Sku"], noNullPrototype: true },
  );

  /** Changes `rows` one record at a time, and gives the number that `update` missed. */
  function writeInTurn(rows, mode, records) {
    let dropped = 0;
    for (const { Sku, ...fields } of records) {
      const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
      const match = mode !== "insert" && rows.find((row) => row.Sku.toLowerCase() === Sku.toLowerCase());
      if (match) Object.assign(match, given);
      else if (mode === "update") dropped++;
      else rows.push({ Sku, ...DEFAULTS, ...given });
    }
    return dropped;
  }

  test.for(MODES)("%s agrees with a model, in its values and in the order of its identity numbers", async (mode) => {
    const table = await scratch.createTable(`Id ${IDENTITY}, Sku nvarchar(5) COLLATE ${IGNORING_CASE} NOT NULL,
      Name nvarchar(10) NULL DEFAULT 'none', Stock int NULL DEFAULT 7, Note int NULL`);
    const write = writerFor({ table, mode, key: "Sku" });
    const batches = fc.array(fc.array(anyRecord, { minLength: 1, maxLength: 12 }), { minLength: 1, maxLength: 2 });
    const agrees = fc.asyncProperty(batches, async (batches) => {
      await scratch.database.query(
        `DELETE FROM ${table}; INSERT INTO ${table} (Sku, Name, Stock, Note) VALUES ('b', 'old', 1, 2)`,
      );
      const model = [{ Sku: "b", Name: "old", Stock: 1, Note: 2 }];
      for (const records of batches)
        expect(await write(records)).toEqual({ dropped: writeInTurn(model, mode, records) });
      expect(await scratch.database.query(`SELECT Sku, Name, Stock, Note FROM ${table} ORDER BY Id`)).toEqual(model);
    });
    await fc.assert(agrees, { seed: 7, numRuns: 30 });
  });

  test("a new key that comes twice keeps the first record's place, spelling and identity", async () => {
    const table = await scratch.createTable(
      `Id ${IDENTITY}, Sku nvarchar(5) COLLATE ${IGNORING_CASE} NOT NULL, Stock int`,
    );
    const write = writerFor({ table, mode: "upsert", key: "Sku" });
    await write(["a", "b", "A"].map((Sku, Stock) => ({ Sku, Stock })));
    await write([50, 60].map((Id) => ({ Id, Sku: "c", Stock: Id })));
    expect((await scratch.rows(table)).flat()).toEqual([1, "a", 2, 2, "b", 1, 50, "c", 60]);
  });

  test.for(["insert", "upsert"])("%s numbers a record after the identity that the one before it gave", async (mode) => {
    const table = await scratch.createTable(`Id ${IDENTITY}, Name nvarchar(5)`);
    const records = [{ Name: "a" }, { Id: 50, Name: "b" }, { Name: "c" }, { Id: 70, Name: "d" }, { Name: "e" }];
    await writerFor({ table, mode })(records);
    expect((await scratch.rows(table)).flat()).toEqual([1, "a", 50, "b", 51, "c", 70, "d", 71, "e"]);
  });

  test("a row may refer to the one before it, whatever their shapes", async () => {
    const table = scratch.table("Chain");
    await scratch.database.query(`CREATE TABLE ${table} (${ITEMS}, Parent int NULL REFERENCES ${table} (Id))`);
    await writerFor({ table })(range(4).map((Id) => ({ Id, Parent: Id - 1 || null, ...(Id % 2 && { Stock: 0 }) })));
    expect((await scratch.rows(table, "Id, Parent, Stock")).flat()).toEqual([1, null, 0, 2, 1, 7, 3, 2, 0, 4, 3, 7]);
  });

  test("an update may take a unique value that the record before it gave up", async () => {
    const columns = "Id int NOT NULL PRIMARY KEY, Seat int NOT NULL UNIQUE, Stock int";
    const table = await scratch.filled(columns, ["1, 1, 0", "2, 2, 0"]);
    await writerFor({ table, mode: "update" })([
      { Id: 1, Seat: 3 },
      { Id: 2, Seat: 1, Stock: 5 },
      { Id: 1, Seat: 2 },
    ]);
    expect((await scratch.rows(table)).flat()).toEqual([1, 2, 0, 2, 1, 5]);
  });

  test.runIf(onSqlServer).for(["insert", "upsert"])("%s keeps the widest value of each type whole", async (mode) => {
    const widest = [
      ["bigint", "-9223372036854775808"],
      ["decimal(38, 10)", `-${"9".repeat(28)}.${"9".repeat(10)}`],
      ["float", 0.1],
      ["bit", true],
      ["datetimeoffset(6)", "2026-01-31T14:30:00.123456+05:30"],
      ["uniqueidentifier", "ABCDEF00-0000-0000-0000-000000000001"],
      ["nvarchar(3)", "字字字"],
      ["varchar(3)", "été"],
      ["varchar(5000)", "a".repeat(5000)],
      ["nvarchar(max)", "字".repeat(40_000)],
      ["varbinary(2)", Buffer.of(0, 255)],
      ["varbinary(max)", Buffer.alloc(9000, 1)],
    ];
    const table = await scratch.createTable(`${ITEMS}, ${widest.map(([type], n) => `C${n} ${type} NULL`)}`);
    const values = Object.fromEntries(widest.map(([, value], n) => [`C${n}`, value]));
    const nulls = Object.fromEntries(widest.map((_, n) => [`C${n}`, null]));
    const write = writerFor({ table, mode });
    await write([
      { Id: 1, ...values },
      { Id: 2, Stock: 0 },
    ]);
    await write([
      { Id: 3, ...values },
      { Id: 4, ...nulls },
    ]);
    expect((await scratch.read({ table })).records).toMatchObject([values, nulls, values, nulls]);
  });

  test("every record of a batch may have a shape of its own", async () => {
    const bits = range(6, 0);
    const table = await scratch.createTable(
      `Id int NOT NULL PRIMARY KEY, ${bits.map((bit) => `C${bit} int DEFAULT 0`)}`,
    );
    const rows = range(64, 0).map((id) => [id, ...bits.map((bit) => (id >> bit) & 1)]);
    const toRecord = ([Id, ...set]) => ({
      Id,
      ...Object.fromEntries(set.map((on, bit) => [`C${bit}`, on || undefined])),
    });
    await writerFor({ table, mode: "upsert" })(rows.map(toRecord));
    expect(await scratch.rows(table)).toEqual(rows);
  });
});

describe("bad records among mixed shapes", () => {
  test.for(MODES)("%s names each by its own position, and writes the rest once", async (mode) => {
    const columns = "Id int NOT NULL PRIMARY KEY, Name nvarchar(3) DEFAULT '', Stock int DEFAULT 0 CHECK (Stock >= 0)";
    const blanks = range(9).map((id) => `${id}, '', 0`);
    const table = await (mode === "update" ? scratch.filled(columns, blanks) : scratch.createTable(columns));
    const records = range(9).map((Id) =>
      Id % 2 ? { Id, Stock: Id === 5 ? -1 : 1 } : { Id, Name: Id === 8 ? "long" : "ok" },
    );
    const { rejected } = await scratch.write(records, { table, mode }, { maxRejected: 2 });
    expect(rejected).toMatchObject([5, 8].map((position) => ({ position, record: records[position - 1] })));
    const written = await scratch.column(`SELECT Id FROM ${table} WHERE Stock = 1 OR Name = 'ok' ORDER BY Id`);
    expect(written).toEqual([1, 2, 3, 4, 6, 7, 9]);
  });

  test.runIf(onSqlServer)(
    "a character that a code page lacks is blamed on its own record and column",
    async (context) => {
      await scratch.skipOnBabelfish(context, "keeps any Unicode in a varchar");
      const narrow = "varchar(5) COLLATE Latin1_General_CI_AS DEFAULT ''";
      const write = writerFor({ table: await scratch.createTable(`A ${narrow}, B ${narrow}`) });
      const { reasons } = await write([{ A: "é" }, { B: "é" }, { A: "字" }, { B: "文" }]).catch((error) => error);
      expect(Object.fromEntries(reasons)).toEqual({
        2: expect.stringMatching(/^Column 'A' .* '字' has a character/),
        3: expect.stringMatching(/^Column 'B' .* '文' has a character/),
      });
    },
  );

  test.runIf(onSqlServer)("a broken constraint is reported once, and not for each record after it", async () => {
    const write = writerFor({ table: await scratch.filled(ITEMS, ["1, 'a', 1"]) });
    const error = await write([{ Id: 1 }, { Id: 2, Stock: 0 }, { Id: 2 }]).catch((error) => error);
    expect(error.message.match(/unique constraint|primary key constraint/gi)).toHaveLength(1);
  });

  test("a batch after one that was rolled back writes only its own rows", async () => {
    const table = await scratch.createTable(`${ITEMS}, Undone int`);
    const write = writerFor({ table });
    const pair = (Id) => [
      { Id, Undone: Id % 4 },
      { Id: Id + 1, Stock: 0 },
    ];
    for (const id of [1, 5]) {
      const undone = scratch.database.transaction(async () => {
        await write(pair(id));
        throw new Error("Changed my mind");
      });
      await expect(undone).rejects.toThrow("Changed my mind");
      await write(pair(id + 2));
    }
    expect((await scratch.rows(table, "Id")).flat()).toEqual([3, 4, 7, 8]);
  });
});

describe.runIf(onSqlServer)("round trips", () => {
  const MIXES = {
    "one shape": (Id) => ({ Id, Name: "a", Stock: 1 }),
    "every tenth lacks a field": (Id) => ({ Id, Name: "a", ...(Id % 10 && { Stock: 1 }) }),
    "each differs from the one before": (Id) => ({ Id, ...(Id % 2 && { Name: "a" }), ...(Id % 3 && { Stock: 1 }) }),
  };

  test.for(MODES)("%s takes three for a batch of 1,000, however its shapes are mixed", async (mode) => {
    const requests = vi.spyOn(tedious.Connection.prototype, "makeRequest");
    onTestFinished(() => requests.mockRestore());
    const counts = {};
    for (const [name, toRecord] of Object.entries(MIXES)) {
      const write = writerFor({ table: await scratch.createTable(ITEMS), mode });
      await scratch.database.transaction(async () => {
        // The first batch also reads the table's columns, and creates the staging table.
        await write(range(30).map(toRecord));
        requests.mockClear();
        await write(range(1000, 31).map(toRecord));
        counts[name] = requests.mock.calls.length;
      });
    }
    // The bulk load's announcement, its rows, and the statements that move them.
    expect(counts).toEqual(Object.fromEntries(Object.keys(MIXES).map((name) => [name, 3])));
  });
});
