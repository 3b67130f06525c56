import type { ParquetWriter } from "hyparquet-writer";
import { TaskFault } from "../../processor/signals.js";
import type { Column, ColumnKind } from "../values/column.js";
import { converterFor } from "../values/convert.js";
import { columnFor } from "../values/field-types.js";
import { partsOfTime } from "../values/iso-time.js";
import { digitsOf } from "../values/number-text.js";
import { BadValue, quoteValue } from "../values/reading.js";
import { asText } from "./spelling.js";

type SchemaElement = ParquetWriter["schema"][number];

export interface ParquetColumn {
  element: SchemaElement;
  /** Gives what the library stores with no digit lost. */
  encode(value: unknown): unknown;
}

const MICROSECOND_DIGITS = 6;
const DAY_MILLISECONDS = 86_400_000;
const WITH_TYPES = { options: ["types"] };

/** With no word from the source or the user, a column goes by its first values. A number is a double, which holds any. */
export function chooseType(declared: string | undefined, values: readonly unknown[]): string {
  const given = values.filter((value) => value !== null && value !== undefined);
  const are = (test: (value: unknown) => boolean) => given.length > 0 && given.every(test);
  const column = declared === undefined ? undefined : columnFor("", declared);
  // Nanoseconds reach only from 1677 to 2262, and some readers lack them.
  const mayBeCoarser = column && /time/.test(column.kind) && Number(column.scale) > MICROSECOND_DIGITS;
  if (mayBeCoarser && !given.some((value) => /\.\d{6}0*[1-9]/.test(String(value))))
    return `${column.type}(${MICROSECOND_DIGITS})`;
  if (declared && column) return declared;
  if (are((value) => typeof value === "number")) return "float";
  if (are((value) => typeof value === "bigint" || Number.isSafeInteger(value))) return "bigint";
  if (are((value) => typeof value === "boolean")) return "bit";
  if (are((value) => value instanceof Date)) return "datetimeoffset(3)";
  return are((value) => value instanceof Uint8Array) ? "varbinary" : "nvarchar";
}

const unitOf = ({ scale = 0 }: Column) =>
  scale > MICROSECOND_DIGITS ? ({ unit: "NANOS", digits: 9 } as const) : ({ unit: "MICROS", digits: 6 } as const);

function unitsOf(text: string, digits: number): bigint {
  const { date = "1970-01-01", clock, fraction = "", offset } = partsOfTime(text) ?? {};
  const seconds = BigInt(Date.parse(`${date}T${clock}${offset}`) / 1000);
  const units = seconds * 10n ** BigInt(digits) + BigInt(fraction.slice(1).padEnd(digits, "0"));
  if (BigInt.asIntN(64, units) === units) return units;
  throw new TaskFault("is outside the years 1677 to 2262, which are all that nanoseconds reach");
}

function timestamp(column: Column): Stored {
  const { unit, digits } = unitOf(column);
  const logical_type = { type: "TIMESTAMP", unit, isAdjustedToUTC: column.kind === "datetimeoffset" } as const;
  return { element: { type: "INT64", logical_type }, store: (text: string) => unitsOf(text, digits) };
}

interface Stored {
  element: Omit<SchemaElement, "name">;
  /** Is given what a column of SQL Server would be. */
  store?(value: never): unknown;
}

const text = (): Stored => ({
  element: { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } },
});

const STORED: Record<ColumnKind, (column: Column) => Stored> = {
  ...{ text, any: text, guid: text, datetime: timestamp, datetimeoffset: timestamp },
  binary: () => ({ element: { type: "BYTE_ARRAY" } }),
  boolean: () => ({ element: { type: "BOOLEAN" }, store: Boolean }),
  integer: ({ type }) =>
    type === "int" ? { element: { type: "INT32" } } : { element: { type: "INT64" }, store: BigInt },
  float: ({ type }) => ({ element: { type: type === "real" ? "FLOAT" : "DOUBLE" } }),
  date: () => ({
    element: { type: "INT32", converted_type: "DATE", logical_type: { type: "DATE" } },
    store: (day: string) => Date.parse(day) / DAY_MILLISECONDS,
  }),
  time(column) {
    const { unit, digits } = unitOf(column);
    const logical_type = { type: "TIME", unit, isAdjustedToUTC: false } as const;
    return { element: { type: "INT64", logical_type }, store: (clock: string) => unitsOf(clock, digits) };
  },
  decimal: ({ precision = 0, scale = 0 }) => ({
    element: {
      ...(precision <= 18 ? { type: "INT64" } : { type: "FIXED_LEN_BYTE_ARRAY", type_length: 16 }),
      ...{ converted_type: "DECIMAL", precision, scale, logical_type: { type: "DECIMAL", precision, scale } },
    },
    store(plain: string) {
      const { sign, whole, fraction } = digitsOf(plain);
      return BigInt(`${sign}0${whole}${fraction.padEnd(scale, "0")}`);
    },
  }),
};

/** @param isGuessed its type came from its first values, so one that does not fit is no fault of that record. */
export function parquetColumn(name: string, declared: string, isGuessed: boolean): ParquetColumn {
  const column = columnFor(name, declared) as Column;
  const { element, store } = STORED[column.kind](column);
  const convert = converterFor(column, { fromText: false });
  function stored(value: unknown): unknown {
    if (isGuessed && !/time/.test(column.kind) && !isOfKind(value, column.kind))
      throw new BadValue("is of another type");
    if (column.kind === "text") return asText(value);
    if (column.kind === "float" && typeof value === "number" && !Number.isFinite(value)) return value;
    if (column.kind === "float" && typeof value === "bigint" && BigInt(Number(value)) !== value)
      throw new BadValue("would lose digits");
    const converted = convert(value);
    return store && converted !== null ? store(converted as never) : converted;
  }
  return {
    element: { name, repetition_type: "OPTIONAL", ...element },
    encode(value) {
      try {
        return value === null || value === undefined ? null : stored(value);
      } catch (error) {
        if (!(error instanceof BadValue || error instanceof TaskFault)) throw error;
        const message = `Field '${name}' (${declared}): ${quoteValue(value)} ${error.message}`;
        if (error instanceof BadValue && !isGuessed) throw new BadValue(message);
        throw new TaskFault(
          `${message.replace(/\.$/, "")}. Give the field another type, such as nvarchar, with \`types\`.`,
          WITH_TYPES,
        );
      }
    },
  };
}

/** Text such as `007` would convert to a number, and not come back as it was. */
function isOfKind(value: unknown, kind: ColumnKind): boolean {
  if (kind === "text") return true;
  if (kind === "boolean") return typeof value === "boolean";
  return kind === "binary" ? value instanceof Uint8Array : typeof value === "number" || typeof value === "bigint";
}
