import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { compareTables, syncTable, tableSink, tableSource } from "../../dist/shared/index.js";
import { inTurns, timed, whole } from "./measure.js";
import { createOrders } from "./orders.js";
import { openBench, quietQueue, runToEnd } from "./scratch.js";

const [CHANGES, DELETIONS] = [100, 10];

async function run(scratch, processor) {
  const queue = quietQueue(scratch, [processor]);
  const id = await queue.enqueue(processor.recordType);
  await runToEnd(queue, id);
  return (await queue.get(id)).result;
}

/** Counts the rows that any query of `work` gives, and times the longest of those on `table`. */
async function metered({ driver }, table, work) {
  const meter = { rows: 0, longest: 0 };
  const { borrow } = driver;
  driver.borrow = async (...given) => {
    const { connection, release } = await borrow.apply(driver, given);
    const { query } = connection;
    connection.query = async (sql, ...rest) => {
      const start = performance.now();
      const rows = await query.call(connection, sql, ...rest);
      meter.rows += rows.length;
      if (sql.includes(table.split(".").at(-1))) meter.longest = Math.max(meter.longest, performance.now() - start);
      return rows;
    };
    return { connection, release: () => delete connection.query && release() };
  };
  const milliseconds = await timed(work).finally(() => delete driver.borrow);
  return { ...meter, milliseconds };
}

async function* speeds(scratch, rows, rounds) {
  const { database } = scratch;
  const orders = await createOrders(scratch, rows);
  const { from, to } = orders;
  const ask = (sql) => database.query(sql, {}, { timeoutMilliseconds: 0 });
  await ask(`CREATE INDEX ByTime ON ${from} (PlacedAt, Id)`);
  const sync = () => run(scratch, syncTable({ table: from, to: { table: to }, changedBy: "PlacedAt" }));
  const compare = (mend) =>
    run(scratch, { recordType: "Compare", steps: compareTables({ table: from, with: { table: to }, mend }) });
  const copy = { recordType: "Copy", source: tableSource({ table: from }), sink: tableSink({ table: to }) };
  const spread = (count, offset) => `Id % ${rows / count} = ${offset}`;
  let round = 0;
  const { times } = await inTurns(rounds, {
    async times() {
      const left = rows - DELETIONS * round++;
      await orders.emptyCopy();
      const copied = await timed(() => run(scratch, copy));
      await orders.emptyCopy();
      const first = await timed(sync);
      await orders.checkCopy(left);
      await ask(
        `UPDATE ${from} SET Quantity = -1, PlacedAt = '2026-06-${10 + round}T00:00:00' WHERE ${spread(CHANGES, round)}`,
      );
      await ask(`DELETE FROM ${from} WHERE ${spread(DELETIONS, 5 + round)}`);
      const later = await metered(database, from, async () => {
        const { updated, deleted } = await sync();
        assert.deepEqual([updated, deleted], [CHANGES, DELETIONS]);
      });
      const compared = await timed(compare);
      await ask(`UPDATE ${to} SET Quantity = -2 WHERE ${spread(5, 1)}`);
      const mended = await timed(async () => assert.equal((await compare(true)).different, 5));
      return { copied, first, compared, mended, ...later };
    },
  });
  const speed = (name, one, other, atLeast) => ({
    name,
    value: other / one,
    atLeast,
    detail: `${whole(one)} against ${whole(other)} ms for ${whole(rows)} rows`,
  });
  const found = `a sync that finds ${CHANGES} changes and ${DELETIONS} deletions`;
  yield speed("a first sync, speed against the table copy", times.first, times.copied, 0.8);
  yield speed(`${found}, speed against a comparison`, times.milliseconds, times.compared, 5);
  yield {
    ...{ name: `${found}, percent of the rows that it brings into Node`, value: (100 * times.rows) / rows, atMost: 2 },
    detail: `${whole(times.rows)} rows, and its longest statement on the source took ${whole(times.longest)} ms`,
  };
  yield speed("a mend of five rows, speed against a comparison", times.mended, times.compared, 0.8);
}

async function peakMegabytes(engine, rows) {
  const scratch = await openBench(engine);
  try {
    const orders = await createOrders(scratch, rows);
    const args = [fileURLToPath(new URL("sync-process.js", import.meta.url)), orders.from, orders.to];
    const kilobytes = execFileSync(process.execPath, args, { env: scratch.env, encoding: "utf8" });
    await orders.checkCopy(rows);
    return kilobytes / 1024;
  } finally {
    await scratch.close();
  }
}

export default async function* ({ engine, rows, rounds = 3 }) {
  const scratch = await openBench(engine);
  try {
    yield* speeds(scratch, rows, rounds);
  } finally {
    await scratch.close();
  }
  const [few, many] = [await peakMegabytes(engine, rows / 10), await peakMegabytes(engine, rows)];
  yield {
    ...{ name: "a first sync, peak memory at ten times the rows", value: many / few, atMost: 1.3 },
    detail: `${whole(many)} MB for ${whole(rows)} rows, against ${whole(few)} MB`,
  };
}
