import { digestOf } from "../../../basics/digest.js";
import { unrecoverable } from "../../../basics/errors.js";
import { handleOf } from "../../../database/database.js";
import type { LifecycleContext, OpenContext, Opened } from "../../../processor/lifecycle.js";
import type { WriteContext } from "../../../processor/parts.js";
import { Catalog } from "../catalog.js";
import { dialectOf, limitsFor } from "../open.js";
import { deletionsOfAll, hasRows, requireFreeToClear } from "./clearing.js";
import { HeldRow, holdRows, takeHeldRows } from "./held-rows.js";
import { parentsFirst } from "./parents-first.js";
import { ReplaceOrder } from "./replace-order.js";
import type { TableRow } from "./rows.js";
import { bulkOf } from "./rows.js";
import type { TableWriter } from "./table-writer.js";

/** What a checkpoint holds of the load. `columns` stands for those that its rows were converted for. */
type Position = { columns?: string; published?: boolean };

export interface AtomicOptions {
  replaces: boolean;
  allowEmpty: boolean;
}

/** One claim's part in a load whose rows wait until its source has ended, and are then written in one transaction. */
export class AtomicLoad {
  readonly #columns: string;
  readonly #what: string;
  readonly #order: ReplaceOrder | undefined;
  #adds = false;

  constructor(
    private readonly writer: TableWriter,
    private readonly options: AtomicOptions,
  ) {
    const facts = writer.tables.map(({ columns }) => columns.map(({ name, declared }) => [name, declared]));
    this.#columns = digestOf(JSON.stringify(facts), 16);
    this.#order = options.replaces ? new ReplaceOrder(writer.target.table) : undefined;
    this.#what = options.replaces ? "A replace" : "An atomic load";
  }

  /** @param isRun false where nothing may be changed. */
  async open(context: OpenContext, isRun: boolean): Promise<Opened> {
    const { target } = this.writer;
    const { columns = this.#columns, published }: Position = Object(context.position);
    if (context.partition !== undefined)
      throw unrecoverable(`${this.#what} is one transaction, so enqueue its task without partitions.`);
    if (published) return context.hasEnded ? {} : { startOver: "Its rows have been written already." };
    await requireFreeToClear(target, this.options.replaces, context);
    if (isRun) await this.#order?.open(context);
    if (isRun && context.position === undefined) await context.keptRows().discard("record");
    return {
      publish: this.#publish,
      repeatable: "from-start",
      position: { ...Object(context.position), columns },
      startOver: columns === this.#columns ? undefined : `The columns of '${target.table.name}' have changed.`,
      remark: this.options.replaces ? `They would replace all the rows of ${target.table.name}.` : undefined,
    };
  }

  async hold(rows: TableRow[], records: readonly unknown[], context: WriteContext): Promise<void> {
    const { page } = context;
    const refuse = (why: string) => unrecoverable(`${this.#what} ${why}.`);
    if (page?.sink.publish !== this.#publish)
      throw refuse("must be its processor's sink. A sink that wraps this one must pass on its lifecycle");
    if (!page.transactional) throw refuse("needs transactional pages, so leave out `transactional` and `concurrency`");
    if (page.source.repeatsRecords && this.options.replaces)
      throw refuse("needs every row, and its source gives only those that have changed");
    const [read] = await this.writer.tablesRead(context);
    if (read) throw refuse(`would overwrite what was written to '${read.name}' since its source read that table`);
    if (page.source.repeatsRecords) this.writer.checkAdding(bulkOf(this.writer.target, rows), context);
    handleOf(context.database).noteWrite({ sparesSource: true });
    await holdRows(rows, records.map(page.positionOf), context);
  }

  readonly #publish: NonNullable<Opened["publish"]> = (context) => this.#batches(context);

  async *#batches(context: LifecycleContext): ReturnType<NonNullable<Opened["publish"]>> {
    const { writer } = this;
    const { target, tables, hasTriggers } = writer;
    const { replaces, allowEmpty } = this.options;
    const database = handleOf(context.database);
    const dialect = dialectOf(database);
    const isEmpty = !(await context.keptRows().find("record", null, "up"));
    if (replaces && isEmpty && !allowEmpty) throw this.#nothingAccepted();
    await database.use(async (connection, limits) => {
      for (const table of tables) await dialect.lockTable(connection, table, limits);
      for (const sql of replaces ? deletionsOfAll(target, dialect) : []) await connection.execute(sql, {}, limits);
    }, limitsFor(context));
    await this.#order?.publish(context);

    const write = (held: unknown[], context: WriteContext) =>
      writer.write(
        (held as HeldRow[]).map(({ row }) => row),
        held,
        context,
      );
    const toItself = (await new Catalog(context, target.table).linksTo(target.table)).filter(
      ({ child }) => child === target.table,
    );
    // Of records with one key the last wins, so only inserts may change places.
    const isSorted = toItself.length > 0 && target.mode === "insert";
    const batches = isSorted ? parentsFirst(takeHeldRows(context), toItself) : takeHeldRows(context);
    for await (const { rows, positions } of batches) {
      this.#adds ||= !replaces && writer.checkAdding(bulkOf(target, rows), context);
      yield { records: rows.map((row) => new HeldRow(target, row)), positions, write };
    }
    if (replaces && !allowEmpty && !(await hasRows(target.table, context))) throw this.#nothingAccepted();
    database.noteWrite({ repeatable: !this.#adds && !hasTriggers, sparesSource: true });
    return { position: { published: true } satisfies Position };
  }

  #nothingAccepted(): Error {
    return unrecoverable(
      `No record was accepted, so '${this.writer.target.table.name}' is left as it was. To empty it then, set \`allowEmpty\`.`,
      { options: ["allowEmpty"] },
    );
  }
}
