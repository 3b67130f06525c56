import { setTimeout } from "node:timers/promises";
import { numbersUpTo } from "../support/numbers.js";
import { ALERT_RECORD_TYPES, alertedFailures } from "./alerts.js";
import { migratedTable } from "./migrations.js";
import { replacedTable } from "./replace.js";
import { SYNC_RECORD_TYPES, syncedTables } from "./sync.js";
import { isPurged } from "./table-processors.js";

/** What the application adds to a row. A task adds 1, so one's lost write cannot hide the other's doubled one. */
const DEPOSIT = 1000;

const incremented = (_, deposited) => ({ table: [deposited + 1], copy: [] });

/**
 * `expect` gives the values of N that a row must have in the table and in the copy, from what the application added to it.
 * `needsHints` is true of the rows that only a lock hint keeps the application from writing in the middle of a step.
 * With `isUndone`, the task is undone before the audit.
 */
const KINDS = {
  Update: { expect: incremented },
  Locked: { expect: incremented, needsHints: () => true },
  Purge: {
    expect: (id, deposited) => (isPurged(id) ? { table: [], copy: [deposited] } : { table: [deposited], copy: [] }),
    needsHints: isPurged,
  },
  // Only the application's write makes a conflict, and that row keeps the task's change too.
  UndoneUpdate: {
    isUndone: true,
    expect: (id, deposited, _, conflicts) => ({
      table: [deposited + Number(deposited > 0 && conflicts.has(id))],
      copy: [],
    }),
    needsHints: () => true,
  },
  UndonePurge: { isUndone: true, expect: (_, deposited) => ({ table: [deposited], copy: [] }), needsHints: isPurged },
  // A copy is right if it has a value that the row had at some time.
  Copy: { expect: (_, deposited, [copied = 0]) => ({ table: [deposited], copy: [Math.min(copied, deposited)] }) },
};

export const LIVE_RECORD_TYPES = [
  ...Object.keys(KINDS),
  "Spillway.Undo",
  "Replace",
  ...ALERT_RECORD_TYPES,
  ...SYNC_RECORD_TYPES,
];

/** A table on which tasks of one kind run one after another, while this process writes to it as an application would. */
class LiveTable {
  problems = [];
  tally = { tasks: 0, partitioned: 0, rows: 0, writes: 0 };

  constructor(recordType, { scratch, queue, randomStream, honoursHints }) {
    Object.assign(this, {
      name: recordType,
      recordType,
      queue,
      honoursHints,
      database: scratch.database,
      kind: KINDS[recordType],
    });
    this.names = { table: scratch.table(`${recordType}Rows`), copy: scratch.table(`${recordType}Copies`) };
    this.work = randomStream(`${recordType} work`);
    this.random = randomStream(`${recordType} writes`);
  }

  async create() {
    await this.database.query(`CREATE TABLE ${this.names.table} (Id int NOT NULL PRIMARY KEY, N int NOT NULL)`);
    // No key, which would refuse a doubled row before the audit could see it.
    await this.database.query(`CREATE TABLE ${this.names.copy} (Id int NOT NULL, N int NOT NULL)`);
  }

  /** Starts no task after `enough` aborts, and waits for none after `giveUp` does. */
  async run({ enough, giveUp }) {
    const { database, names, recordType, queue, tally, work } = this;
    do {
      const size = 50 + work(300);
      const partitions = work(3) === 0 ? 2 + work(2) : undefined;
      for (const name of Object.values(names)) await database.execute(`DELETE FROM ${name}`);
      await database.execute(`INSERT INTO ${names.table} SELECT n, 0 FROM ${numbersUpTo(size)}`);
      // Ahead of the workflows, or it would spend most of the run waiting behind them.
      const id = await queue.enqueue(recordType, { parameters: names, partitions, priority: 1, maxAttempts: 10_000 });
      const deposited = new Map();
      const write = () => this.#deposit(1 + this.random(size), deposited);
      const task = await this.#toEnd(id, write, giveUp);
      const undo = this.kind.isUndone && task.state === "completed" ? await this.#undo(task, write, giveUp) : undefined;
      const found = [...(undo?.problems ?? []), ...(await this.#audit(task, size, deposited, undo?.conflicts))];
      this.problems.push(...found.map((problem) => `${recordType} task ${id}: ${problem}`));
      tally.tasks++;
      tally.rows += size;
      if (partitions) tally.partitioned++;
    } while (!enough.aborted);
  }

  async #toEnd(id, write, giveUp) {
    for (;;) {
      for (let writes = 0; writes < 5; writes++) await write();
      const task = await this.queue.get(id);
      if (["completed", "failed"].includes(task.state) || giveUp.aborted) return task;
    }
  }

  async #undo({ id, completedCount }, write, giveUp) {
    const { queue } = this;
    let undo;
    do {
      // Asked again, it retries an undo that the faults have left with no attempts.
      const undoId = await queue.undo(id);
      await queue
        .tune(undoId, { priority: 1, maxTotalRecordsPerSecond: 300 })
        .catch((error) => error.code === "conflict" || Promise.reject(error));
      undo = await this.#toEnd(undoId, write, giveUp);
    } while (undo.state === "failed" && !giveUp.aborted);
    const { items } = await queue.rejected(undo.id, { limit: 1000 });
    const { restored, conflicts } = undo.result ?? {};
    const isWhole = undo.state === "completed" && restored + conflicts === completedCount && conflicts === items.length;
    this.tally.conflicts = (this.tally.conflicts ?? 0) + items.length;
    return {
      conflicts: new Set(items.map(({ record }) => record.key.Id)),
      problems: isWhole
        ? []
        : [`its undo of ${completedCount} rows is ${undo.state}, with ${JSON.stringify(undo.result)}`],
    };
  }

  async #deposit(id, deposited) {
    await setTimeout(this.random(this.database.engine === "sqlite" ? 20 : 100));
    // Adding nothing still takes the row's lock.
    const amount = !this.honoursHints && this.kind.needsHints?.(id) ? 0 : DEPOSIT;
    const sql = `UPDATE ${this.names.table} SET N = N + @amount WHERE Id = @id`;
    if ((await this.database.execute(sql, { id, amount })) === 0) return;
    deposited.set(id, (deposited.get(id) ?? 0) + amount);
    this.tally.writes++;
  }

  async #audit({ state, reason, readCount }, size, deposited, conflicts) {
    if (state !== "completed") return [`it is ${state}. ${reason}`];
    const [table, copy] = [await this.#read(this.names.table), await this.#read(this.names.copy)];
    const wrong = [];
    for (let id = 1; id <= size; id++) {
      const found = { table: table(id), copy: copy(id) };
      const [is, shouldBe] = [found, this.kind.expect(id, deposited.get(id) ?? 0, found.copy, conflicts)].map((row) =>
        JSON.stringify(row),
      );
      if (is !== shouldBe) wrong.push(`row ${id} is ${is} and should be ${shouldBe}`);
    }
    return [
      ...(wrong.length > 0 ? [`${wrong.length} rows were lost, doubled or overwritten: ${wrong[0]}`] : []),
      ...(readCount === size ? [] : [`checkpoints count ${readCount} of ${size} rows`]),
    ];
  }

  async #read(name) {
    const rows = await this.database.query(`SELECT Id, N FROM ${name}`);
    return (id) => rows.filter(({ Id }) => Id === id).map(({ N }) => N);
  }
}

async function isBabelfish({ engine, database }) {
  return engine === "sqlserver" && /Babelfish/.test((await database.query("SELECT @@VERSION AS Name"))[0].Name);
}

/** Keeps a task of each kind running. Gives the function that lets the last ones end, and reports on them all. */
export async function startLiveTables(scratch, queue, randomStream) {
  const honoursHints = !(await isBabelfish(scratch));
  if (!honoursHints) {
    console.log(
      "Left out, because Babelfish ignores lock hints: the application locks, but does not change, the rows of " +
        "locked reads, and the rows that are being archived, kept or put back. And a mend does not run beside a sync.",
    );
  }
  const tools = { scratch, queue, randomStream, honoursHints };
  const tables = [
    ...Object.keys(KINDS).map((type) => new LiveTable(type, tools)),
    ...syncedTables(tools),
    migratedTable(tools),
    replacedTable(tools),
    alertedFailures(tools),
  ];
  for (const table of tables) await table.create();
  const [enough, giveUp] = [new AbortController(), new AbortController()];
  const running = tables.map((table) =>
    table
      .run({ enough: enough.signal, giveUp: giveUp.signal })
      .catch((error) => table.problems.push(`the application that writes beside ${table.name} failed: ${error}`)),
  );
  return async function finish(milliseconds) {
    enough.abort();
    const timer = globalThis.setTimeout(() => giveUp.abort(), milliseconds);
    await Promise.all(running);
    clearTimeout(timer);
    return {
      problems: tables.flatMap(({ problems }) => problems),
      tally: Object.fromEntries(tables.map(({ name, tally }) => [name, tally])),
    };
  };
}
