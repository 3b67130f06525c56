import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { copyRows, defineProcessor, deleteRows, tableSink, tableSource, updateRows } from "../../dist/shared/index.js";
import { openStatement } from "./bare-driver.js";
import { inTurns, timed, whole } from "./measure.js";
import { createOrders } from "./orders.js";
import { countRequests } from "./round-trips.js";
import { openBench, quietQueue, runToEnd } from "./scratch.js";

const BARE_RANGE = 4000;
export const INCREMENT = "Quantity = Quantity + 1";
/** A step that leaves some rows as they are must count its range. The bare loop never does. */
const MOST_ROWS = "Id % 1000 <> 0";
export const ROUNDS = { sqlite: 7, sqlserver: 3 };
const TARGET = 0.85;
/** Rows that travel to Node and back take a server over ten times as long. */
const MOST_ROWS_IN_CODE = { sqlite: Infinity, sqlserver: 100_000 };

async function runTask(scratch, definition, settings) {
  const processor = defineProcessor({ recordType: "Ranges", ...definition });
  const queue = quietQueue(scratch, [processor], settings);
  await runToEnd(queue, await queue.enqueue(processor));
}

/** It knows that the keys are 1 to `rows`, so it finds each range by adding, and keeps no checkpoint. `statement` ends with WHERE or AND. */
export async function runBare(scratch, statement, rows, size = BARE_RANGE) {
  const { run, close } = await openStatement(scratch, `${statement} Id > @after AND Id <= @through`);
  for (let after = 0; after < rows; after += size) await run({ after, through: after + size });
  close();
}

/** Runs `work`, and then checks that each row gained 1, and the table as many more as `work` says that others added. */
async function checkingIncrements(orders, table, rows, work) {
  const before = await orders.totals(table);
  const { writes = 0, ...result } = await work();
  assert.deepEqual(await orders.totals(table), { rows: before.rows, quantity: before.quantity + rows + writes });
  return result;
}

/** Each contender copies the table, updates its copy and deletes it, so both meet each table in the same state. */
async function* againstBareLoop(scratch, orders, rows, rounds) {
  const { from, to } = orders;
  const inOrder = (copy, update, updateMost, remove) => async () => {
    const times = { copyRows: await timed(copy) };
    await orders.checkCopy(rows);
    times.updateRows = await timed(update);
    await orders.checkCopy(rows, { addedToQuantity: 1 });
    times["updateRows that skips some rows"] = await timed(updateMost);
    const [original, updated] = [await orders.totals(from), await orders.totals(to)];
    assert.equal(updated.quantity, original.quantity + 2 * rows - rows / 1000);
    times.deleteRows = await timed(remove);
    assert.equal((await orders.totals(to)).rows, 0);
    await orders.emptyCopy();
    return times;
  };
  const steps = [
    copyRows({ table: from, into: to }),
    updateRows({ table: to, set: INCREMENT }),
    updateRows({ table: to, set: INCREMENT, where: MOST_ROWS }),
    deleteRows({ table: to, where: "1 = 1" }),
  ];
  const statements = [
    `INSERT INTO ${to} SELECT * FROM ${from} WHERE`,
    `UPDATE ${to} SET ${INCREMENT} WHERE`,
    `UPDATE ${to} SET ${INCREMENT} WHERE ${MOST_ROWS} AND`,
    `DELETE FROM ${to} WHERE`,
  ];
  const { ours, bare } = await inTurns(rounds, {
    ours: inOrder(...steps.map((steps) => () => runTask(scratch, { steps }))),
    bare: inOrder(...statements.map((statement) => () => runBare(scratch, statement, rows))),
  });
  for (const name of Object.keys(ours)) {
    yield {
      name: `${name}, speed against a bare loop of ranges`,
      value: bare[name] / ours[name],
      atLeast: TARGET,
      detail: `${whole(rows)} rows at ${whole((1000 * rows) / ours[name])} a second, against ${whole((1000 * rows) / bare[name])}`,
    };
  }
}

/** The difference between a short task and a longer one leaves out what a claim costs once. */
async function* roundTrips(scratch, { to, from, emptyCopy }) {
  const requestsFor = async (steps, where) => {
    await emptyCopy();
    await scratch.database.execute(`INSERT INTO ${to} SELECT * FROM ${from} WHERE Id <= ${10 * steps}`);
    const definition = { steps: updateRows({ table: to, set: INCREMENT, where }) };
    return countRequests(() => runTask(scratch, definition, { producerBatchSize: 10 }));
  };
  for (const [step, where] of [["changes every row"], ["skips some rows", "Id % 2 = 0"]]) {
    const [few, many] = [await requestsFor(10, where), await requestsFor(100, where)];
    yield {
      name: `round trips of a step that ${step}`,
      value: (many - few) / 90,
      atMost: 2,
      detail: `${many} for 100 steps, ${few} for 10`,
    };
  }
}

async function* applicationsWait(scratch, orders, rows, rounds) {
  const { from } = orders;
  const beside = (work) => () =>
    checkingIncrements(orders, from, rows, async () => {
      const script = new URL("application-process.js", import.meta.url);
      const application = fork(script, [scratch.engine, from, rows], { env: scratch.env });
      await once(application, "message");
      const milliseconds = await timed(work).finally(() => application.send("stop"));
      const [report] = await once(application, "message");
      return { ...report, milliseconds };
    });
  const { ours, big } = await inTurns(rounds, {
    ours: beside(() => runTask(scratch, { steps: updateRows({ table: from, set: INCREMENT }) })),
    big: beside(() => runBare(scratch, `UPDATE ${from} SET ${INCREMENT} WHERE`, rows, rows)),
  });
  yield {
    name: "an application's longest wait beside updateRows, against one big UPDATE",
    value: ours.longestWait / big.longestWait,
    atMost: 0.5,
    detail: `${whole(ours.longestWait)} against ${whole(big.longestWait)} ms, while ${whole(rows)} rows took ${whole(ours.milliseconds)} against ${whole(big.milliseconds)} ms`,
  };
}

async function* costOfLock(scratch, orders, allRows, rounds) {
  const { from, to } = orders;
  const rows = Math.min(allRows, MOST_ROWS_IN_CODE[scratch.engine]);
  const backfill = (lock) => async () => {
    await orders.emptyCopy();
    await runBare(scratch, `INSERT INTO ${to} SELECT * FROM ${from} WHERE`, rows, rows);
    const definition = {
      source: tableSource({ table: to, columns: ["Id", "Quantity"], lock }),
      transform: ({ Id, Quantity }) => ({ Id, Quantity: Quantity + 1 }),
      sink: tableSink({ table: to, mode: "update" }),
      transactional: true,
    };
    const milliseconds = await timed(() => runTask(scratch, definition));
    await orders.checkCopy(rows, { addedToQuantity: 1 });
    return (1000 * rows) / milliseconds;
  };
  const { locked, unlocked } = await inTurns(Math.min(rounds, 3), {
    locked: backfill(true),
    unlocked: backfill(false),
  });
  yield {
    name: "a backfill in code, speed with lock: true against lock: false",
    value: locked / unlocked,
    detail: `${whole(rows)} rows at ${whole(locked)} a second, against ${whole(unlocked)}`,
  };
}

export default async function* ({ engine, rows, rounds = ROUNDS[engine] }) {
  const scratch = await openBench(engine);
  try {
    const orders = await createOrders(scratch, rows);
    yield* againstBareLoop(scratch, orders, rows, rounds);
    if (engine === "sqlserver") yield* roundTrips(scratch, orders);
    yield* applicationsWait(scratch, orders, rows, rounds);
    yield* costOfLock(scratch, orders, rows, rounds);
  } finally {
    await scratch.close();
  }
}
