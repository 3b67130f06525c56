import type { WriteContext } from "../../processor/parts.js";
import { patternReader } from "../values/date-pattern.js";
import type { Reading, TextFormat, TextPage } from "../values/reading.js";
import type { Readings } from "./rows.js";

/**
 * The sink's own options hold for all text. A file's hold only for the file's.
 * @param recent the cells of the last two pages, which this keeps up to date.
 */
export async function readingsFor(
  { dateOrder, dateFormat, decimalSeparator }: TextFormat,
  { page }: WriteContext,
  recent: TextPage["cells"][],
): Promise<Readings> {
  const { textFormat, cells } = Object(page?.fetched) as Partial<TextPage>;
  const reading = async (format: TextFormat): Promise<Reading> => ({
    ...format,
    dateOrder: dateOrder ?? format.dateOrder,
    decimalSeparator: decimalSeparator ?? format.decimalSeparator,
    dateFormat: dateFormat ?? format.dateFormat,
    readByPattern: await patternReader(dateFormat ?? format.dateFormat),
    fromText: textFormat !== undefined,
  });
  const other = await reading({ marksNull: textFormat?.marksNull });
  // A source that wraps a file's may not have passed its format on.
  if (!textFormat || !cells)
    return { other: page?.source.mayGroupByDots ? { ...other, shown: { decimalSeparator: "both" } } : other };
  if (!recent.includes(cells)) recent.splice(0, recent.length, ...recent.slice(-1), cells);
  const all = [...cells.values()];
  const nearby = recent.flatMap((each) => [...each.values()]);
  const cellsOf = (record: unknown) => {
    const own = cells.get(record) ?? cells.get(page?.originOf(record));
    return own ? [own] : all;
  };
  return { other, file: { reading: await reading(textFormat), cellsOf, nearby } };
}
