import { expect, test } from "vitest";
import { compareTables } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { loadRecipe } from "../../support/recipes.js";
import { at, useTwoDatabases } from "./support.js";

const scratch = useTwoDatabases();
const { sql } = scratch;
const COLUMNS = "Id int NOT NULL PRIMARY KEY, N int NOT NULL, UpdatedAt datetime2(3) NOT NULL";

async function startRecipe(count) {
  const table = scratch.table(`Orders${count}`);
  await sql(`CREATE TABLE ${table} (${COLUMNS})`);
  await sql(`INSERT INTO ${table} VALUES ${range(count).map((id) => `(${id}, 0, ${at(1000 * id)})`)}`);
  scratch.dropLater(table);
  const { syncOrders } = await loadRecipe("docs/sync.md", "Keep a copy equal", { '"Orders"': JSON.stringify(table) });
  const { copy, expectEqual } = scratch.syncing(table);
  const sync = { ...syncOrders(scratch.second), schedule: undefined };
  const mend = { recordType: "Mend", steps: compareTables({ table, with: copy, mend: true }) };
  const queue = scratch.queue([sync, mend]);
  async function run(...processors) {
    const ids = [];
    for (const { recordType } of processors) ids.push(await queue.enqueue(recordType));
    await queue.drain();
    const tasks = await Promise.all(ids.map((id) => queue.get(id)));
    expect(tasks).toMatchObject(ids.map(() => ({ state: "completed" })));
    return tasks[0];
  }
  await run(sync);
  return { table, sync, mend, run, expectEqual };
}

test("the recipe keeps a table equal through inserts, updates, deletes and late commits", async () => {
  const { table, sync, run, expectEqual } = await startRecipe(5);
  await sql(`UPDATE ${table} SET N = 1, UpdatedAt = ${at(4990)} WHERE Id = 1`);
  await sql(`DELETE FROM ${table} WHERE Id = 2`);
  await sql(`INSERT INTO ${table} VALUES (8, 0, ${at(10)})`);
  expect((await run(sync)).result).toMatchObject({ inserted: 1, updated: 1, deleted: 1 });
  await expectEqual();
});

test("mend and the sync run beside a live writer, and the copy ends equal", async () => {
  const { table, sync, mend, run, expectEqual } = await startRecipe(40);
  let writing = true;
  const writer = (async () => {
    for (let n = 1; writing; n++) {
      await sql(`UPDATE ${table} SET N = ${n}, UpdatedAt = ${at(50_000 + n)} WHERE Id = ${1 + ((n * 7) % 40)}`);
      await sql(`INSERT INTO ${table} VALUES (${100 + n}, 0, ${at(50_000 + n)})`);
      await sql(`DELETE FROM ${table} WHERE Id = ${97 + n}`);
      await new Promise(setImmediate);
    }
  })();
  try {
    for (let round = 0; round < 3; round++) await run(mend, sync);
  } finally {
    writing = false;
    await writer;
  }
  await run(sync);
  await expectEqual();
});
