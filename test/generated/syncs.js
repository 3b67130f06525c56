// A source with a history, and a copy that has the constraints which that history keeps only between its runs.
import assert from "node:assert/strict";

const QUIET = { debug() {}, info() {}, warn() {}, error() {} };
const MOST_DRAINS = 10;
const OVERLAP_SECONDS = 60;

const literal = (value) => (value === null ? "NULL" : typeof value === "number" ? value : `'${value}'`);
const SPELLINGS = [(iso) => iso.slice(0, 19), (iso) => iso.slice(0, 19).replace("T", " "), (iso) => iso];

/** The rows as they should be. Nodes form a graph through `Up`, and a circle with their leaves through `Best`. */
class Model {
  nodes = [];
  leaves = [];
  hasColumn = false;
  #ids = 0;
  #seconds = 0;

  constructor({ key }, spellings) {
    Object.assign(this, { key, spellings });
  }

  #newId() {
    const id = ((++this.#ids * 37) % 1009) - 300;
    return this.key === "text" ? `k${id}` : id;
  }

  stamp(row, secondsLate = 0) {
    this.#seconds += 2 * OVERLAP_SECONDS * Number(secondsLate === 0);
    const time = new Date(Date.UTC(2026, 0, 1, 23, 50, this.#seconds - secondsLate));
    return Object.assign(row, { At: SPELLINGS[this.#ids % this.spellings](time.toJSON()) });
  }

  /** As a foreign key's own rule would, with no new stamp. */
  #repoint(from, to) {
    for (const node of this.nodes) if (node.Up === from) node.Up = to;
    for (const leaf of this.leaves) if (leaf.Node === from) leaf.Node = to;
    this.leaves = this.leaves.filter((leaf) => leaf.Node !== null);
    for (const node of this.nodes) if (!this.leaves.some(({ Id }) => Id === node.Best)) node.Best = null;
  }

  apply({ kind, picks: [a, b] }) {
    const { nodes, leaves } = this;
    const [one, other] = [nodes[a % nodes.length], nodes[b % nodes.length]];
    if (!one || kind === "insert" || kind === "backdated insert") {
      const node = this.stamp({
        Id: this.#newId(),
        Up: one?.Id ?? null,
        Best: null,
        Place: this.#ids,
        N: 0,
        Unseen: 0,
      });
      nodes.push(kind === "insert" ? node : { ...node, At: "2020-01-01T00:00:00" });
    } else if (kind === "leaf") {
      leaves.push(this.stamp({ Id: ++this.#ids, Node: one.Id }));
      this.stamp(other).Best = this.#ids;
    } else if (kind === "update" || kind === "late update") this.stamp(one, kind === "update" ? 0 : 1 + b).N++;
    else if (kind === "unstamped update") one.Unseen++;
    else if (kind === "move") this.stamp(one).Up = other.Id;
    else if (kind === "trade") [this.stamp(one).Place, this.stamp(other).Place] = [other.Place, one.Place];
    else if (kind === "new column") this.hasColumn = true;
    else {
      const Id = kind === "new key" ? this.#newId() : null;
      this.#repoint(one.Id, Id);
      if (Id === null) nodes.splice(nodes.indexOf(one), 1);
      else one.Id = Id;
    }
  }
}

class Mirror {
  #made = [];

  constructor({ spillway, syncSteps, scratch, fuse }, data, given, copy) {
    Object.assign(this, { spillway, syncSteps, scratch, fuse, data, given, copy, work: given.work });
    const own = (name) => (copy === scratch.database ? scratch.table(name) : name);
    this.names = ["nodes", "leaves"].map((rows) => ({
      rows,
      from: scratch.table(data.name + rows),
      to: own(`${data.name}${rows}Copy`),
    }));
    this.model = new Model(given.work, scratch.engine === "sqlite" ? SPELLINGS.length : 1);
    this.isFiltered = given.work.tables === "some rows";
    this.synced = given.work.tables === "both" ? this.names : this.names.slice(0, 1);
  }

  async create() {
    const { scratch, copy, work } = this;
    const [nodes, leaves] = this.names;
    const id = work.key === "text" ? "varchar(9)" : "int";
    const time = (database) =>
      `At ${database.engine === "sqlite" && scratch.engine === "sqlite" ? "TEXT" : "datetime2(3)"} NOT NULL`;
    const ofNodes = `Id ${id} NOT NULL PRIMARY KEY, Up ${id}, Best int, Place int NOT NULL, N int NOT NULL, Unseen int NOT NULL`;
    const ofLeaves = `Id int NOT NULL PRIMARY KEY, Node ${id} NOT NULL`;
    const onSqlite = copy.engine === "sqlite";
    const up = this.isFiltered
      ? ""
      : `, FOREIGN KEY (Up) REFERENCES ${nodes.to} (Id) ON DELETE ${onSqlite ? work.rule : "NO ACTION"}`;
    const best = `CONSTRAINT ${this.data.name}Best FOREIGN KEY (Best) REFERENCES ${leaves.to} (Id)`;
    const hasCircle = this.synced.length > 1;
    const make = (database, name, columns) =>
      database.query(`CREATE TABLE ${name} (${columns})`).then(() => this.#made.push([database, name]));
    await make(scratch.database, nodes.from, `${ofNodes}, ${time(scratch.database)}`);
    await make(scratch.database, leaves.from, `${ofLeaves}, ${time(scratch.database)}`);
    await make(
      copy,
      nodes.to,
      `${ofNodes}, ${time(copy)}, UNIQUE (Place)${up}${hasCircle && onSqlite ? `, ${best}` : ""}`,
    );
    await make(
      copy,
      leaves.to,
      `${ofLeaves}, ${time(copy)}, FOREIGN KEY (Node) REFERENCES ${nodes.to} (Id) ON DELETE ${work.rule.replace("SET NULL", "CASCADE")}`,
    );
    if (hasCircle && !onSqlite) await copy.query(`ALTER TABLE ${nodes.to} ADD ${best}`);
  }

  async drop() {
    const [nodes] = this.names;
    const [copies, originals] = [this.#made.slice(2), this.#made.slice(0, 2)];
    if (this.copy.engine === "sqlserver" && this.synced.length > 1)
      await this.copy.query(`ALTER TABLE ${nodes.to} DROP CONSTRAINT ${this.data.name}Best`);
    // SQLite cannot drop a circle while it checks foreign keys.
    const { driver } = this.copy;
    const { connection, release } = await driver.borrow({});
    const check = (onOrOff) => driver.engine === "sqlite" && connection.query(`PRAGMA foreign_keys = ${onOrOff}`);
    await check("OFF");
    for (const [, name] of copies.reverse()) await connection.query(`DROP TABLE ${name}`);
    await check("ON");
    release();
    for (const [database, name] of originals) await database.query(`DROP TABLE ${name}`);
  }

  async write(events) {
    const { model, scratch } = this;
    const hadColumn = model.hasColumn;
    for (const event of events) model.apply(event);
    if (model.hasColumn && !hadColumn)
      await scratch.database.query(`ALTER TABLE ${this.names[0].from} ADD Added int NOT NULL DEFAULT 7`);
    const statements = this.names.flatMap(({ rows, from }) => [
      `DELETE FROM ${from}`,
      ...model[rows].map(
        (row) => `INSERT INTO ${from} (${Object.keys(row)}) VALUES (${Object.values(row).map(literal)})`,
      ),
    ]);
    await scratch.database.query(statements.join("; "));
  }

  #queue(compares) {
    const { spillway, scratch, given, work, data } = this;
    const policy = { create: true, maxDeleted: "100%", compareEveryMilliseconds: compares ? 0 : Infinity };
    const tables = this.synced.map(({ from, to }) => ({
      ...{ table: from, with: { table: to, database: this.copy } },
      ...{ changedBy: work.stamped ? "At" : undefined, where: this.isFiltered ? "N % 2 = 0" : undefined },
    }));
    const [{ with: to, ...first }] = tables;
    const processor =
      tables.length > 1
        ? { exclusive: true, steps: this.syncSteps(tables, policy) }
        : spillway.syncTable({ ...first, to, ...policy });
    const limits = {
      producerBatchSize: given.producerBatchSize,
      maxCrashes: 100,
      ...(given.sliced && { sliceMilliseconds: 1 }),
    };
    const { database, schemaName } = scratch;
    return spillway.createQueue({
      database,
      schemaName,
      logger: QUIET,
      lanes: 1,
      // Or it would take the retention that an earlier case has stored.
      outcomeRetentionDays: 14,
      processors: [{ ...processor, ...limits, recordType: data.name }],
    });
  }

  /** One task. Its session is lost after so many requests, and it is then given up, or goes on once the source has changed. */
  async run({ crashAfter, meanwhile = [], isAbandoned }, compares = false) {
    const { fuse, data, scratch } = this;
    const queue = this.#queue(compares);
    const id = await queue.enqueue(data.name);
    try {
      fuse.requestsLeft = crashAfter ?? Infinity;
      await queue.drain().catch(() => {});
      fuse.requestsLeft = Infinity;
      let task = await queue.get(id);
      if (task.state === "completed") return await this.#check(compares);
      if (isAbandoned) return;
      await this.write(meanwhile);
      for (let drains = 0; task.state !== "completed"; drains++) {
        assert.ok(
          task.state !== "failed" && drains < MOST_DRAINS,
          `The sync is ${task.state}. ${task.lastError?.message}`,
        );
        await data.run(`UPDATE ${scratch.table("DataTaskRequests")} SET DueAt = CreatedAt`);
        await queue.drain();
        task = await queue.get(id);
      }
      if (meanwhile.length === 0) await this.#check(compares);
    } finally {
      await queue.remove(id);
    }
  }

  /** Straight from the two tables, with none of the product's own comparing. */
  async #check(compares) {
    const mayWait = this.work.stamped && !compares;
    // With no foreign key in the copy to ask for it, a reference that was changed with no stamp is such an update too.
    const waiting = ["Unseen", ...(this.isFiltered ? ["Up"] : []), ...(this.synced.length > 1 ? [] : ["Best"])];
    const read = async (database, table, where) =>
      (await database.query(`SELECT * FROM ${table} WHERE ${where}`))
        .map((row) => ({
          ...row,
          At: new Date(typeof row.At === "string" ? row.At.replace(" ", "T").replace(/Z?$/, "Z") : row.At).toJSON(),
        }))
        .map((row) => JSON.stringify(Object.entries(row).filter(([name]) => !(mayWait && waiting.includes(name)))))
        .sort();
    for (const { from, to } of this.synced)
      assert.deepEqual(
        await read(this.copy, to, "1 = 1"),
        await read(this.scratch.database, from, this.isFiltered ? "N % 2 = 0" : "1 = 1"),
      );
  }
}

export async function runSync(place, data, given) {
  const file = given.work.toFile && (await place.spillway.openDatabase(`sqlite:${data.path("copy.db")}`));
  const mirror = new Mirror(place, data, given, file || place.scratch.database);
  try {
    await mirror.create();
    for (const { events, ...run } of given.work.runs) {
      await mirror.write(events);
      await mirror.run(run);
    }
    await mirror.run({});
    await mirror.run({}, true);
    return {};
  } finally {
    await mirror.drop();
    if (file) await file.close();
  }
}
