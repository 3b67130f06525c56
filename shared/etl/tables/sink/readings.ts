import type { WriteContext } from "../../../processor/parts.js";
import { patternReader } from "../../values/date-pattern.js";
import type { Cells, Reading, TextFormat, TextPage } from "../../values/reading.js";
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
    fromText: textFormat !== undefined && !textFormat.isTyped,
  });
  const other = await reading({ marksNull: textFormat?.marksNull });
  // A source that wraps a file's may not have passed its format on.
  if (!textFormat || !cells) {
    const careful: Reading = page?.source.mayGroupByDots ? { ...other, shown: { decimalSeparator: "both" } } : other;
    return { other: careful, nested: () => careful };
  }
  if (!recent.includes(cells)) recent.splice(0, recent.length, ...recent.slice(-1), cells);
  let all: Cells[] | undefined;
  let nearby: Cells[] | undefined;
  const file: Readings["file"] = {
    reading: await reading(textFormat),
    nearby: () => (nearby ??= recent.flatMap((each) => [...each.values()])),
    cellsOf(record) {
      const own = cells.get(record) ?? cells.get(page?.originOf(record));
      if (!own) all ??= [...cells.values()];
      return own ? [own] : (all as Cells[]);
    },
  };
  // Whether a transform made such text cannot be told, so the file can raise a doubt about it but not settle one.
  function nested(field: string): Reading {
    const { decimalSeparator = ".", currency } = textFormat?.shownIn?.(field) ?? {};
    return { ...other, shown: { currency, decimalSeparator: decimalSeparator === "." ? undefined : "both" } };
  }
  return { other, file, nested };
}
