// A change to related tables: its plan, its result and its undo, each held to the reference, through crashes and slices.
import assert from "node:assert/strict";
import { COLUMNS, Family } from "./family.js";
import { CHANGES } from "./family-work.js";

const QUIET = { debug() {}, info() {}, warn() {}, error() {} };
const MOST_DRAINS = 12;
const TABLES = Object.keys(COLUMNS).flatMap((table) => [table, `Old${table}`]);

const withoutTriggersWrites = (tables) =>
  Object.fromEntries(Object.entries(tables).map(([name, rows]) => [name, rows.map(({ Touched: _, ...row }) => row)]));

function assertCounts(family, tables, counts, what) {
  // Babelfish gives the name of a table that it finds by a foreign key in lower case.
  const nameOf = (table) =>
    TABLES.find((each) => family.name(each).toLowerCase().split(".").at(-1) === table.toLowerCase());
  const said = Object.fromEntries(tables.map(({ action, table, rows }) => [`${action} ${nameOf(table)}`, rows]));
  const estimated = tables.filter(({ exact }) => !exact).map(({ action, table }) => `${action} ${nameOf(table)}`);
  const exactOnes = (all) =>
    Object.entries(all)
      .filter(([name, rows]) => rows > 0 && !estimated.includes(name))
      .sort();
  assert.deepEqual(exactOnes(said), exactOnes(counts), `${what} has other counts.`);
}

/** Drains until the task has ended. Each event of the history may end a session. */
async function toEnd({ scratch, fuse }, queue, id, history) {
  for (const { kind, after, detail } of [...history, ...Array(MOST_DRAINS).fill({})]) {
    await scratch.database.query(`UPDATE ${scratch.table("DataTaskRequests")} SET DueAt = CreatedAt`);
    if (kind && kind !== "tuning") fuse.requestsLeft = after * 37 + detail * 3;
    if (kind === "tuning") await queue.tune(id, { batchSize: 1 + detail });
    await queue.drain().catch(() => {});
    fuse.requestsLeft = Infinity;
    const task = await queue.get(id);
    if (["completed", "failed"].includes(task.state)) return task;
  }
  assert.fail(`The task never ended: ${JSON.stringify(await queue.get(id))}`);
}

/** Has an application change some rows. Gives the tables that an undo must then leave, and the ids of its conflicts. */
async function writeSince(family, before, written, writes) {
  const { table = "Parents", ids = [], twice = [] } = written ?? {};
  const expected = structuredClone(before);
  const conflicts = new Set();
  for (const { row, sameColumn: asked } of writes) {
    const rows = (await family.read())[table];
    if (rows.length === 0) break;
    const { Id } = rows[row % rows.length];
    // Each of a row's two changes goes back or stays by itself.
    const sameColumn = asked || twice.includes(Id);
    const column = sameColumn ? (written?.column ?? "N") : "Sent";
    await family.run(
      `UPDATE $${table} SET ${column} = ${column === "Note" ? "'newer'" : `${column} + 1000`} WHERE Id = ${Id}`,
    );
    const now = (await family.read())[table].find((each) => each.Id === Id);
    const old = expected[table].find((each) => each.Id === Id);
    const wasAdded = !before[table].some((each) => each.Id === Id);
    if (ids.includes(Id) && (sameColumn || wasAdded)) conflicts.add(Id);
    if (old) Object.assign(old, conflicts.has(Id) ? now : { [column]: now[column] });
    else expected[table] = [...expected[table], now].sort((a, b) => a.Id - b.Id);
  }
  return { expected, conflicts: [...conflicts].sort((a, b) => a - b) };
}

async function check(place, family, twin, given) {
  const { spillway, scratch } = place;
  const { work, history, producerBatchSize, sliced } = given;
  const change = CHANGES[work.change](spillway, work);
  const processor = spillway.defineProcessor({
    recordType: family.data.name,
    ...{ maxAttempts: 1, maxCrashes: 100 },
    ...change.definition(family, { table: family.name("Parents"), undo: work.undo }),
  });
  const { database, schemaName } = scratch;
  const queue = spillway.createQueue({
    ...{ database, schemaName, processors: [processor], lanes: 1, logger: QUIET, producerBatchSize },
    ...{ outcomeRetentionDays: 14, undoRetentionDays: 7, maxCrashes: 100 },
    ...(sliced && { sliceMilliseconds: 1 }),
  });
  const before = await family.read();
  const reference = await change.reference(twin).catch((error) => {
    assert.match(error.message, /foreign key|REFERENCE/i);
  });

  const plan = await queue.preview(processor);
  assert.deepEqual(await family.read(), before, "The preview changed something.");
  assert.equal(plan.wouldFail === null, reference !== undefined, `The plan says: ${plan.summary} ${plan.wouldFail}`);
  if (reference?.counts) assertCounts(family, plan.tables, reference.counts, "The plan");

  const id = await queue.enqueue(processor, { partitions: change.isLoad ? undefined : given.partitions });
  try {
    const task = await toEnd(place, queue, id, history);
    assert.equal(task.state, reference ? "completed" : "failed", task.lastError?.message ?? task.reason);
    const compared = change.isLoad ? withoutTriggersWrites : (tables) => tables;
    if (reference) assert.deepEqual(compared(await family.read()), compared(await twin.read()));
    if (reference?.counts) assertCounts(family, task.result.tables, reference.counts, "The result");
    if (!work.undo) return;

    if (!reference) await queue.cancel(id).catch(() => {});
    const { expected, conflicts } = await writeSince(family, before, reference?.written, work.writes);
    const undo = await toEnd(place, queue, await queue.undo(id), history);
    assert.equal(undo.state, "completed", undo.lastError?.message);
    assert.deepEqual(withoutTriggersWrites(await family.read()), withoutTriggersWrites(expected));
    const listed = (await queue.rejected(undo.id, { limit: 100 })).items.map(({ record }) => record.key.Id);
    assert.deepEqual(
      [...new Set(listed)].sort((a, b) => a - b),
      conflicts,
    );
    assert.equal(undo.result.conflicts, listed.length);
    await queue.remove(undo.id);
  } finally {
    await queue.remove(id);
  }
}

export async function runChange(place, data, given) {
  const families = ["A", "B"].map((suffix) => new Family(data, suffix, given.work.schema));
  try {
    for (const family of families) await family.create();
    await check(place, ...families, given);
    return {};
  } finally {
    for (const family of families) await family.drop();
  }
}
