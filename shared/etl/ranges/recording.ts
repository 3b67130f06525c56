import { digestOf } from "../../basics/digest.js";
import type { Json } from "../../basics/json.js";
import type { Context } from "../../processor/context.js";
import type { StepTaken } from "../../processor/steps.js";
import type { Link } from "../tables/catalog.js";
import { referringTerms } from "../tables/catalog.js";
import { Batch, IS_CLEAR, IS_CONFLICT } from "../tables/kept/batch.js";
import { Layout } from "../tables/kept/layout.js";
import { factsOf } from "../tables/kept/shape.js";
import type { Relation } from "../tables/relation.js";
import { spellingOf } from "../tables/sql-text.js";
import { equating, isNot, keyTermsOf, referencesTo } from "../tables/table.js";
import { Temporary } from "../tables/temporary.js";
import type { Column } from "../values/column.js";
import type { ChosenRows, RangeAction } from "./action.js";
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
  /** Columns that the task's own foreign keys may change before their row has its turn. */
  readonly #cleared: Column[];

  constructor(
    private readonly relation: Relation,
    private readonly action: RangeAction,
    /** Differs each time that the task starts from its first row. */
    private readonly beginning: string,
  ) {
    const { table, keyset, described, dialect } = relation;
    const assignments = action.sql?.assignments() ?? new Map<Column, string>();
    const seen = table.columns.filter(
      (column) => described.named.has(column.name.toLowerCase()) && !keyset.columns.includes(column) && !column.masked,
    );
    const byForeignKey = (action.affects ?? [])
      .slice(1)
      .flatMap((changed) => (changed.table === table ? [...(changed.columns ?? [])] : []));
    this.#cleared = seen.filter(({ name }) => byForeignKey.includes(name));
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
    const fingerprint = action.order?.links[0] && this.#fingerprint(noted.of("k"), context);
    await this.#layout.store(context, entry, `${noted.name} kept`, { fingerprint });
    return { rows, entry };
  }

  newBatch(context: Context): Promise<Batch> {
    return Batch.empty(context, this.relation.table, this.#layout);
  }

  /** Marks the rows that are no longer as they were recorded, and locks the rest. A row to delete may well be gone. */
  async markConflicts(batch: Batch): Promise<void> {
    const steady = (this.#layout.groups.s ?? []).filter((column) => !this.#cleared.includes(column));
    const isSame = [
      batch.isAsIn("s", steady),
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

  /** Puts off the rows that another recorded row, outside the batch, still refers to. */
  async putOffReferred(batch: Batch): Promise<void> {
    const { table } = this.relation;
    const { rows, context } = batch;
    const links = this.action.order?.links ?? [];
    let waiting = 0;
    for (const link of links) {
      const isRecorded = `EXISTS (SELECT 1 FROM ${context.keptRows().table} r
        WHERE r.Fingerprint IS NOT NULL AND r.Fingerprint = ${this.#fingerprint(referencesTo("referring", batch.key), context)})`;
      waiting += await batch.markIf(
        null,
        `${this.#toReferring(batch, link)} WHERE ${isNot(rows.hasKeyOf(table, undefined, "referring"))} AND ${isRecorded}`,
      );
    }
    const toOther = `JOIN ${rows.name} other ON ${equating(keyTermsOf(table, batch.key, "referring"), rows.of("k", undefined, "other"))}`;
    if (waiting > 0)
      await batch.markDependents(
        null,
        links.map((link) => `${this.#toReferring(batch, link)} ${toOther}`),
      );
  }

  /** Adds every recorded row that refers to one of the batch. Rows that refer to each other in a circle can only go together. */
  async addReferring(batch: Batch): Promise<void> {
    const { context } = batch;
    const fingerprint = this.#fingerprint(referencesTo("referring", batch.key), context);
    const isNew = isNot(batch.rows.hasKeyOf(this.relation.table, undefined, "referring"));
    for (let size = 0; size < batch.size; ) {
      size = batch.size;
      for (const link of this.action.order?.links ?? [])
        await batch.load(
          `Fingerprint IS NOT NULL AND Fingerprint IN (SELECT ${fingerprint} FROM ${batch.from} ${this.#toReferring(batch, link)} WHERE ${isNew})`,
        );
    }
  }

  /** The rows of the batch that have no mark. */
  chosenIn(batch: Batch): ChosenRows {
    return { condition: batch.rows.hasKeyOf(this.relation.table, IS_CLEAR), values: {}, recorded: batch };
  }

  #toReferring(batch: Batch, link: Link): string {
    return `${batch.toPresent} JOIN ${link.child.quoted} referring ON ${equating(referringTerms(link, "referring"), referencesTo("present", link.refersTo))}`;
  }

  /** Entries that were discarded may still have their rows, so each beginning of the task has a salt of its own. */
  #fingerprint(references: string[], context: Context): string {
    const { dialect, keyset } = this.relation;
    return dialect.keeping.fingerprint(digestOf(context.taskId + this.beginning, 12), keyset.columns, references);
  }
}
