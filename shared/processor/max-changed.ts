import { z } from "zod";

/** A number of rows, or a share of the table, such as "5%". */
export type MaxChanged = number | `${number}%`;

const isShare = (value: unknown) =>
  typeof value === "string" && /^(\d+\.?\d*|\.\d+)%$/.test(value) && Number.parseFloat(value) <= 100;

const EXPECTED = 'Expected a whole number of rows from 0, or a share up to "100%"';

export const maxChangedSchema = z.union(
  [z.int(EXPECTED).min(0, EXPECTED), z.string().refine(isShare, EXPECTED) as z.ZodType<`${number}%`, `${number}%`>],
  EXPECTED,
);

export async function rowsAllowedBy(maxChanged: MaxChanged, countTable: () => Promise<number>): Promise<number> {
  if (typeof maxChanged === "number") return maxChanged;
  // 29% of 100 would otherwise be 28.999999999999996.
  return Math.floor((Number.parseFloat(maxChanged) * (await countTable())) / 100 + 1e-9);
}
