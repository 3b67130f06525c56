import { expect, test } from "vitest";
import { changeSource } from "../../../shared/index.js";
import { gate, onSqlServer, range } from "../../support/harness.js";
import { at, useTwoDatabases } from "./support.js";

const scratch = useTwoDatabases();
const { sql } = scratch;
const COLUMNS = "Id int NOT NULL PRIMARY KEY, N int, UpdatedAt datetime2(3) NOT NULL";
const warnings = () => scratch.logs.filter(({ level }) => level === "warn").map(({ message }) => message);

async function stamped(seconds, { indexed = true, columns = COLUMNS } = {}) {
  const table = await scratch.filled(
    columns,
    seconds.map((second, index) => `${index + 1}, 0, ${at(second)}`),
  );
  if (indexed) await sql(`CREATE INDEX by_time_${table.split(".").at(-1)} ON ${table} (UpdatedAt, Id)`);
  return { table, changedBy: "UpdatedAt", overlapMilliseconds: 0 };
}

test.each([true, false])(
  "every row at first, then the changed ones, through ties and pages (index: %s)",
  async (indexed) => {
    const options = await stamped(range(9), { indexed });
    const sync = scratch.syncer(options, { producerBatchSize: 2 });

    expect((await sync()).ids).toEqual(range(9));
    expect((await sync()).ids).toEqual([9]);
    await sql(`UPDATE ${options.table} SET UpdatedAt = ${at(20)} WHERE Id <= 5`);
    await sql(`UPDATE ${options.table} SET UpdatedAt = ${at(30)} WHERE Id = 1`);
    expect((await sync()).ids).toEqual(indexed ? [9, 2, 3, 4, 5, 1] : [1, 2, 3, 4, 5, 9]);
    expect((await sync()).ids).toEqual([1]);
    expect(warnings().some((text) => text.includes("Create an index on 'UpdatedAt'"))).toBe(!indexed);
  },
);

test.each(["datetime", "datetime2(7)", "datetimeoffset(3)"])(
  "a late commit is caught within the overlap, on %s",
  async (type) => {
    const options = await stamped([1, 100], { columns: COLUMNS.replace("datetime2(3)", type) });
    const sync = scratch.syncer({ ...options, overlapMilliseconds: 10_000, columns: ["Id"] }, { producerBatchSize: 1 });
    await sync();
    await sql(`INSERT INTO ${options.table} VALUES (3, 0, ${at(90)}), (4, 0, ${at(89)})`);

    expect((await sync()).records).toEqual([{ Id: 3 }, { Id: 2 }]);
  },
);

test("a time in the future does not carry the mark past later changes", async () => {
  const options = await stamped([1]);
  await sql(`INSERT INTO ${options.table} VALUES (2, 0, '2999-01-01T00:00:00')`);
  const sync = scratch.syncer(options);
  await sync();
  await sql(`INSERT INTO ${options.table} VALUES (3, 0, ${onSqlServer ? "SYSUTCDATETIME()" : "CURRENT_TIMESTAMP"})`);

  expect((await sync()).ids).toEqual([3, 2]);
});

test("a run that fails part of the way leaves the mark where it was", async () => {
  const options = await stamped([1]);
  const sync = scratch.syncer(options, { producerBatchSize: 1 });
  await sync();
  await sql(`INSERT INTO ${options.table} VALUES (2, 0, ${at(2)}), (3, 0, ${at(3)})`);
  const handle = ({ Id }) => (Id === 3 ? Promise.reject(new Error("Down.")) : undefined);

  expect((await sync({}, { handle })).task.state).toBe("failed");
  expect((await sync()).ids).toEqual([1, 2, 3]);
});

test("an empty table, and one whose times are the earliest there are, sync too", async () => {
  const table = await scratch.createTable(COLUMNS);
  const sync = scratch.syncer({ table, changedBy: "UpdatedAt" });
  expect((await sync()).task.state).toBe("completed");
  await sql(`INSERT INTO ${table} VALUES (1, 0, '0001-01-01T00:00:00')`);

  expect([(await sync()).ids, (await sync()).ids]).toEqual([[1], [1]]);
});

test("a mark is not used for another table, database, column or selection", async () => {
  const options = await stamped([1, 2, 3]);
  const other = await stamped([1, 2, 3]);
  await sql(`ALTER TABLE ${other.table} ADD SeenAt datetime2(3) NOT NULL DEFAULT ${at(0)}`);
  const { database } = await scratch.createCopy(options.table, COLUMNS, [`1, 0, ${at(0)}`, `2, 0, ${at(1)}`]);
  const sync = scratch.syncer({ ...options, columns: ["Id"] });
  const idsAfter = async (before, now) => (await sync(before)) && (await sync(now)).ids;
  const where = "Id <= @most";

  expect(await idsAfter({}, other)).toEqual([1, 2, 3]);
  expect(await idsAfter(other, { ...other, changedBy: "SeenAt" })).toEqual([1, 2, 3]);
  expect(await idsAfter({}, { database })).toEqual([1, 2]);
  expect(await idsAfter({ where, values: { most: 1 } }, { where, values: { most: 2 } })).toEqual([1, 2]);
  expect(await idsAfter({}, { columns: ["Id", "N"] })).toEqual([1, 2, 3]);
  expect(await idsAfter({}, { values: { unused: 1 } })).toEqual([3]);
  expect(warnings()).toContainEqual(expect.stringContaining("the saved mark was for the changedBy 'updatedat'"));
});

test("an operator's null starts again, and any other state is refused", async () => {
  const sync = scratch.syncer(await stamped([1, 2]));
  const { queue, task } = await sync();
  await queue.setState(task.recordType, undefined, null);
  expect((await sync()).ids).toEqual([1, 2]);
  await queue.setState(task.recordType, undefined, { since: 5 });
  expect((await sync()).error).toContain('the state {"since":5} is not one that it saved');
});

test("a wrong changedBy, and a missing exclusive, are refused by name", async () => {
  const table = await scratch.createTable(`${COLUMNS}, Maybe datetime2(3), Amount int NOT NULL`);
  const errorOf = async (changedBy, more) => (await scratch.syncer({ table, changedBy })({}, more)).error;

  expect(await errorOf("Maybe")).toMatch(/column 'Maybe' .* allows NULL/);
  expect(await errorOf("Amount")).toMatch(/column 'Amount' .* is int/);
  expect(await errorOf("Nothing")).toContain("has no column 'Nothing'");
  expect(await errorOf("UpdatedAt", { exclusive: undefined })).toContain("needs `exclusive`");
  expect(() => changeSource({ table, changedBy: "N", overlapMilliseconds: -1 })).toThrow("overlapMilliseconds");
});

test("a preview shows the rows and saves no mark", async () => {
  const sync = scratch.syncer(await stamped([1, 2]));
  const { queue, task } = await sync();
  const state = await queue.getState(task.recordType);

  expect((await queue.preview(task.recordType)).changes.at(-1).after.Id).toBe(2);
  expect(await queue.getState(task.recordType)).toEqual(state);
});

test.skipIf(onSqlServer)(
  "SQLite's spellings of a time may be mixed, and one that does not sort is refused",
  async () => {
    const options = await stamped([5, 10]);
    const sync = scratch.syncer(options, { producerBatchSize: 1 });
    await sync();
    await sql(`INSERT INTO ${options.table} VALUES (3, 0, '2026-01-01 00:00:11'), (4, 0, '2026-01-01T00:00:10.000Z')`);
    expect((await sync()).ids).toEqual([3, 2, 4]);
    await sql(`INSERT INTO ${options.table} VALUES (5, 0, 1767225700)`);
    expect((await sync()).error).toContain("holds 1767225700");
  },
);

test.runIf(onSqlServer)("on a rowversion, a transaction that is open across a sync is not missed", async ({ skip }) => {
  await sql("SELECT MIN_ACTIVE_ROWVERSION() AS Lowest").catch((error) => {
    if (!/min_active_rowversion/i.test(error.message)) throw error;
    skip("This server has no MIN_ACTIVE_ROWVERSION()");
  });
  const table = await scratch.createTable("Id int NOT NULL PRIMARY KEY, N int, Version rowversion NOT NULL");
  await sql(`CREATE INDEX by_version ON ${table} (Version)`);
  const insert = (...ids) => sql(`INSERT INTO ${table} (Id, N) VALUES ${ids.map((id) => `(${id}, 0)`).join(", ")}`);
  const sync = scratch.syncer({ table, changedBy: "Version" }, { producerBatchSize: 2 });
  const given = [];
  // Anyone's open transaction on the server holds a sync back, so it may take more than one.
  const syncAgain = async () => {
    const { ids, error } = await sync();
    given.push(...ids, ...(error ? [error] : []));
    return given;
  };
  await insert(1, 2, 3);
  await expect.poll(syncAgain).toEqual([1, 2, 3]);

  const [written, mayCommit] = [gate(), gate()];
  const late = scratch.database.transaction(async () => {
    await insert(4, 5, 6);
    written.open();
    await mayCommit.opened;
  });
  try {
    await written.opened;
    await insert(7);
    expect(await syncAgain()).toEqual([1, 2, 3]);
  } finally {
    mayCommit.open();
    await late;
  }
  await expect.poll(syncAgain).toEqual(range(7));
  expect(await syncAgain()).toEqual(range(7));
});

test("the mark waits for a sink that delivers at the end, so the next run covers one that could not", async () => {
  const options = await stamped(range(3));
  const delivered = [];
  function sinkThat(finish) {
    const held = [];
    return {
      handle: undefined,
      sink: { write: (rows) => held.push(...rows), lifecycle: { finish: () => finish(held) } },
    };
  }
  const sync = scratch.syncer(options);
  const works = () => sinkThat((rows) => void delivered.push(rows.map(({ Id }) => Id)));

  expect(
    (
      await sync(
        {},
        sinkThat(() => Promise.reject(new Error("Disk full"))),
      )
    ).error,
  ).toBe("Disk full");
  await sync({}, works());
  await sync({}, works());

  expect(delivered).toEqual([[1, 2, 3], [3]]);
});

test("a run whose where changed halfway leaves the next one every row", async () => {
  const options = await stamped(range(6));
  const given = [];
  const queueWith = (where, handle) =>
    scratch.queue([
      {
        recordType: "Sync",
        exclusive: true,
        maxAttempts: 1,
        producerBatchSize: 2,
        source: changeSource({ ...options, where }),
        handle,
      },
    ]);
  const stopping = queueWith(undefined, ({ Id }) => Id > 2 && Promise.reject(new Error("Deployed")));
  const id = await stopping.enqueue("Sync");
  await stopping.drain();
  await stopping.retry(id, { acceptChange: true });
  await queueWith("Id = 6", () => {}).drain();

  await stopping.enqueue("Sync");
  await queueWith(undefined, ({ Id }) => given.push(Id)).drain();

  expect([(await stopping.get(id)).state, given]).toEqual(["completed", range(6)]);
});
