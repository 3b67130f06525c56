import assert from "node:assert/strict";
import { defineProcessor, tableSink, tableSource } from "../../dist/shared/index.js";
import { openSqlite } from "./bare-driver.js";
import { inTurns, timed, whole } from "./measure.js";
import { openBench, quietQueue, runToEnd } from "./scratch.js";

// With few and cheap values, what Spillway spends on each row shows most.

const ROWS = 300_000;
const COLUMNS = "Id INTEGER PRIMARY KEY, Name TEXT, City TEXT, Score REAL";

function byHand({ connectionString }) {
  const database = openSqlite(connectionString);
  const select = database.prepare("SELECT * FROM Narrow WHERE Id > ? ORDER BY Id LIMIT 1000");
  const insert = database.prepare("INSERT INTO Copy VALUES (@Id, @Name, @City, @Score)");
  const write = database.transaction((page) => {
    for (const row of page) insert.run(row);
  });
  for (let page = select.all(0); page.length > 0; page = select.all(page.at(-1).Id)) write(page);
  database.close();
}

async function bySpillway(scratch) {
  const copy = defineProcessor({
    recordType: "Copy",
    source: tableSource({ table: "Narrow" }),
    sink: tableSink({ table: "Copy" }),
  });
  const queue = quietQueue(scratch, [copy]);
  await runToEnd(queue, await queue.enqueue(copy));
}

export default async function* ({ engine, rounds = 7 }) {
  if (engine !== "sqlite") return;
  const scratch = await openBench(engine);
  const { database } = scratch;
  try {
    await database.query(`CREATE TABLE Narrow (${COLUMNS}); CREATE TABLE Copy (${COLUMNS});
      WITH RECURSIVE n (Id) AS (SELECT 1 UNION ALL SELECT Id + 1 FROM n WHERE Id < ${ROWS})
      INSERT INTO Narrow SELECT Id, 'Customer ' || Id, 'City ' || (Id % 500), Id / 7.0 FROM n`);
    const rateOf = (copy) => async () => {
      const milliseconds = await timed(() => copy(scratch));
      const same = "SELECT COUNT(*) AS Same, (SELECT COUNT(*) FROM Copy) AS Copied FROM Narrow NATURAL JOIN Copy";
      assert.deepEqual(await database.query(same), [{ Same: ROWS, Copied: ROWS }]);
      await database.query("DELETE FROM Copy");
      return (1000 * ROWS) / milliseconds;
    };
    const { ours, loop } = await inTurns(rounds, { ours: rateOf(bySpillway), loop: rateOf(byHand) });
    yield {
      name: "exactly-once copy of a narrow table, speed against a loop with one transaction a page",
      value: ours / loop,
      atLeast: 1,
      detail: `${whole(ROWS)} rows at ${whole(ours)} a second, against ${whole(loop)}`,
    };
  } finally {
    await scratch.close();
  }
}
