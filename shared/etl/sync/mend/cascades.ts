import { PageWeight } from "../../../basics/bytes.js";
import { getOrAdd } from "../../../basics/collections.js";
import { isFinal, unrecoverable } from "../../../basics/errors.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { RejectRecord } from "../../../processor/signals.js";
import { type Link, referringTerms } from "../../tables/catalog.js";
import type { KeyRange } from "../../tables/keyset.js";
import { dialectOf, limitsFor } from "../../tables/open.js";
import { referencesTo, type Table } from "../../tables/table.js";
import { placeOf } from "../databases.js";
import { TablePair } from "../table-pair.js";
import { changesAt } from "./constraints.js";
import type { Member, Repair, TableSet } from "./table-set.js";

/** The keys of the rows that are being deleted, by their table. */
export type Going = Map<Table, Set<string>>;

const PARENTS = "spillway_parents";

/** Keeps the copy's foreign keys from deleting or clearing a row that should stay. */
export class Cascades {
  readonly #outsiders = new Map<Link, Promise<TablePair | undefined>>();
  readonly #hidesKeys = new Map<Table, Promise<boolean>>();

  constructor(private readonly set: TableSet) {}

  /** Throws `RejectRecord` unless every row that would go with these is going anyway, or is gone from the source. */
  async requireNoLoss(
    pair: TablePair,
    table: Table,
    rows: readonly Row[],
    going: Going,
    context: Context,
  ): Promise<void> {
    if (rows.length === 0) return;
    await this.#requireToSeeKeys(table, context);
    for (const link of await this.set.catalog.linksTo(table)) {
      const member = this.set.memberOf(link.child);
      // `requireNoHarm` answers for those that are only cleared.
      if (link.onDelete === "restrict" || (link.onDelete === "clear" && !member)) continue;
      const child = member?.pair ?? (await this.#outsider(link, pair, context));
      const refusal = new RejectRecord(
        `Deleting it would change rows of '${link.child.name}' that may have to stay, through a foreign key.`,
      );
      for (const parents of pair.copy.rangesOf({ rows, from: pair.copy })) {
        const referring = this.#referringTo(parents, link);
        if (!child) {
          if (await this.#hasAny(link.child, referring, context)) throw refusal;
          continue;
        }
        const weight = new PageWeight();
        const itsGoing = getOrAdd(going, link.child, () => new Set());
        const others = (await child.copy.keysWhere(referring, context, weight)).filter(
          (row) => !itsGoing.has(child.textOfKey(row)),
        );
        if (others.length === 0 && !weight.isFull) continue;
        if (
          member ||
          weight.isFull ||
          (await child.original.find({ rows: others, from: child.copy }, context)).size > 0
        )
          throw refusal;
        for (const row of others) itsGoing.add(child.textOfKey(row));
        await this.requireNoLoss(child, link.child, others, going, context);
      }
    }
  }

  /** Throws `RejectRecord` if a rule would change the reference of a row outside the run, which is as the source has it. */
  async requireNoHarm(member: Member, repairs: readonly Repair[], context: Context): Promise<void> {
    const { pair, table } = member;
    for (const link of await this.set.catalog.linksTo(table)) {
      const place = { member, fields: member.fieldsFor(link.refersTo) ?? [] };
      const acts = ({ kind }: Repair) => (kind === "extra" ? link.onDelete === "clear" : link.onUpdate !== "restrict");
      const rows = repairs.flatMap((repair) =>
        repair.copy && acts(repair) && changesAt(place, repair) ? [repair.copy] : [],
      );
      const child = rows.length > 0 && !this.set.memberOf(link.child) && (await this.#outsider(link, pair, context));
      if (!child) continue;
      for (const parents of pair.copy.rangesOf({ rows, from: pair.copy })) {
        const referring = {
          rows: await child.copy.keysWhere(this.#referringTo(parents, link), context, new PageWeight()),
          from: child.copy,
        };
        const [copies, originals] = [
          await child.copy.find(referring, context),
          await child.original.find(referring, context),
        ];
        if ([...copies].some(([key, row]) => child.areSame(row, originals.get(key))))
          throw new RejectRecord(
            `A foreign key would change rows of '${link.child.name}' that the source has as they are. Sync both tables in one command.`,
          );
      }
    }
  }

  #referringTo({ condition, values }: KeyRange, link: Link): KeyRange {
    const { parent, refersTo } = link;
    const from = `(SELECT ${refersTo.map(({ quoted }) => quoted).join(", ")} FROM ${parent.quoted} WHERE ${condition}) ${PARENTS}`;
    const parents = { columns: referencesTo(PARENTS, refersTo), from, where: "1 = 1" };
    return { condition: dialectOf(this.set.database).isAmong(referringTerms(link), parents), values };
  }

  async #hasAny({ quoted }: Table, { condition, values }: KeyRange, context: Context): Promise<boolean> {
    const sql = `SELECT 1 AS One WHERE EXISTS (SELECT 1 FROM ${quoted} WHERE ${condition})`;
    return (await this.set.database.query(sql, values, limitsFor(context))).length > 0;
  }

  /** A table of the copy's database that is not being mended, with the source's of the same name. Undefined if there is none. */
  #outsider(link: Link, { original }: TablePair, context: Context): Promise<TablePair | undefined> {
    const { child: table, on } = link;
    const { database } = this.set;
    const source = original.walked.databaseIn(context);
    const name = source.engine === database.engine ? table.path : table.name;
    const options = {
      table: name,
      database: source,
      columns: on.map(({ name }) => name),
      with: { table: table.path, database },
    };
    return getOrAdd(this.#outsiders, link, () =>
      TablePair.open(options, context).catch((error) => (isFinal(error) ? undefined : Promise.reject(error))),
    );
  }

  async #requireToSeeKeys(table: Table, context: Context): Promise<void> {
    const { database } = this.set;
    const ask = () => dialectOf(database).mayHideForeignKeys(database, table, limitsFor(context));
    if (!(await getOrAdd(this.#hidesKeys, table, ask))) return;
    throw unrecoverable(
      `${placeOf("copy", { database }, context)}: a foreign key refers to '${table.name}', and this login cannot see what deleting its rows would do. Grant it VIEW DEFINITION.`,
    );
  }
}
