import type { Json } from "../../basics/json.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import { CannotKeepUndo, LARGEST_UNASKED_UNDO_BYTES } from "../tables/kept/undo-log.js";
import type { Relation } from "../tables/relation.js";
import type { RangeAction } from "./action.js";
import { forecastOf } from "./forecast.js";
import type { KeyConditions } from "./key-bounds.js";

const FORECAST_MILLISECONDS = 2000;
const ROWS_SAMPLED = 1000;

/** The action that keeps an undo, unless it cannot, or that would be larger than is kept unasked. */
export async function withUnaskedUndo(
  relation: Relation,
  keys: KeyConditions,
  prepare: () => Promise<RangeAction>,
  context: Context,
): Promise<RangeAction | undefined> {
  const action = await prepare().catch((error) =>
    error instanceof CannotKeepUndo ? undefined : Promise.reject(error),
  );
  const counter = await action?.counter?.(context);
  if (!action?.counts || !counter) return undefined;
  // If all of the table would fit, nothing needs counting.
  const rows = await relation.dialect.estimateRows(handleOf(context.database), relation.table, ROWS_SAMPLED);
  const { undoBytes: most = 0 } = await counter.describeUndo([{ ...action.counts, rows, exact: false }]);
  if (rows > 0 && most <= LARGEST_UNASKED_UNDO_BYTES) return action;
  const counting = { ...context, position: (await keys.findBounds(context)) as Json, maxRejected: 0 };
  const forecast = await forecastOf({ relation, keys, action, undo: true }, counting, FORECAST_MILLISECONDS);
  return Number(forecast?.undoBytes) <= LARGEST_UNASKED_UNDO_BYTES ? action : undefined;
}
