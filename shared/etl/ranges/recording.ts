import { digestOf } from "../../basics/digest.js";
import type { Json } from "../../basics/json.js";
import type { Context } from "../../processor/context.js";
import type { StepTaken } from "../../processor/steps.js";
import { referringTerms } from "../tables/catalog.js";
import { Batch, IS_CLEAR, IS_CONFLICT } from "../tables/kept/batch.js";
import { Layout } from "../tables/kept/layout.js";
import { factsOf } from "../tables/kept/shape.js";
import type { Relation } from "../tables/relation.js";
import { spellingOf } from "../tables/sql-text.js";
import { equating, isNot, keyTermsOf, referencesTo } from "../tables/table.js";
import { Temporary } from "../tables/temporary.js";
import type { Column } from "../values/column.js";
import type { ChosenRows, Path, RangeAction } from "./action.js";
import { removesRows } from "./action.js";

/**
 * The rows that a task will change, noted while nothing has changed yet. Each has its key as `k`, the columns that the
 * SQL names as `s`, and its new values as `v`.
 */
export class Recording {
  /** Tells its entries from those that other SQL or other columns have made. */
  readonly shape: Json;
  readonly #layout: Layout;
  readonly #expressions: string[];
  /** Of the columns in `s`: those that must be as they were, and those that the task's foreign keys may have set to NULL. */
  readonly #steady: Column[];
  readonly #cleared: Column[];
  /** A steady column that the task itself may change before its row has its turn. A conflict may then be a false one. */
  readonly unsureOf: Column | undefined;

  constructor(
    private readonly relation: Relation,
    private readonly action: RangeAction,
    /** Differs each time that the task starts from its first row. */
    private readonly beginning: string,
    /** Columns that the task's triggers may write in rows other than the one that fired them. */
    byTriggers: Column[],
  ) {
    const { table, keyset, described, dialect } = relation;
    const assignments = action.sql?.assignments() ?? new Map<Column, string>();
    const seen = table.columns.filter(
      (column) => described.named.has(column.name.toLowerCase()) && !keyset.columns.includes(column) && !column.masked,
    );
    const byForeignKey = (action.affects ?? [])
      .slice(1)
      .flatMap((changed) => (changed.table === table ? [...(changed.columns ?? [])] : []));
    const ownDoing = seen.filter((column) => byForeignKey.includes(column.name) || byTriggers.includes(column));
    const isCleared = (column: Column) => !column.hasDefault && !byTriggers.includes(column);
    this.#cleared = removesRows(action) ? ownDoing.filter(isCleared) : [];
    // Whoever has changed a column that the task does not write, no write is lost by going ahead.
    const unchecked = removesRows(action) ? this.#cleared : ownDoing.filter((column) => !assignments.has(column));
    this.#steady = seen.filter((column) => !unchecked.includes(column));
    this.unsureOf = this.#steady.find((column) => ownDoing.includes(column));
    this.#layout = new Layout({ k: keyset.columns, s: seen, v: [...assignments.keys()] }, dialect);
    this.#expressions = [...referencesTo(table.qualifier, [...keyset.columns, ...seen]), ...assignments.values()];
    const sql = [described.where?.spelling, spellingOf(action.sql?.tokens ?? [])];
    this.shape = digestOf(JSON.stringify([table.identity, factsOf(this.#layout.groups), sql]), 32);
  }

  /** Gives the number of rows, and their entry if there are any. */
  async record({ condition, values }: ChosenRows, context: Context): Promise<{ rows: number; entry?: number }> {
    const { relation, action } = this;
    const noted = await Temporary.empty(context, "recording", this.#layout.groups);
    const rows = await noted.fill(
      context,
      this.#expressions,
      `${relation.from(condition)} ORDER BY ${relation.keyset.order}`,
      values,
    );
    if (rows === 0) return { rows };
    const entry = await context.keptRows().add("record", this.shape);
    const fingerprint = action.order?.paths[0] && this.#fingerprint(noted.of("k"), context);
    await this.#layout.store(context, entry, `${noted.name} kept`, { fingerprint });
    return { rows, entry };
  }

  newBatch(context: Context): Promise<Batch> {
    return Batch.empty(context, this.relation.table, this.#layout);
  }

  /** Marks the rows that are no longer as they were recorded, and locks the rest. A row to delete may well be gone. */
  async markConflicts(batch: Batch): Promise<void> {
    const isSame = [
      batch.isAsIn("s", this.#steady),
      ...this.#cleared.map((column) => `(present.${column.quoted} IS NULL OR ${batch.isAsIn("s", [column])})`),
    ];
    await batch.markIf(
      "It has changed since the task chose it",
      `${batch.toPresent} WHERE ${isNot(isSame.join(" AND "))}`,
    );
    if (!removesRows(this.action))
      await batch.markUnless("It has been deleted since the task chose it", batch.toPresent);
  }

  async conflictsIn(batch: Batch): Promise<NonNullable<StepTaken["findings"]>> {
    return (await batch.show(IS_CONFLICT, "s")).map(({ groups: { k, s }, found, error }) => ({
      record: { key: k, expected: { ...k, ...s }, found },
      error,
    }));
  }

  /** Puts off the rows that wait for another recorded row, outside the batch. */
  async putOffWaiting(batch: Batch): Promise<void> {
    const { table } = this.relation;
    const { rows, context } = batch;
    const paths = this.action.order?.paths ?? [];
    let waiting = 0;
    for (const path of paths) {
      const isRecorded = `EXISTS (SELECT 1 FROM ${context.keptRows().table} r
        WHERE r.Fingerprint IS NOT NULL AND r.Fingerprint = ${this.#fingerprint(referencesTo("awaited", batch.key), context)})`;
      waiting += await batch.markIf(
        null,
        `${this.#toAwaited(batch, path)} WHERE ${isNot(rows.hasKeyOf(table, undefined, "awaited"))} AND ${isRecorded}`,
      );
    }
    const toOther = `JOIN ${rows.name} other ON ${equating(keyTermsOf(table, batch.key, "awaited"), rows.of("k", undefined, "other"))}`;
    if (waiting > 0)
      await batch.markDependents(
        null,
        paths.map((path) => `${this.#toAwaited(batch, path)} ${toOther}`),
      );
  }

  /** Adds every recorded row for which one of the batch waits. Rows that wait for each other in a circle can only go together. */
  async addAwaited(batch: Batch): Promise<void> {
    const { context } = batch;
    const fingerprint = this.#fingerprint(referencesTo("awaited", batch.key), context);
    const isNew = isNot(batch.rows.hasKeyOf(this.relation.table, undefined, "awaited"));
    for (let size = 0; size < batch.size; ) {
      size = batch.size;
      for (const path of this.action.order?.paths ?? [])
        await batch.load(
          `Fingerprint IS NOT NULL AND Fingerprint IN (SELECT ${fingerprint} FROM ${batch.from} ${this.#toAwaited(batch, path)} WHERE ${isNew})`,
        );
    }
  }

  /** The rows of the batch that have no mark. */
  chosenIn(batch: Batch): ChosenRows {
    return { condition: batch.rows.hasKeyOf(this.relation.table, IS_CLEAR), values: {}, recorded: batch };
  }

  /** Joins each row to those at the end of the path, as `awaited`. */
  #toAwaited(batch: Batch, path: Path): string {
    const aliases = ["present", ...path.slice(1).map((_, index) => `hop${index}`), "awaited"];
    const joins = path.map(({ link, to }, index) => {
      const [from, next] = aliases.slice(index) as [string, string];
      const [child, parent] = to === "child" ? [next, from] : [from, next];
      return `JOIN ${link[to].quoted} ${next} ON ${equating(referringTerms(link, child), referencesTo(parent, link.refersTo))}`;
    });
    return [batch.toPresent, ...joins].join(" ");
  }

  /** Entries that were discarded may still have their rows, so each beginning of the task has a salt of its own. */
  #fingerprint(references: string[], context: Context): string {
    const { dialect, keyset } = this.relation;
    return dialect.keeping.fingerprint(digestOf(context.taskId + this.beginning, 12), keyset.columns, references);
  }
}
