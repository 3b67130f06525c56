import type { Row, Values } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Facts, Opened } from "../../processor/lifecycle.js";
import type { CountedChange, Forecast, Statement, StepTaken, StepTooLarge } from "../../processor/steps.js";
import type { Link } from "../tables/catalog.js";
import type { Batch } from "../tables/kept/batch.js";
import type { KeyRange } from "../tables/keyset.js";
import type { Changed } from "../tables/self-reading.js";
import type { Token } from "../tables/sql-text.js";
import type { Table } from "../tables/table.js";
import type { Column } from "../values/column.js";

/** The rows of one step: those of a range that meet `where`, or those of a batch that was recorded earlier. */
export interface ChosenRows extends KeyRange {
  /** The whole range, and the most rows that it has. It adds nothing, but tells the planner how few they are. */
  range?: { condition: string; rows: number } | undefined;
  recorded?: Batch | undefined;
  /** They refer to each other in a circle, so a smaller step would come to the same rows. */
  isIndivisible?: boolean | undefined;
}

/** Leads from a row of the walked table to others of it, by following each link to its child or to its parent. */
export type Path = { link: Link; to: "child" | "parent" }[];

export type Applied = Pick<StepTaken, "completedCount" | "alsoChanged"> & { readCount?: number | undefined };

/** Counts what an action would do, and changes nothing. */
export interface Counter {
  /** Takes in the rows that meet a condition. Gives the counts for all that it has taken in. */
  add(condition: string, values: Values): Promise<CountedChange[]>;
  /** Why those rows could not all be changed, where no single step would show it. */
  findObstacle?(): Promise<string | undefined>;
  /** What an undo of these changes would take, and would need. */
  describeUndo(tables: CountedChange[]): Promise<Pick<Forecast, "undoBytes" | "notes">>;
}

/** What is done to the chosen rows, once it has been checked against the tables. */
export interface RangeAction {
  /** The server's refusal of a row, or `RejectRecord`, starts the search for it. */
  apply(rows: ChosenRows, context: Context): Promise<Applied | StepTooLarge>;
  /** The same as one statement, if it is one. It counts rows of the range, each once. */
  statementFor?: ((condition: string) => Pick<Statement, "sql" | "around">) | undefined;
  counts?: Opened["counts"];
  counter?(context: Context): Promise<Counter>;
  /** For a preview: what a row has become. Without it, a preview changes no row. */
  resultOf?(before: Row, readAgain: () => Promise<Row | undefined>): unknown;

  /** The other tables that it adds rows to, one for each of its own. */
  alsoWrites?: Table[];
  /** All that it changes, by a foreign key too. Its own rows come first. */
  affects?: Changed[];
  /** Its SQL beside `where`, and what that assigns to each column. */
  sql?: { option: string; text: string; tokens: Token[]; assignments(): Map<Column, string> };
  /** Set if a row may have to wait for others: the ways to those, and whether it may also be held back in ways that are not listed. */
  order?: { paths: Path[]; throughOthers: boolean } | undefined;

  identity?: Facts;
  /** Its own options, each in one spelling. */
  options?: object;
  /** Doing it to a row again changes nothing more, unless a trigger does. */
  repeatable?: boolean;
}

export const removesRows = ({ counts }: RangeAction) => counts?.action === "delete";
