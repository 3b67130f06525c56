import { ignore } from "../basics/waiting.js";
import type { Database } from "../database/database.js";
import { handleOf } from "../database/database.js";
import { rowCountIn, withRowCount } from "../database/sqlserver/wrapping.js";
import type { Statement, StepTaken, StepTooLarge, StepToTake } from "./steps.js";

/** Gives the number of rows that the statement changed. */
export function runStatement(database: Database, { sql, values, around }: Statement): Promise<number> {
  handleOf(database).noteWrite({});
  return handleOf(database).use(async (connection, limits) => {
    if (!around) return connection.execute(sql, values, limits);
    try {
      return rowCountIn(
        await connection.query(`${around.before}; ${withRowCount(sql)}; ${around.after}`, values, limits),
      );
    } catch (error) {
      await connection.script(around.after).catch(ignore);
      throw error;
    }
  });
}

/** Runs the statement of a step that has left it to its caller. */
export async function carryOut(
  step: StepTaken | StepToTake | StepTooLarge,
  database: Database,
): Promise<StepTaken | StepTooLarge> {
  if (!("statement" in step)) return step;
  const { statement, nextCursor } = step;
  const { recount, values } = statement;
  try {
    const counts = { readCount: step.readCount, completedCount: await runStatement(database, statement) };
    if (recount && counts.completedCount !== counts.readCount) {
      const [row] = await database.query(`SELECT (${recount.sql}) AS Total`, values);
      counts.readCount = Number(row?.Total) + (recount.removes ? counts.completedCount : 0);
    }
    step.done(counts);
    return { nextCursor, ...counts };
  } catch (error) {
    return step.failed(error);
  }
}
