import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { defineProcessor, deleteRows, updateRows } from "../../dist/shared/index.js";
import { inTurns, timed, whole } from "./measure.js";
import { createOrders } from "./orders.js";
import { INCREMENT, ROUNDS, runBare } from "./ranges.js";
import { openBench, quietQueue, runToEnd } from "./scratch.js";

const FEW_ROWS = 1000;
const PURGES = 21;

async function* keepingAndUndoing(scratch, orders, rows, rounds) {
  const table = orders.from;
  const processor = defineProcessor({ recordType: "Kept", steps: updateRows({ table, set: INCREMENT, undo: true }) });
  const queue = quietQueue(scratch, [processor]);
  async function ours() {
    const before = await orders.totals(table);
    const id = await queue.enqueue(processor);
    const keeping = await timed(() => runToEnd(queue, id));
    assert.equal((await orders.totals(table)).quantity, before.quantity + rows);
    const { bytes } = (await queue.get(id)).undo;
    const undoing = await timed(async () => runToEnd(queue, await queue.undo(id)));
    assert.deepEqual(await orders.totals(table), before);
    return { keeping, undoing, bytes };
  }
  const times = await inTurns(rounds, {
    ours,
    bare: () => timed(() => runBare(scratch, `UPDATE ${table} SET ${INCREMENT} WHERE`, rows)),
  });
  const speeds = (milliseconds) =>
    `${whole(rows)} rows at ${whole((1000 * rows) / milliseconds)} a second, against ${whole((1000 * rows) / times.bare)}`;
  const { keeping, undoing, bytes } = times.ours;
  yield {
    name: "updateRows that keeps an undo, speed against a bare loop of ranges",
    value: times.bare / keeping,
    atLeast: 0.25,
    detail: speeds(keeping),
  };
  yield { name: "its undo, speed against that loop", value: times.bare / undoing, detail: speeds(undoing) };
  yield {
    name: "its bytes a row",
    value: bytes / rows,
    detail: "as the task's view gives them, for one int and its key",
  };
}

async function* purgeOfOneKey(scratch, orders, rows) {
  await orders.emptyCopy();
  await scratch.database.execute(`INSERT INTO ${orders.to} SELECT * FROM ${orders.from} WHERE Id <= ${FEW_ROWS}`);
  const purging = (table, size) => {
    let key = size / 2;
    const processor = defineProcessor({ recordType: table, steps: () => deleteRows({ table, where: `Id = ${key}` }) });
    const queue = quietQueue(scratch, [processor]);
    return async () => {
      key++;
      const id = await queue.enqueue(processor);
      const milliseconds = await timed(() => runToEnd(queue, id));
      assert.equal((await queue.get(id)).completedCount, 1);
      return milliseconds;
    };
  };
  const { many, few } = await inTurns(PURGES, { many: purging(orders.from, rows), few: purging(orders.to, FEW_ROWS) });
  yield {
    name: `a purge of one key, time in ${whole(rows)} rows against ${whole(FEW_ROWS)}`,
    value: many / few,
    atMost: 1.5,
    detail: `${many.toFixed(1)} against ${few.toFixed(1)} ms`,
  };
}

function* memory({ env }, { from }, rows) {
  const script = fileURLToPath(new URL("undo-process.js", import.meta.url));
  const [few, many] = [rows / 10, rows].map(
    (count) => execFileSync(process.execPath, [script, from, count], { env, encoding: "utf8" }) / 1024,
  );
  yield {
    name: "a backfill and its undo, peak memory at ten times the rows",
    value: many / few,
    atMost: 1.3,
    detail: `${whole(many)} MB for ${whole(rows)} rows, against ${whole(few)} MB`,
  };
}

export default async function* ({ engine, rows, rounds = ROUNDS[engine] }) {
  const scratch = await openBench(engine);
  try {
    const orders = await createOrders(scratch, rows);
    yield* keepingAndUndoing(scratch, orders, rows, rounds);
    yield* memory(scratch, orders, rows);
    yield* purgeOfOneKey(scratch, orders, rows);
  } finally {
    await scratch.close();
  }
}
