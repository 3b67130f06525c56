import { counted } from "../../../basics/text.js";
import { type MaxChanged, rowsAllowedBy } from "../../../processor/max-changed.js";

/** A smaller copy may lose all of its rows but one. */
const SMALL_COPY = 100;

/**
 * Why a copy of `rows` may not lose so many, if it may not.
 * @param earlier those that earlier rounds have deleted, which count against a number but not against a share.
 */
export async function refusalToDelete(
  maxDeleted: MaxChanged | undefined,
  { table, rows, going, earlier = 0 }: { table: string; rows: number; going: number; earlier?: number },
): Promise<string | undefined> {
  const usual = rows > SMALL_COPY ? Math.floor(rows / 2) : Math.max(0, rows - 1);
  const allowed = maxDeleted === undefined ? usual : await rowsAllowedBy(maxDeleted, async () => rows);
  if (going === 0 || going + (typeof maxDeleted === "number" ? earlier : 0) <= allowed) return undefined;
  return (
    `That would delete ${going.toLocaleString("en-US")} of the ${counted(rows, "row")} in the copy of '${table}', and \`maxDeleted\` allows ` +
    `${allowed.toLocaleString("en-US")}. If the source is as it should be, raise \`maxDeleted\`.`
  );
}
