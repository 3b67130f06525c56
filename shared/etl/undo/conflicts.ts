import { digestOf } from "../../basics/digest.js";
import type { Link } from "../tables/catalog.js";
import { referringTerms } from "../tables/catalog.js";
import type { Batch } from "../tables/kept/batch.js";
import { IS_CONFLICT } from "../tables/kept/batch.js";
import { allOf } from "../tables/relation.js";
import type { Table } from "../tables/table.js";
import {
  equating,
  findColumn,
  isIndexed,
  isNot,
  keysOf,
  keyTermsOf,
  ownKeyOf,
  referencesTo,
  termsFor,
} from "../tables/table.js";
import { runAside } from "../tables/temporary.js";
import type { Column } from "../values/column.js";
import type { Reversal } from "./reversal.js";

const REASONS = {
  changed: "It has changed since, so it was left as it is",
  gone: "It has been deleted since",
  several: "More than one row has its key",
  earlier: "A later change to it could not be undone",
  taken: "Another row has taken its key, or a value of it that must be unique",
  unarchived: (archive: Table) => `'${archive.name}' does not have exactly one row with its key`,
  referred: ({ child }: Link) => `A row of '${child.name}' refers to it`,
  orphaned: ({ parent }: Link) => `The row of '${parent.name}' that it referred to is not back`,
};

/**
 * A row may have several entries, and other rows may have referred to it. So an undo notes the key of each `conflict`,
 * and each `stranger`: a row that stands where a deleted one should, and must not get that one's children.
 */
type Note = "conflict" | "stranger";

/** Marks the rows of one batch that cannot go back without overwriting, losing or misplacing something. */
export class Conflicts {
  /**
   * @param salt tells the notes of this undo from all others.
   * @param hasNotes whether an earlier batch has had a conflict.
   */
  constructor(
    private readonly batch: Batch,
    private readonly reversal: Reversal,
    private readonly salt: string,
    private readonly hasNotes: boolean,
  ) {}

  async mark(): Promise<void> {
    const { batch, reversal } = this;
    const { action } = reversal.shape;
    if (this.hasNotes && batch.key.length > 0)
      await batch.markIf(
        REASONS.earlier,
        `WHERE ${this.#isNoted("conflict", batch.table, batch.key, batch.rows.of("k"))}`,
      );
    if (reversal.archive)
      await this.#markUnlessOne(REASONS.unarchived(reversal.archive), this.toArchive(reversal.archive));
    if (action === "update" || action === "insert") await this.#markChanged();
    if (action === "delete") await this.#markTaken();
    await (action === "update" || action === "delete" ? this.#markOrphaned() : this.#markReferred());
  }

  /** For the batches to come. Call it if there was any conflict. */
  async note(): Promise<void> {
    const { batch } = this;
    const { table, key, context } = batch;
    if (key.length === 0) return;
    const kept = context.keptRows();
    const add = async (fingerprint: string, rest: string) => {
      const marks = `SELECT DISTINCT ${fingerprint} AS Fingerprint FROM ${batch.from} ${rest} WHERE ${IS_CONFLICT}`;
      await runAside(
        context,
        `INSERT INTO ${kept.table} (EntryId, Number, Part, Fingerprint)
         SELECT @entry, ROW_NUMBER() OVER (ORDER BY Fingerprint), 0, Fingerprint FROM (${marks}) marks`,
        { entry: await kept.add("marks", null) },
      );
    };
    await add(this.#fingerprint("conflict", table, key, batch.rows.of("k")), "");
    const own = ownKeyOf(table);
    if (this.reversal.shape.action !== "delete" || !own) return;
    for (const join of this.#toRivals())
      await add(this.#fingerprint("stranger", table, own, referencesTo("present", own)), join);
  }

  /** Joins each row to those of its key in the archive, as `present`. */
  toArchive(archive: Table): string {
    return `JOIN ${archive.quoted} present ${this.batch.rows.dialect.lockRows(archive)} ON ${equating(this.archivedKey(archive, "present"), this.batch.rows.of("k"))}`;
  }

  archivedKey(archive: Table, qualifier: string): string[] {
    const { table, key } = this.batch;
    const references = referencesTo(
      qualifier,
      key.map(({ name }) => findColumn(archive, name) as Column),
    );
    // The archive may have another collation, and a server compares two that differ only if it is told how.
    return termsFor(references, table, key).map((term, at) => {
      const [own, its] = [key[at]?.collation, findColumn(archive, String(key[at]?.name))?.collation];
      return own && its && own !== its ? `${term} COLLATE ${own}` : term;
    });
  }

  #markUnlessOne(reason: string, join: string): Promise<number> {
    return this.batch.markUnless(reason, `${join} GROUP BY kept.n HAVING COUNT(*) = 1`);
  }

  async #markChanged(): Promise<void> {
    const { batch } = this;
    const isUnique = keysOf(batch.table).some((unique) => unique.every((column) => batch.key.includes(column)));
    if (!isUnique) await batch.markIf(REASONS.several, `${batch.toPresent} GROUP BY kept.n HAVING COUNT(*) > 1`);
    const { dialect } = batch.rows;
    const unwritten = this.reversal.added.map(({ column, constant }) => {
      const value = `present.${column.quoted}`;
      return `(${value} IS NULL${constant ? ` OR ${dialect.keeping.isSame(column, value, dialect.restore(column, constant))}` : ""})`;
    });
    // Most batches have no conflict, and then one statement is enough.
    if (
      (await batch.markUnless(REASONS.changed, `${batch.toPresent} WHERE ${allOf(batch.isAsIn("a"), ...unwritten)}`)) >
      0
    )
      await batch.reword(REASONS.changed, REASONS.gone, batch.toPresent);
  }

  /** The value that a column is to have again, if the batch has it. */
  #restored(column: Column, alias = "kept"): string | undefined {
    const { rows } = this.batch;
    const group = ["k", "b"].find((name) => rows.groups[name]?.includes(column));
    return group && rows.of(group, [column], alias)[0];
  }

  #restoredAll(columns: Column[], alias?: string): string[] | undefined {
    const values = columns.flatMap((column) => this.#restored(column, alias) ?? []);
    return values.length === columns.length ? values : undefined;
  }

  /** For each unique key, a join to the rows that have the same values in it now, as `present`. */
  #toRivals(): string[] {
    const { table, rows } = this.batch;
    return keysOf(table).flatMap((unique) => {
      const values = this.#restoredAll(unique);
      return values
        ? `JOIN ${table.quoted} present ${rows.dialect.lockRows(table)} ON ${equating(keyTermsOf(table, unique, "present"), values)}`
        : [];
    });
  }

  async #markTaken(): Promise<void> {
    for (const join of this.#toRivals()) await this.batch.markIf(REASONS.taken, join);
  }

  async #markOrphaned(): Promise<void> {
    const { batch, reversal } = this;
    const { table, rows } = batch;
    const isInsert = reversal.shape.action === "delete";
    const toFellows: string[] = [];
    for (const link of reversal.linksFrom) {
      const { parent, on, refersTo } = link;
      const values = this.#restoredAll(on);
      // One statement may put back both the values that rows refer to, and their references.
      const isInBatch = !isInsert && parent === table && refersTo.some((column) => rows.groups.b?.includes(column));
      if (
        !values ||
        isInBatch ||
        parent.unreadable ||
        !(isInsert || on.some((column) => rows.groups.b?.includes(column)))
      )
        continue;
      const key = ownKeyOf(parent);
      const isOwn =
        key && this.hasNotes ? ` AND NOT ${this.#isNoted("stranger", parent, key, referencesTo("referred", key))}` : "";
      const inTable = `EXISTS (SELECT 1 FROM ${parent.quoted} referred WHERE ${equating(keyTermsOf(parent, refersTo, "referred"), values)}${isOwn})`;
      const fellows = isInsert && parent === table ? this.#restoredAll(refersTo, "other") : undefined;
      const toFellow = fellows && `JOIN ${rows.name} other ON ${equating(termsFor(fellows, parent, refersTo), values)}`;
      const hasFellow = toFellow ? ` AND kept.n NOT IN (SELECT kept.n FROM ${batch.from} ${toFellow})` : "";
      await batch.markIf(
        REASONS.orphaned(link),
        `WHERE ${values.map((value) => `${value} IS NOT NULL`).join(" AND ")} AND NOT ${inTable}${hasFellow}`,
      );
      if (toFellow) toFellows.push(toFellow);
    }
    const own = reversal.linksFrom.find(({ parent }) => parent === table);
    if (own && toFellows.length > 0) await batch.markDependents(REASONS.orphaned(own), toFellows);
  }

  /** Rows of the same batch go in one statement, and so do not count. */
  async #markReferred(): Promise<void> {
    const { batch, reversal } = this;
    const { rows, table, key } = batch;
    const { archive } = reversal;
    const toPresent = archive ? this.toArchive(archive) : batch.toPresent;
    const keyOfReferring = archive ? this.archivedKey(archive, "referring") : keyTermsOf(table, key, "referring");
    const toReferring = (link: Link) =>
      `${toPresent} JOIN ${link.child.quoted} referring ${isIndexed(link.child, link.on) ? rows.dialect.lockRanges : ""} ON ${equating(referringTerms(link, "referring"), referencesTo("present", link.refersTo))}`;
    const own = reversal.linksTo.filter(({ child, parent }) => child === parent);
    for (const link of reversal.linksTo)
      await batch.markIf(
        REASONS.referred(link),
        `${toReferring(link)}${own.includes(link) ? ` WHERE ${isNot(rows.has(keyOfReferring, "k"))}` : ""}`,
      );
    const toOther = `JOIN ${rows.name} other ON ${equating(keyOfReferring, rows.of("k", undefined, "other"))}`;
    if (own[0])
      await batch.markDependents(
        REASONS.referred(own[0]),
        own.map((link) => `${toReferring(link)} ${toOther}`),
      );
  }

  #fingerprint(note: Note, table: Table, key: readonly Column[], references: string[]): string {
    const digest = digestOf(JSON.stringify([note, this.salt, table.identity, key.map(({ index }) => index)]), 16);
    return this.batch.rows.dialect.keeping.fingerprint(digest, key, references);
  }

  #isNoted(note: Note, table: Table, key: readonly Column[], references: string[]): string {
    return `EXISTS (SELECT 1 FROM ${this.batch.context.keptRows().table} r
      WHERE r.Fingerprint IS NOT NULL AND r.Fingerprint = ${this.#fingerprint(note, table, key, references)})`;
  }
}
