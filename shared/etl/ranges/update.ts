import type { Context } from "../../processor/context.js";
import type { StepTooLarge, TableChange } from "../../processor/steps.js";
import { summed } from "../../processor/table-changes.js";
import type { Link } from "../tables/catalog.js";
import { Catalog } from "../tables/catalog.js";
import { IS_CLEAR } from "../tables/kept/batch.js";
import { bytesARow, refusePassingOn, requireUndoable, Snapshot } from "../tables/kept/undo-log.js";
import type { Relation } from "../tables/relation.js";
import { allOf } from "../tables/relation.js";
import { equating } from "../tables/table.js";
import { countRows } from "../tables/temporary.js";
import type { Column } from "../values/column.js";
import type { Applied, ChosenRows, Counter, RangeAction } from "./action.js";
import { chainsFrom, countPassedOn } from "./passed-on.js";

interface Assigning {
  set: string;
  columns: Column[];
  undo: boolean;
}

/** An UPDATE of the chosen rows, with what it does to other rows and what its undo needs. */
export class Update {
  private constructor(
    private readonly relation: Relation,
    private readonly assigning: Assigning,
    private readonly chains: Link[][],
  ) {}

  static async plan(relation: Relation, assigning: Assigning, context: Context): Promise<Update> {
    const { table } = relation;
    const { columns, undo } = assigning;
    const isReferable = table.uniqueKeys.flat().some(({ column }) => columns.includes(column));
    const chains = isReferable ? await chainsFrom(new Catalog(context, table), table, columns) : [];
    if (undo) {
      requireUndoable(table, columns);
      refusePassingOn(chains.flat());
    }
    return new Update(relation, assigning, chains);
  }

  get action(): RangeAction {
    const { table } = this.relation;
    const { columns, undo } = this.assigning;
    const namesOf = (some: Column[]) => some.map(({ name }) => name);
    const replaces = table.onConflict === "replace";
    return {
      counts: { table: table.name, action: "update" },
      affects: [
        { table, columns: replaces ? undefined : namesOf(columns) },
        ...this.chains.flat().map(({ child, on }) => ({ table: child, columns: namesOf(on) })),
      ],
      apply: (rows, context) => this.#apply(rows, context),
      statementFor:
        undo || replaces || this.chains.length > 0 ? undefined : (condition) => this.statementFor(condition),
      counter: async (context) => this.#counter(context),
    };
  }

  statementFor(condition: string): { sql: string } {
    return { sql: `UPDATE ${this.relation.table.quoted} SET ${this.assigning.set}\nWHERE ${condition}` };
  }

  async #apply({ condition, values, range, recorded }: ChosenRows, context: Context): Promise<Applied | StepTooLarge> {
    const { table, keyset } = this.relation;
    const { columns, undo } = this.assigning;
    const alsoChanged = await countPassedOn(table, this.chains, { condition, values }, context);
    const before = undo ? await Snapshot.empty(context, "update", table, { k: keyset.columns, b: columns }) : undefined;
    if ((await before?.add(condition, values))?.size === 0) return { completedCount: 0, alsoChanged };
    const keep = await before?.beforeUpdate(range && { condition: range.condition, values });
    // `where` is evaluated once, so that the rows that change are the rows that are kept.
    const isWholeRange = range && before?.size === range.rows;
    const chosen = isWholeRange ? range.condition : before ? allOf(range?.condition, before.has) : condition;
    const assigned = recorded?.rows.groups.v?.map(({ quoted }, at) => `${quoted} = ${recorded.rows.of("v")[at]}`);
    const sql = recorded
      ? `UPDATE ${table.quoted} SET ${assigned?.join(", ")} FROM ${recorded.from} WHERE ${equating(keyset.terms, recorded.rows.of("k"))} AND ${IS_CLEAR}`
      : this.statementFor(chosen).sql;

    const size = () => (table.onConflict === "replace" ? countRows(context, table.quoted) : 0);
    const sizeBefore = await size();
    const completedCount = await context.database.execute(sql, values);
    // A row has been added to the range meanwhile.
    if (isWholeRange && completedCount > range.rows) return { retryWith: range.rows };
    await keep?.();
    const replaced: TableChange = { table: table.name, action: "delete", rows: sizeBefore - (await size()) };
    return { completedCount, alsoChanged: [...alsoChanged, replaced] };
  }

  #counter(context: Context): Counter {
    const { table, keyset } = this.relation;
    const { columns } = this.assigning;
    let [own, others]: [number, TableChange[]] = [0, []];
    return {
      add: async (condition, values) => {
        own += await this.relation.count(context, condition, values);
        others = summed([...others, ...(await countPassedOn(table, this.chains, { condition, values }, context))]);
        return [{ table: table.name, action: "update" as const, rows: own }, ...others].map((change) => ({
          ...change,
          exact: true,
        }));
      },
      describeUndo: async ([updated]) => ({
        undoBytes: Math.round(
          Number(updated?.rows) * (await bytesARow(context, table, { k: keyset.columns, b: columns, a: columns })),
        ),
      }),
    };
  }
}
