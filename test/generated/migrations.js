// Migrations that do not commute, started and drained by an older and a newer host, through whatever an operator may do.
import assert from "node:assert/strict";

const QUIET = { debug() {}, info() {}, warn() {}, error() {} };
const MOST_DRAINS = 12;

/** Each adds a digit to every row's `Sent`, which therefore spells out what has run on that row, and in which order. */
const WORK = {
  steps: ({ updateRows }, table, digit) => ({ steps: updateRows({ table, set: `Sent = Sent * 10 + ${digit}` }) }),
  run: (_, table, digit) => ({
    run: ({ database }) => database.execute(`UPDATE ${table} SET Sent = Sent * 10 + ${digit}`),
  }),
  sink: ({ tableSource, tableSink }, table, digit) => ({
    source: tableSource({ table }),
    transform: ({ Id, Sent }) => ({ Id, Sent: Sent * 10 + digit }),
    sink: tableSink({ table, mode: "update", key: "Id" }),
  }),
};

const isRefusal = (error) => ["conflict", "repeats-writes", "not-found"].includes(error.code);

class Deployment {
  /** After an undo, or a start by a host whose list lacks one, their order is no longer just the list's. */
  #isOrderFree = false;

  constructor({ spillway, scratch, fuse }, data, table, { work, producerBatchSize, sliced }) {
    Object.assign(this, { scratch, fuse, data, table });
    const verify = { table, none: "Sent < 0" };
    const all = work.kinds.map((kind, index) =>
      spillway.defineMigration({
        name: `m${index + 1}`,
        ...WORK[kind](spillway, table, index + 1),
        ...(work.verifies && { verify }),
      }),
    );
    const { database, schemaName } = scratch;
    const host = (migrations, more) =>
      spillway.createQueue({
        ...{
          database,
          schemaName,
          processors: [],
          migrations,
          logger: QUIET,
          producerBatchSize,
          lanes: 2,
          maxCrashes: 100,
        },
        ...{ outcomeRetentionDays: 14, undoRetentionDays: 7, ...(sliced && { sliceMilliseconds: 1 }), ...more },
      });
    this.newer = host(all);
    this.older = host(all.toSpliced(1, 1));
    this.pruner = host([], { outcomeRetentionDays: 0, undoRetentionDays: 0 });
  }

  async drain(host, requests = Infinity) {
    await this.data.run(`UPDATE ${this.scratch.table("DataTaskRequests")} SET DueAt = CreatedAt`);
    this.fuse.requestsLeft = requests;
    await host.drain().catch(() => {});
    this.fuse.requestsLeft = Infinity;
  }

  async act({ kind, byOlder, which, requests }) {
    const host = byOlder ? this.older : this.newer;
    const { items } = await host.listMigrations();
    const { name, taskId } = items[which % items.length];
    this.#isOrderFree ||= kind === "undo" || (byOlder && kind === "start");
    if (kind === "start")
      await Promise.allSettled([host.startMigrations(which % 2 ? name : undefined), host.startMigrations(name)]).then(
        throwFaults,
      );
    else if (kind === "skip") await host.skipMigration(name);
    else if (kind === "prune") await this.pruner.drain();
    else if (taskId) await (kind === "start over" ? host.retry(taskId, { cursor: null }) : host[kind](taskId));
    await this.drain(host, requests);
  }

  /** Whatever the list says at any moment must be true of the rows. */
  async check() {
    const { items } = await this.newer.listMigrations();
    const trails = (await this.data.run(`SELECT Sent FROM ${this.table}`)).map(({ Sent }) => String(Sent));
    const story = `${trails} with ${items.map(({ state }) => state)}`;
    const done = items.filter(({ state }) => state === "done").map(({ name }) => name[1]);
    for (const { name, state } of items) {
      const times = trails.map((trail) => trail.split(name[1]).length - 1);
      const allowed = { done: [1], pending: [0] }[state] ?? [0, 1];
      assert.ok(
        times.every((each) => allowed.includes(each)),
        `${name} is ${state}, and the rows are ${story}.`,
      );
    }
    const orders = new Set(trails.map((trail) => [...trail].filter((digit) => done.includes(digit)).join("")));
    assert.ok(orders.size <= 1, `Rows got their changes in different orders: ${story}.`);
    if (!this.#isOrderFree && orders.size > 0)
      assert.deepEqual([...orders], [done.join("")], `Out of order: ${story}.`);
    return items;
  }

  /** Does what the messages say, until all are done. One that may not run again is skipped. Gives whether any was. */
  async finish() {
    const { newer } = this;
    let refused = false;
    for (let drains = 0; drains < MOST_DRAINS; drains++) {
      const items = await this.check();
      if (items.every(({ state }) => state === "done" || state === "skipped")) return refused;
      for (const { taskId, reason } of items) {
        if (reason?.includes("paused")) await newer.resume(taskId);
        if (reason?.includes("half undone")) await newer.undo(taskId);
      }
      await newer.startMigrations().catch(async (error) => {
        if (!isRefusal(error)) throw error;
        if (error.code !== "repeats-writes") return;
        refused = true;
        await newer.skipMigration(/'(m\d)'/.exec(error.message)[1]);
      });
      await this.drain(newer);
    }
    assert.fail(`They never ended: ${JSON.stringify(await newer.listMigrations())}`);
  }

  async clear() {
    for (const { id } of (await this.newer.list({ limit: 100 })).items) await this.newer.remove(id);
    await this.data.run(`DELETE FROM ${this.scratch.table("DataTaskRequestsMigrations")} WHERE NameKey <> '*'`);
  }
}

function throwFaults(ends) {
  for (const { reason } of ends) if (reason && !isRefusal(reason)) throw reason;
}

export async function runMigrations(place, data, given) {
  const deployment = new Deployment(place, data, await data.source(), given);
  try {
    for (const event of given.work.events) {
      await deployment.act(event).catch((error) => isRefusal(error) || Promise.reject(error));
      await deployment.check();
    }
    return { retries: 1, refusedRetries: await deployment.finish() };
  } finally {
    await deployment.clear();
  }
}
