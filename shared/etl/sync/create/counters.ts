import { messageOf } from "../../../basics/errors.js";
import type { Context } from "../../../processor/context.js";
import { limitsFor } from "../../tables/open.js";
import type { TablePair } from "../table-pair.js";

/** Has the copy number its new rows after all that the source has numbered, those that it has deleted too. */
export async function followCounter(
  { fields, original, copy }: TablePair,
  isRequired: boolean,
  context: Context,
): Promise<void> {
  if (!fields.some((field) => field.original.identity && field.copy.identity)) return;
  const [from, to] = await Promise.all(
    [original.walked, copy.walked].map((side) => side.dialect.copying.counterOf(side.ask(context), side.table)),
  );
  if (from?.last === undefined || !to?.isMovable) return;
  const lead = to.last === undefined ? 1n : (from.last - to.last) * to.step;
  if (lead < 0n || (lead === 0n && to.last !== to.first)) return;
  const { table, dialect } = copy.walked;
  const database = copy.walked.databaseIn(context);
  const sql = dialect.copying.moveCounter(table, to, from.last);
  await database
    .use((connection, limits) => connection.script(sql, limits), limitsFor(context))
    .catch((error) => {
      if (isRequired || !database.driver.errors.isRefusal(error)) throw error;
      context.log.info(
        `The copy of '${table.name}' may give a new row a number that the source has used. ${messageOf(error)}`,
      );
    });
}
