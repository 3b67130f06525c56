// The tables and files of one case.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { workbook } from "../support/workbook.js";

const KEYS = { integer: "Id", text: "Code", tied: "Tie, Id" };
const FIELDS = "Id int NOT NULL, N int NOT NULL, Note nvarchar(40) NULL, Price decimal(12, 3) NOT NULL";
export const NAMES = ["Id", "N", "Note", "Price"];

const literal = (value) => (typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : String(value));
const cell = (value) => (/[",;\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : (value ?? ""));
/** As a German spreadsheet shows it: 1.785 is a thousand and more. */
const withCommas = (price) => price.toLocaleString("de-DE", { maximumFractionDigits: 3 });

/** One spelling of rows for both engines and all formats, in one order. */
export const canonical = (rows, names = NAMES) =>
  rows.map((row) => JSON.stringify(names.map((name) => (name === "Note" ? row[name] : Number(row[name]))))).sort();

export class Data {
  #tables = [];

  constructor(scratch, name, { key, gapless, rows }) {
    Object.assign(this, { scratch, name, key: KEYS[key].split(", ") });
    let id = 0;
    this.rows = rows.map(({ gap, n, note, price, bad }) => {
      id += gapless ? 1 : gap;
      return { Id: id, N: n, Note: note, Price: price / 1000, bad };
    });
    this.badIds = this.rows.filter(({ bad }) => bad).map(({ Id }) => Id);
  }

  /** A table with the case's rows and its kind of key. Its text keys sort the other way from its ids. */
  async source() {
    const more = "Code varchar(12) NOT NULL, Tie int NOT NULL, Sent int NOT NULL, Stamp datetime2 NOT NULL";
    const table = await this.#create(`${FIELDS}, ${more}, PRIMARY KEY (${this.key}), UNIQUE (Id)`);
    const values = this.rows.map(({ Id, N, Note, Price }) =>
      [Id, N, Note, Price, `k${9000 - Id}`, Id % 3, 0, "2026-01-01T00:00:00"].map(literal),
    );
    if (values.length > 0) await this.run(`INSERT INTO ${table} VALUES (${values.join("), (")})`);
    return table;
  }

  /** An empty table. Without a key, a row that is written twice shows. */
  target({ keyed = false, refusesBad = false, columns = FIELDS } = {}) {
    const check = refusesBad && this.badIds.length > 0 ? `, CHECK (Id NOT IN (${this.badIds}))` : "";
    return this.#create(columns + (keyed ? ", PRIMARY KEY (Id)" : "") + check);
  }

  /** Drops a table and makes it again, empty. */
  async remake(name) {
    await this.run(`DROP TABLE ${name}`);
    await this.run(`CREATE TABLE ${name} (${this.#tables.find((table) => table.name === name).columns})`);
  }

  file(form) {
    const path = this.path(`in.${form.split(" ").at(-1)}`);
    const fields = ({ Id, N, Note, Price }) => ({ Id, N, Note, Price });
    const csv = (delimiter, spell) => [
      NAMES.join(delimiter),
      ...this.rows.map(({ Id, N, Note, Price }) => [Id, N, cell(Note), spell(Price)].join(delimiter)),
    ];
    const lines = {
      jsonl: () => this.rows.map((row) => JSON.stringify(fields(row))),
      csv: () => csv(",", String),
      "titled csv": () => ["Prices,as of today", "", ...csv(",", String)],
      "comma csv": () => csv(";", withCommas),
    };
    const columnData = NAMES.map((name) => ({
      ...{ name, data: this.rows.map((row) => row[name]) },
      type: { Note: "STRING", Price: "DOUBLE" }[name] ?? "INT32",
    }));
    const bytes = {
      xlsx: () => workbook({ Prices: [["Prices"], [], NAMES, ...this.rows.map((row) => Object.values(fields(row)))] }),
      parquet: () => Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize: 7 })),
    };
    writeFileSync(path, bytes[form]?.() ?? `${lines[form]().join("\n")}\n`);
    return path;
  }

  path(name) {
    return join(this.scratch.folder, `${this.name}-${name}`);
  }

  run(sql, values) {
    return this.scratch.database.query(sql, values);
  }

  async read(table, names = NAMES) {
    return canonical(await this.run(`SELECT ${names} FROM ${table}`), names);
  }

  async drop() {
    for (const { name } of this.#tables.toReversed()) await this.run(`DROP TABLE ${name}`);
  }

  async #create(columns) {
    const name = this.scratch.table(`${this.name}_${this.#tables.length}`);
    await this.run(`CREATE TABLE ${name} (${columns})`);
    this.#tables.push({ name, columns });
    return name;
  }
}
