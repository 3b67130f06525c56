import type { Values } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Condition } from "../tables/relation.js";

/** The changes that one run reads. It is fixed at the run's first page. */
export interface Window {
  /** Null: every row. */
  since: string | null;
  /** Null: no end. */
  until: string | null;
  /** Where the next run begins, once this one has read all of the window. */
  mark: string | null;
}

export interface WindowSql {
  /** Ranges of the column's index, in order, that begin the window. */
  starts: Condition[];
  /** The same rows as one condition, for a walk that is somewhere else in an index. */
  since: Condition;
  until: Condition;
  values: Values;
}

/** What a kind of `changedBy` column means for a sync. */
export interface ChangeColumn {
  /** Whether a run could have saved this. */
  isMark(mark: string): boolean;
  windowAfter(mark: string | null, context: Context): Promise<Window>;
  sqlFor(window: Window): WindowSql;
  /** Throws for a value that a window would pass over. */
  check?(value: unknown): void;
}
