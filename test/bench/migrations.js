import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { defineMigration, defineProcessor, migrate, openDatabase, updateRows } from "../../dist/shared/index.js";
import { inTurns, timed, whole } from "./measure.js";
import { createOrders } from "./orders.js";
import { INCREMENT, ROUNDS } from "./ranges.js";
import { countRequests } from "./round-trips.js";
import { openBench, quietQueue, runToEnd } from "./scratch.js";

const DATABASES = 40;
const MIGRATIONS = 50;
const fromHere = (path) => fileURLToPath(new URL(path, import.meta.url));
const empty = (count, prefix = "m") =>
  Array.from({ length: count }, (_, index) => ({ name: prefix + index, run() {} }));

async function runAll(queue) {
  const { items } = await queue.startMigrations();
  await runToEnd(queue, items.findLast(({ listed }) => listed).taskId);
}

async function* againstABackfill(scratch, rows, rounds) {
  const orders = await createOrders(scratch, rows);
  const change = { table: orders.from, set: INCREMENT };
  const before = await orders.totals(orders.from);
  const backfill = defineProcessor({ recordType: "Backfill", steps: updateRows({ ...change, undo: true }) });
  const queue = quietQueue(scratch, [backfill]);
  let count = 0;
  const times = await inTurns(rounds, {
    backfill: () => timed(async () => runToEnd(queue, await queue.enqueue(backfill))),
    migration() {
      const migrations = [defineMigration({ name: `fill${count++}`, steps: updateRows(change) })];
      return timed(() => runAll(quietQueue(scratch, [], { migrations })));
    },
  });
  assert.equal((await orders.totals(orders.from)).quantity, before.quantity + 2 * rounds * rows);
  yield {
    name: "a migration, speed against the same backfill",
    value: times.backfill / times.migration,
    atLeast: 0.9,
    detail: `${whole(rows)} rows in ${whole(times.migration)} against ${whole(times.backfill)} ms, each with an undo`,
  };
}

async function* requestsOfADrain(scratch) {
  const requestsBehind = async (count) => {
    const queue = quietQueue(scratch, [], { migrations: empty(count) });
    await runAll(queue);
    return countRequests(() => queue.drain());
  };
  const [few, many] = [await requestsBehind(1), await requestsBehind(MIGRATIONS)];
  yield {
    name: `round trips of a drain behind ${MIGRATIONS} finished migrations, against one`,
    value: many / few,
    atMost: 1,
    detail: `${many} against ${few}`,
  };
}

async function* withNothingToDo({ engine, folder, database, connectionString, schemaName, env }) {
  const names = Array.from({ length: DATABASES }, (_, index) => `${schemaName}_${index}`);
  const stringOf = (name) =>
    engine === "sqlite"
      ? `sqlite:${join(folder, name)}`
      : connectionString.replace(/Database=[^;]*/i, `Database=${name}`);
  const onServer = (sql) => engine === "sqlserver" && database.query(sql, {}, { timeoutMilliseconds: 0 });
  const [file, module] = [join(folder, "databases.txt"), join(folder, "migrations.mjs")];
  writeFileSync(file, names.map(stringOf).join("\n"));
  writeFileSync(module, `export const migrations = [0, 1, 2].map((index) => ({ name: "m" + index, run() {} }));`);
  try {
    for (const name of names) {
      await onServer(`CREATE DATABASE ${name}`);
      const own = await openDatabase(stringOf(name));
      await migrate(own, { schemaName });
      await runAll(quietQueue({ database: own, schemaName }, [], { migrations: empty(3) }));
      await own.close();
    }
    const node = (...args) => timed(() => execFileSync(process.execPath, args, { env }));
    const times = await inTurns(5, {
      ours: () => node(fromHere("../../dist/cli/main.js"), "migrations", "run", "--each", file, "--processors", module),
      connecting: () => node(fromHere("connect-process.js"), file),
    });
    yield {
      name: `migrations run --each with nothing to do, time against connecting to the ${DATABASES} databases`,
      value: times.ours / times.connecting,
      atMost: 2,
      detail: `${whole(times.ours)} against ${whole(times.connecting)} ms, each a process of its own`,
    };
  } finally {
    for (const name of names) await onServer(`DROP DATABASE IF EXISTS ${name}`);
  }
}

export default async function* ({ engine, rows, rounds = ROUNDS[engine] }) {
  const scratch = await openBench(engine);
  try {
    yield* againstABackfill(scratch, rows, rounds);
    if (engine === "sqlserver") yield* requestsOfADrain(scratch);
    yield* withNothingToDo(scratch);
  } finally {
    await scratch.close();
  }
}
