import { chunks, getOrAdd } from "../basics/collections.js";
import type { DatabaseHandle } from "../database/database.js";
import type { Connection, RequestOptions, Row, Values } from "../database/driver.js";
import type { TableNames } from "../settings/settings.js";
import type { Dialect } from "./dialect.js";
import { sqliteDialect } from "./sqlite/dialect.js";
import { sqlServerDialect } from "./sqlserver/dialect.js";

/** SQL Server takes 2,100 parameters in a request, and 1,000 rows in a VALUES list. */
const MOST_PARAMETERS = 2000;
const MOST_ROWS = 500;
const MOST_CHARACTERS = 2_000_000;

export type Send = <Result>(
  request: (connection: Connection, options: RequestOptions) => Promise<Result>,
) => Promise<Result>;

export function dialectFor(database: DatabaseHandle, names: TableNames): Dialect {
  return database.engine === "sqlserver" ? sqlServerDialect(names) : sqliteDialect(names);
}

const SUFFIXES = {
  tasks: "",
  outcomes: "Outcomes",
  keys: "Keys",
  dependencies: "Dependencies",
  changes: "Changes",
  rejections: "Rejections",
  history: "History",
  turns: "Turns",
  workflows: "Workflows",
  ticks: "Marks",
  ledger: "Ledger",
  receipts: "Receipts",
  undos: "Undos",
  keptEntries: "KeptEntries",
  keptRows: "KeptRows",
  migrations: "Migrations",
  failures: "Failures",
  heartbeat: "Heartbeat",
  scripts: "Scripts",
};

/** What follows `TableName` in the name of each of the queue's tables. Only SQLite has the last. */
export const OWN_TABLES = [...Object.values(SUFFIXES), "Locks"];

function tablesOf(dialect: Dialect) {
  const named = Object.entries(SUFFIXES).map(([name, suffix]) => [name, dialect.table(suffix)]);
  return Object.fromEntries(named) as Record<keyof typeof SUFFIXES, string>;
}

/** What a statement needs: its dialect, its tables, and somewhere to run. */
export class Sql {
  readonly tables: ReturnType<typeof tablesOf>;

  constructor(
    readonly dialect: Dialect,
    private readonly send: Send,
    /** Runs a batch. A lane puts the taking or the release of its locks in the same request. */
    private readonly runBatch: Dialect["batch"] = dialect.batch,
  ) {
    this.tables = tablesOf(dialect);
  }

  query(text: string, values?: Values): Promise<Row[]> {
    return this.send((connection, options) => connection.query(text, values, options));
  }

  batch(statements: string[], values: Values): Promise<Row[]> {
    return this.send((connection, options) => this.runBatch(connection, statements, values, options));
  }

  /** Runs one statement, and says how many rows it changed. */
  async change(text: string, values: Values): Promise<number> {
    const [row] = await this.batch([text, `SELECT ${this.dialect.rowsChanged} AS Changed`], values);
    return Number(row?.Changed);
  }

  /** Runs `text` for any number of ids, a chunk at a time. It is handed the list that goes in `IN (...)`. */
  async forIds(ids: readonly string[], text: (list: string) => string | string[], values?: Values): Promise<Row[]> {
    const rows: Row[][] = [];
    for (const chunk of chunks(ids, MOST_ROWS)) {
      const statements = text(chunk.map((_, index) => this.dialect.id(`@id${index}`)).join(", "));
      const all = { ...values, ...Object.fromEntries(chunk.map((id, index) => [`id${index}`, id])) };
      rows.push(await (Array.isArray(statements) ? this.batch(statements, all) : this.query(statements, all)));
    }
    return rows.flat();
  }

  /** As `forIds`, for any other values. */
  async forValues(items: readonly unknown[], text: (list: string) => string): Promise<Row[]> {
    const rows: Row[][] = [];
    for (const chunk of chunks(items, MOST_ROWS)) {
      const bindings = this.newBindings();
      rows.push(await this.query(text(chunk.map(bindings.bind).join(", ")), bindings.values));
    }
    return rows.flat();
  }

  /** Inserts any number of rows. `columns` gives each column's SQL, from a function that binds a value. */
  async insert<Item>(
    table: string,
    items: readonly Item[],
    columns: (item: Item, bind: (value: unknown) => string) => Record<string, string>,
  ): Promise<void> {
    for (let next = 0; next < items.length; ) {
      const bindings = this.newBindings();
      const rows: Record<string, string>[] = [];
      while (next < items.length && rows.length < MOST_ROWS && !bindings.full) {
        rows.push(columns(items[next++] as Item, bindings.bind));
      }
      const names = Object.keys(rows[0] ?? {}).filter((name) => !rows.every((row) => NO_VALUE.test(`${row[name]}`)));
      const list = rows.map((row) => `(${names.map((name) => row[name]).join(", ")})`);
      const text = `INSERT INTO ${table} (${names.join(", ")}) VALUES ${list.join(", ")}`;
      // Compiling so long a list costs far more than running it, and full ones are mostly alike.
      const repeats = rows.length === MOST_ROWS;
      await this.send((connection, options) => connection.query(text, bindings.values, { repeats, ...options }));
    }
  }

  protected newBindings(): Bindings {
    return new Bindings("once");
  }
}

/** For a connection of another library, which may take only one statement at a time, and bind values by position. */
export class CallerSql extends Sql {
  constructor(dialect: Dialect, send: Send) {
    // Only our own SQLite connections can tell whether a task is locked, and an enqueue does not need to know.
    super({ ...dialect, isLocked: () => "1 = 0" }, send, async (connection, statements, values) => {
      const rows: Row[] = [];
      for (const statement of statements) rows.push(...(await connection.query(statement, values)));
      return rows;
    });
  }

  protected override newBindings(): Bindings {
    return new Bindings("at-each-mention");
  }
}

const NO_VALUE = /^(CAST\()?NULL\b/;

/** The parameters of one request. A value that many rows share, as partitions do their parameters, has one name. */
class Bindings {
  readonly #names = new Map<unknown, string>();
  #sent = 0;
  #characters = 0;

  constructor(private readonly sharedValueIsSent: "once" | "at-each-mention") {}

  get full(): boolean {
    return this.#sent >= MOST_PARAMETERS || this.#characters >= MOST_CHARACTERS;
  }

  get values(): Values {
    return Object.fromEntries([...this.#names].map(([value, name]) => [name, value]));
  }

  readonly bind = (value: unknown): string => {
    if (value === null || value === undefined) return "NULL";
    if (this.sharedValueIsSent === "at-each-mention" || !this.#names.has(value)) {
      this.#sent++;
      if (typeof value === "string") this.#characters += value.length;
    }
    return `@${getOrAdd(this.#names, value, () => `v${this.#names.size}`)}`;
  };
}
