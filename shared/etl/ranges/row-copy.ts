import { unrecoverable } from "../../basics/errors.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Statement } from "../../processor/steps.js";
import type { TableDialect } from "../tables/dialect.js";
import { dialectOf, openTable, requireToWrite } from "../tables/open.js";
import { findColumn, needsValue, noSuchColumn, refuseMasked, type Table } from "../tables/table.js";
import type { Column } from "../values/column.js";

/** An INSERT ... SELECT from one table into another, with columns matched by name and known to lose nothing. */
export class RowCopy {
  private constructor(
    private readonly from: Table,
    readonly into: Table,
    private readonly pairs: { from: Column; into: Column }[],
    private readonly dialect: TableDialect,
    private readonly verb: string,
  ) {}

  /** @param columns by default all of them, though the target need not have those that the server computes. */
  static async plan(
    from: Table,
    target: string,
    context: Context,
    { columns, isArchive }: { columns?: Column[] | undefined; isArchive?: boolean },
  ): Promise<RowCopy> {
    const into = await openTable({ table: target }, context);
    const dialect = dialectOf(context.database);
    if (into.identity === from.identity)
      throw unrecoverable(`Rows of '${from.name}' cannot be copied into that same table.`);
    const pairs = (columns ?? from.columns).flatMap((column) => {
      const match = findColumn(into, column.name);
      if (!match && (columns || !column.generated)) throw unrecoverable(`${noSuchColumn(into, column.name)}.`);
      if (match?.generated && !column.generated) {
        throw unrecoverable(
          `'${into.name}' computes its column '${match.name}', so the values of '${from.name}' would be lost.`,
        );
      }
      return match && !match.generated ? [{ from: column, into: match }] : [];
    });
    refuseMasked(
      from,
      pairs.map((pair) => pair.from),
    );
    const lossy = pairs.find((pair) => !dialect.keepsValues(pair.from, pair.into));
    if (lossy) {
      throw unrecoverable(
        `The column '${lossy.from.name}' is ${lossy.from.declared} in '${from.name}' and ${lossy.into.declared} in ` +
          `'${into.name}', so the server could change its values without a word. Give both one type, or convert it yourself with eachRange.`,
      );
    }
    const unfilled = into.columns.find((column) => needsValue(column) && !pairs.some((pair) => pair.into === column));
    if (unfilled) {
      throw unrecoverable(
        `The column '${unfilled.name}' of '${into.name}' allows no NULL, has no default, and gets nothing from '${from.name}'.`,
      );
    }
    const copy = new RowCopy(from, into, pairs, dialect, isArchive ? dialect.insertEveryRow : "INSERT");
    await requireToWrite(context, { ...copy.statementFor("1 = 0"), values: {} }, `Copying into '${into.name}'`).catch(
      (error) => {
        const explained = dialect.explainInsert(error.cause, into, { advice: "copy the other", option: "columns" });
        throw explained === error.cause ? error : explained;
      },
    );
    return copy;
  }

  /** It copies the rows of which `condition` is true. */
  statementFor(condition: string, tableHint = ""): Pick<Statement, "sql" | "around"> {
    const { from, into, pairs } = this;
    const sql = `${this.verb} INTO ${into.quoted} (${pairs.map((pair) => pair.into.quoted).join(", ")})
      SELECT ${pairs.map((pair) => `${from.qualifier}.${pair.from.quoted}`).join(", ")}
      FROM ${from.quoted} ${tableHint} WHERE ${condition}`;
    return {
      sql,
      around: this.dialect.aroundInsert(
        into,
        pairs.map((pair) => pair.into),
      ),
    };
  }

  /** The column that fills this one of the target. */
  sourceOf(column: Column): Column | undefined {
    return this.pairs.find(({ into }) => into === column)?.from;
  }

  /** The part of a record that is copied, under the target's names. */
  project(record: Row): Row {
    return Object.fromEntries(this.pairs.map((pair) => [pair.into.name, record[pair.from.name]]));
  }
}
