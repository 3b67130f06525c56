import { randomUUID } from "node:crypto";
import type { DatabaseHandle } from "../../shared/database/database.js";
import type { Session } from "../../shared/database/driver.js";
import { Transaction } from "../../shared/database/transaction.js";
import { READY_BATCH_SIZE } from "../../shared/etl/parts/options.js";
import { KeptValues } from "../../shared/etl/tables/kept-values.js";
import { requireToRun } from "../../shared/etl/tables/open.js";
import { type Field, Reader } from "../../shared/etl/tables/reader.js";
import { Relation } from "../../shared/etl/tables/relation.js";
import type { Table } from "../../shared/etl/tables/table.js";
import { refuseMasked } from "../../shared/etl/tables/table.js";
import { Temporary } from "../../shared/etl/tables/temporary.js";
import type { Column } from "../../shared/etl/values/column.js";
import { columnFor, fieldTypesOf } from "../../shared/etl/values/field-types.js";
import type { Context } from "../../shared/processor/context.js";
import type { FetchContext, Page, Source } from "../../shared/processor/parts.js";

const NUMBER: Column = { ...(columnFor("n", "int") as Column), nullable: false };

/**
 * Rows that have no key to be walked by. One statement copies them into a temporary table, which numbers them. That
 * lasts only as long as its session, so no other process can go on from this one's cursor.
 */
export class Snapshot implements Source<unknown> {
  readonly batchSize = READY_BATCH_SIZE;
  readonly #id = randomUUID();
  #taken: { session: Session; database: DatabaseHandle; table: Table; fields: Field[]; rows: number } | undefined;

  constructor(
    private readonly table: Table,
    private readonly fields: Field[],
    private readonly where: string | undefined,
  ) {}

  readonly lifecycle = {
    open: () => ({
      identity: { snapshot: this.#id },
      columns: this.fields.map(({ name }) => name),
      types: fieldTypesOf(this.fields),
    }),
  };

  async take(shared: DatabaseHandle): Promise<void> {
    const session = await shared.driver.openSession();
    const database = shared.boundTo({
      limits: () => ({ timeoutMilliseconds: 0 }),
      transaction: Transaction.thatNeverBegins(session),
    });
    try {
      const read = [...new Set(this.fields.map(({ column }) => column))];
      refuseMasked(this.table, read);
      // A query's columns each have a collation, and only text may be declared with one.
      const like = read.map((column) =>
        /char$|text$/.test(column.type) ? column : { ...column, collation: undefined },
      );
      const copy = await Temporary.empty({ database }, "snapshot", { c: like });
      const from = `FROM ${this.table.quoted} ${this.where ? `WHERE (${this.where}\n)` : ""}`;
      const rows = await requireToRun(
        database,
        () => copy.fillFrom({ database }, this.table, from),
        "The rows cannot be read",
      );
      const fields = this.fields.map(({ name, column }) => ({
        name,
        column: { ...column, quoted: `c${column.index}` },
      }));
      const table = {
        ...this.table,
        quoted: `${copy.name} kept`,
        qualifier: "kept",
        uniqueKeys: [[{ column: NUMBER }]],
      };
      this.#taken = { session, database, table, fields, rows };
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  count = () => this.#taken?.rows ?? 0;

  async fetch({ cursor, limit, ...given }: FetchContext): Promise<Page<unknown>> {
    if (!this.#taken) throw new Error("The rows of this export were read by another command.");
    const { database, table, fields } = this.#taken;
    const context: Context = { ...given, database };
    const described = {
      table,
      location: {},
      named: new Set<string>(),
      values: new KeptValues(undefined, undefined, undefined),
    };
    const reader = new Reader(new Relation(described, [NUMBER], database), fields, context);
    const { records, last } = await reader.page(context, {
      ranges: ["kept.n > @after"],
      values: { after: Number(cursor) },
      limit,
    });
    return { records, nextCursor: last && String(last[0]) };
  }

  async close(): Promise<void> {
    await this.#taken?.session.close();
  }
}
