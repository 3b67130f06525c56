import { setTimeout } from "node:timers/promises";
import { compareTables, defineProcessor, syncTable } from "../../dist/shared/index.js";
import { numbersUpTo } from "../support/numbers.js";

export const SYNC_RECORD_TYPES = ["Sync", "Compare"];

const FIRST_ROWS = 100;
/** The writer's clock ticks once a write, so how late a commit is does not depend on the machine's load. */
const MOST_TICKS_LATE = 5;
/** The faults can hold a sync back until the writer has deleted most of the rows that the copy has. */
const maxDeleted = "100%";
const timeAt = (tick) => `'${new Date(Date.UTC(2020, 0, 1, 0, 0, tick)).toJSON().slice(0, 19)}'`;

export function syncProcessors() {
  const common = { exclusive: ({ table }) => table, maxRecordsPerSecond: 300 };
  return [
    {
      ...syncTable({ recordType: "Sync", table: "any", to: {} }),
      ...common,
      steps: ({ parameters: { table, copy } }) =>
        syncTable({
          table,
          to: { table: copy },
          changedBy: "UpdatedAt",
          overlapMilliseconds: 1000 * MOST_TICKS_LATE,
          maxDeleted,
        }).steps,
    },
    defineProcessor({
      recordType: "Compare",
      ...common,
      steps: ({ parameters: { table, copy, mend } }) =>
        compareTables({ table, with: { table: copy }, mend, ...(mend && { maxDeleted }) }),
      // What it found is judged here.
      maxRejected: Infinity,
    }),
  ];
}

/** A table that is synced again and again while this process writes to it. */
class SyncedTable {
  problems = [];
  tally = { syncs: 0, mends: 0, writes: 0 };
  #rows = FIRST_ROWS;

  /** @param mended it is also mended beside the syncs. That would hide a change that a sync missed. */
  constructor(name, mended, { scratch, queue, randomStream, honoursHints }) {
    Object.assign(this, {
      name,
      mended,
      queue,
      honoursHints,
      database: scratch.database,
      random: randomStream(`${name} writes`),
    });
    this.names = { table: scratch.table(`${name}Rows`), copy: scratch.table(`${name}Copies`) };
  }

  async create() {
    const { database, names } = this;
    for (const name of Object.values(names))
      await database.query(
        `CREATE TABLE ${name} (Id int NOT NULL PRIMARY KEY, N int NOT NULL, UpdatedAt datetime2(3) NOT NULL)`,
      );
    await database.query(`CREATE INDEX ${this.name}ByTime ON ${names.table} (UpdatedAt, Id)`);
    await database.execute(`INSERT INTO ${names.table} SELECT n, 0, ${timeAt(-100)} FROM ${numbersUpTo(FIRST_ROWS)}`);
  }

  async run({ enough, giveUp }) {
    const { mended, tally } = this;
    const write = () => this.#write();
    const idle = () => setTimeout(100);
    const sync = (meanwhile) => this.#task("Sync", {}, meanwhile, giveUp);
    const compare = (mend, meanwhile) => this.#task("Compare", { mend }, meanwhile, giveUp);
    do {
      // Two syncs at once, which must take turns.
      await Promise.all([sync(write), sync(idle), mended && this.honoursHints && compare(true, idle)]);
      // Only a lock hint keeps a mend and a sync from inserting one key at once.
      if (mended && !this.honoursHints) await compare(true, write);
      tally.syncs += 2;
      if (mended) tally.mends++;
    } while (!enough.aborted);
    await sync(idle);
    const found = JSON.stringify(await compare(false, idle));
    if (found !== JSON.stringify({ missing: 0, extra: 0, different: 0 }))
      this.#report(`the last comparison found ${found}`);
    const read = async (name) => JSON.stringify(await this.database.query(`SELECT * FROM ${name} ORDER BY Id`));
    if ((await read(this.names.table)) !== (await read(this.names.copy))) this.#report("the copy is not equal");
  }

  async #task(recordType, more, meanwhile, giveUp) {
    const id = await this.queue.enqueue(recordType, {
      parameters: { ...this.names, ...more },
      priority: 1,
      maxAttempts: 10_000,
    });
    let task;
    do {
      await meanwhile();
      task = await this.queue.get(id);
    } while (!["completed", "failed"].includes(task.state) && !giveUp.aborted);
    if (task.state !== "completed")
      this.#report(`${recordType} task ${id} is ${task.state}. ${task.reason} ${task.lastError?.message ?? ""}`);
    return task.result;
  }

  async #write() {
    const { database, names, random } = this;
    await setTimeout(random(database.engine === "sqlite" ? 40 : 200));
    const time = timeAt(++this.tally.writes - random(MOST_TICKS_LATE + 1));
    const [kind, id] = [random(10), 1 + random(this.#rows)];
    if (kind === 0) await database.execute(`INSERT INTO ${names.table} VALUES (${++this.#rows}, 0, ${time})`);
    else if (kind === 1) await database.execute(`DELETE FROM ${names.table} WHERE Id = ${id}`);
    else await database.execute(`UPDATE ${names.table} SET N = N + 1, UpdatedAt = ${time} WHERE Id = ${id}`);
  }

  #report(problem) {
    this.problems.push(`${this.name}: ${problem}`);
  }
}

export const syncedTables = (tools) => [
  new SyncedTable("Synced", false, tools),
  new SyncedTable("Mended", true, tools),
];
