import { expect, test } from "vitest";
import { range } from "../../support/harness.js";
import { loadRecipe } from "../../support/recipes.js";
import { at, useTwoDatabases } from "./support.js";

const scratch = useTwoDatabases();
const { sql } = scratch;
const COLUMNS = "Id int NOT NULL PRIMARY KEY, N int NOT NULL, UpdatedAt datetime2(3) NOT NULL";
const load = () => loadRecipe("docs/recipes.md", "Keep a copy of a table in step");

async function startRecipe(count) {
  const table = await scratch.filled(
    COLUMNS,
    range(count).map((id) => `${id}, 0, ${at(1000 * id)}`),
  );
  const copy = await scratch.createCopy(table, COLUMNS);
  const [sync, mend] = (await load()).keepEqual(table, scratch.second);
  const queue = scratch.queue([sync, mend].map((processor) => ({ ...processor, schedule: undefined })));
  async function run(...processors) {
    const ids = [];
    for (const { recordType } of processors) ids.push(await queue.enqueue(recordType));
    await queue.drain();
    const tasks = await Promise.all(ids.map((id) => queue.get(id)));
    expect(tasks).toMatchObject(ids.map(() => ({ state: "completed" })));
    return tasks[0];
  }
  const expectEqual = async () => expect(await scratch.copied(copy)).toEqual(await scratch.rows(table));
  return { table, sync, mend, run, expectEqual };
}

test("the recipe keeps a table equal through inserts, updates, deletes and late commits", async () => {
  const { table, sync, mend, run, expectEqual } = await startRecipe(5);
  expect((await load()).lines).toBeLessThan(30);
  await run(sync);
  await expectEqual();

  await sql(`INSERT INTO ${table} VALUES (6, 0, ${at(6000)})`);
  await sql(`UPDATE ${table} SET N = 1, UpdatedAt = ${at(6000)} WHERE Id = 1`);
  expect((await run(sync)).readCount).toBe(3);
  await sql(`INSERT INTO ${table} VALUES (7, 0, ${at(5900)})`);
  await run(sync);
  await expectEqual();

  await sql(`DELETE FROM ${table} WHERE Id = 2`);
  await sql(`INSERT INTO ${table} VALUES (8, 0, ${at(10)})`);
  await run(sync);
  expect((await run(mend)).result).toEqual({ missing: 1, extra: 1, different: 0 });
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

  expect((await run(mend)).result).toMatchObject({ missing: 0, different: 0 });
  await expectEqual();
});
