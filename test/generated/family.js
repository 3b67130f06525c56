// Three related tables, with their archives, views and triggers, on either engine.

/** What is compared of each table. `Touched` is left out where a trigger's writes are no part of the promise. */
export const COLUMNS = {
  Parents: ["Id", "N", "Note", "Price", "Up", "Favourite", "Sent", "Touched"],
  Kids: ["Id", "N", "Note", "Above"],
  Toys: ["Id", "N", "Note", "Above"],
};

const PLAIN = {
  Parents:
    "N int NOT NULL, Note nvarchar(40) NULL, Price decimal(12, 3) NOT NULL, Up int NULL, Favourite int NULL, Sent int NOT NULL DEFAULT 0, Touched int NOT NULL DEFAULT 0",
  Kids: "N int NOT NULL, Note nvarchar(40) NULL, Above int NULL",
  Toys: "N int NOT NULL, Note nvarchar(40) NULL, Above int NULL",
};
const NOTES = [null, "", " ", "a", "a ", "A", "007", "é\n"];

const literal = (value) => (typeof value === "string" ? `N'${value.replaceAll("'", "''")}'` : String(value));

export class Family {
  #drops = [];

  /** @param schema the rule of each foreign key, and the kind of trigger. */
  constructor(data, suffix, schema) {
    this.data = data;
    this.onSqlite = data.scratch.engine === "sqlite";
    this.bare = (table) => `${data.name}${suffix}${table}`;
    this.name = (table) =>
      data.scratch.table(table.startsWith("Old") ? `Old${this.bare(table.slice(3))}` : this.bare(table));
    // SQL Server allows no cascade within one table.
    this.schema = { ...schema, up: this.onSqlite || !schema.up ? schema.up : "NO ACTION" };
  }

  /** `$Kids` is that table, and `$Kids.Id` a column of its row in hand. */
  sql(text) {
    const named = text.replace(/\$(\w+)(\.?)/g, (_, table, dot) => (dot ? `${this.bare(table)}.` : this.name(table)));
    return this.onSqlite ? named.replaceAll("N'", "'") : named;
  }

  run(text) {
    return this.data.run(this.sql(text));
  }

  async create() {
    const { onSqlite } = this;
    const { up, kids, toys, circle, trigger } = this.schema;
    const refers = (column, table, rule) =>
      rule ? `, FOREIGN KEY (${column}) REFERENCES $${table} (Id) ON DELETE ${rule}` : "";
    const closing = refers("Favourite", "Kids", circle && "NO ACTION");
    const key = "Id int NOT NULL PRIMARY KEY";
    const computed = `Twice AS (N * 2)${onSqlite ? "" : " PERSISTED"}`;
    await this.#create(
      "TABLE",
      "Parents",
      `(${key}, ${PLAIN.Parents}, ${computed}${refers("Up", "Parents", up)}${onSqlite ? closing : ""})`,
    );
    await this.#create("TABLE", "Kids", `(${key}, ${PLAIN.Kids}${refers("Above", "Parents", kids)})`);
    await this.#create("TABLE", "Toys", `(${key}, ${PLAIN.Toys}${refers("Above", "Kids", toys)})`);
    if (closing && !onSqlite) {
      await this.run(`ALTER TABLE $Parents ADD CONSTRAINT ${this.bare("Circle")} ${closing.slice(1)}`);
      this.#drops.push(`ALTER TABLE $Parents DROP CONSTRAINT ${this.bare("Circle")}`);
    }
    for (const table of ["Kids", "Toys"])
      await this.run(`CREATE INDEX ${this.bare(`By${table}`)} ON $${table} (Above)`);
    for (const table of Object.keys(PLAIN)) await this.#create("TABLE", `Old${table}`, `(${key}, ${PLAIN[table]})`);
    await this.#create("TABLE", "Log", "(Id int NOT NULL)");
    await this.#create("VIEW", "Most", "AS SELECT MAX(N) AS Highest FROM $Parents");
    await this.#create("VIEW", "Busy", "AS SELECT Above FROM $Kids WHERE N > 2");
    await this.#fill();
    if (trigger) await this.run(`CREATE TRIGGER $Watch ${TRIGGERS[trigger][onSqlite ? 0 : 1]}`);
    return this;
  }

  /** Each table's rows by their ids, with every value as the database gives it. */
  async read() {
    const tables = {};
    for (const [table, columns] of Object.entries(COLUMNS))
      for (const name of [table, `Old${table}`])
        tables[name] = await this.run(`SELECT ${columns} FROM $${name} ORDER BY Id`);
    return tables;
  }

  async drop() {
    await this.run("UPDATE $Parents SET Up = NULL, Favourite = NULL");
    for (const table of ["Toys", "Kids"]) await this.run(`DELETE FROM $${table}`);
    // SQLite deletes a table's rows as it drops it, and needs the tables that this may cascade to.
    for (const sql of this.onSqlite ? this.#drops : this.#drops.toReversed()) await this.run(sql);
  }

  async #create(kind, name, definition) {
    await this.run(`CREATE ${kind} $${name} ${definition}`);
    this.#drops.push(`DROP ${kind} $${name}`);
  }

  /** The case's rows become parents, and `picks` say what refers to what. */
  async #fill() {
    const { rows } = this.data;
    if (rows.length === 0) return;
    const { picks, circle } = this.schema;
    let next = 0;
    const pick = (choices) => choices[(picks[next++ % picks.length] + next) % choices.length];
    const insert = (table, columns, values) =>
      this.run(`INSERT INTO $${table} (${columns}) VALUES (${values.map((row) => row.map(literal)).join("), (")})`);
    const ids = rows.map(({ Id }) => Id);
    const below = (above) =>
      ids.map((_, index) => [index + 1, pick([0, 1, 3, 5, 8]), pick(NOTES), pick([null, ...above])]);
    const kids = below(ids);
    await insert(
      "Parents",
      "Id, N, Note, Price",
      rows.map(({ Id, N, Price }) => [Id, N, pick(NOTES), Price]),
    );
    await insert("Kids", COLUMNS.Kids, kids);
    await insert("Toys", COLUMNS.Toys, below(kids.map(([id]) => id)));
    // Mostly a row refers to one of its own kind, so that a purge often has all that it needs.
    for (const { Id, N } of rows) {
      const alike = rows.filter((row) => row.N === N).map((row) => row.Id);
      const own = kids.filter(([, , , above]) => above === Id).map(([id]) => id);
      const up = pick([null, ...alike, ...alike, ...alike, pick(ids)]);
      await this.run(
        `UPDATE $Parents SET Up = ${up}, Favourite = ${circle ? pick([null, ...own]) : null} WHERE Id = ${Id}`,
      );
    }
  }
}

/** For SQLite, and for a server. */
const TRIGGERS = {
  stamp: [
    "AFTER UPDATE OF N ON $Parents BEGIN UPDATE $Parents SET Touched = Touched + 1 WHERE Id = NEW.Id; END",
    "ON $Parents AFTER UPDATE AS BEGIN IF UPDATE(N) UPDATE $Parents SET Touched = Touched + 1 WHERE Id IN (SELECT Id FROM inserted) END",
  ],
  log: [
    "AFTER DELETE ON $Parents BEGIN INSERT INTO $Log VALUES (OLD.Id); END",
    "ON $Parents AFTER DELETE AS BEGIN INSERT INTO $Log SELECT Id FROM deleted END",
  ],
};
