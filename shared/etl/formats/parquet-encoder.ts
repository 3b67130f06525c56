import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import { bytesOf } from "../../basics/bytes.js";
import type { Json } from "../../basics/json.js";
import type { Context } from "../../processor/context.js";
import type { Opened } from "../../processor/lifecycle.js";
import { RejectRecord, RejectRecords, TaskFault } from "../../processor/signals.js";
import { BadValue } from "../values/reading.js";
import type { Columns, Encoded, Encoder, Form, Piece, PieceOrder } from "./encoder.js";
import { columnsFrom, refusingStrays } from "./header.js";
import { chooseType, type ParquetColumn, parquetColumn } from "./parquet-columns.js";
import { hasFields, valueIn } from "./spelling.js";

/*
 * Each piece is a row group. The footer describes them all, which is more than a checkpoint holds, so each group's
 * description waits in a kept entry. An entry names the one before it, so those of a lost claim are passed by.
 */

type RowGroup = ParquetWriter["row_groups"][number];
type GroupEntry = { previous: number | null; group: Json };

const MAGIC_BYTES = 4;

const toJson = (group: RowGroup): Json =>
  JSON.parse(JSON.stringify(group, (_, value) => (typeof value === "bigint" ? { bigint: String(value) } : value)));
const fromJson = (group: Json): RowGroup =>
  JSON.parse(JSON.stringify(group), (_, value) => (typeof value?.bigint === "string" ? BigInt(value.bigint) : value));

export class ParquetEncoder implements Encoder {
  readonly columnsOf = columnsFrom;
  /** Of the checkpoint, or of the first records that were gathered. */
  #types: string[] | undefined;
  #columns: ParquetColumn[] | undefined;
  #values: unknown[][] = [];
  #bytes = 0;

  constructor(private readonly form: Form) {}

  resume({ parquet }: Encoded): void {
    this.#types = parquet?.types;
  }

  add(records: readonly unknown[], names: Columns = [], ofSource: Opened["types"]): void {
    const declared = (name: string) => this.#declared(name, ofSource);
    const valuesOf = (name: string) => records.filter(hasFields).map((fields) => valueIn(fields, name));
    const types = this.#types ?? names.map((name) => this.#own(name) ?? chooseType(declared(name), valuesOf(name)));
    const columns =
      this.#columns ?? names.map((name, at) => parquetColumn(name, types[at] as string, declared(name) !== types[at]));
    const checked = refusingStrays(names, this.form.columns);
    const bad: { record: unknown; reason: string }[] = [];
    const rows = records.map((record) => {
      try {
        const fields = checked(record);
        return columns.map(({ element, encode }) => encode(valueIn(fields, element.name)));
      } catch (error) {
        if (error instanceof TaskFault) error.record = record;
        if (!(error instanceof BadValue || error instanceof RejectRecord)) throw error;
        bad.push({ record, reason: error.message });
        return [];
      }
    });
    if (bad.length > 0) throw new RejectRecords(bad);
    [this.#types, this.#columns] = [types, columns];
    for (const at of columns.keys()) {
      const values = this.#values[at] ?? [];
      for (const row of rows) values.push(row[at]);
      this.#values[at] = values;
    }
    this.#bytes += bytesOf(rows);
  }

  size(): number {
    return this.#bytes;
  }

  clear(): void {
    [this.#values, this.#bytes] = [[], 0];
  }

  async piece({ before, context }: PieceOrder): Promise<Piece> {
    const columns = this.#columns ?? [];
    const { writer, bytes } = writerAfter(before, columns);
    // Indexes and statistics would have to be kept for the footer too.
    const columnData = columns.map(({ element }, at) => ({
      name: element.name,
      data: this.#values[at] ?? [],
      offsetIndex: false,
    }));
    await writer.write({ columnData, rowGroupSize: this.#values[0]?.length ?? 1 });
    const entry: GroupEntry = {
      previous: before.parquet?.lastGroup ?? null,
      group: toJson(writer.row_groups[0] as RowGroup),
    };
    const lastGroup = await context.keptRows().add("record", entry);
    return { bytes: bytes(), after: { parquet: { bytes: writer.writer.offset, types: this.#types ?? [], lastGroup } } };
  }

  async ending({ columns: names = [], before, context }: PieceOrder): Promise<Buffer | undefined> {
    const typeOf = (name: string, at: number) =>
      before.parquet?.types[at] ?? this.#own(name) ?? chooseType(this.#declared(name, context.types), []);
    const { writer, bytes } = writerAfter(
      before,
      names.map((name, at) => parquetColumn(name, typeOf(name, at), false)),
    );
    for (let id = before.parquet?.lastGroup ?? null; id !== null; ) {
      const entry = await context.keptRows().find("record", id, "down");
      if (entry?.id !== id) return undefined;
      const { previous, group } = entry.shape as GroupEntry;
      writer.row_groups.push(fromJson(group));
      id = previous;
    }
    for (const { num_rows } of writer.row_groups.reverse()) writer.num_rows += num_rows;
    await writer.finish();
    return bytes();
  }

  async discard(context: Context): Promise<void> {
    const kept = context.keptRows();
    for (
      let entry = await kept.find("record", null, "up");
      entry;
      entry = await kept.find("record", entry.id + 1, "up")
    )
      await kept.release(entry.id, 0);
  }

  #own(name: string): string | undefined {
    return valueIn(this.form.types ?? {}, name) as string | undefined;
  }

  #declared(name: string, ofSource: Opened["types"]): string | undefined {
    return this.#own(name) ?? (valueIn(ofSource ?? {}, name) as string | undefined);
  }
}

/** A writer whose offsets go on from the earlier pieces, and the function that gives what it has added to those. */
function writerAfter({ parquet }: Encoded, columns: ParquetColumn[]) {
  const output = new ByteWriter();
  const schema = [{ name: "schema", num_children: columns.length }, ...columns.map(({ element }) => element)];
  // It begins by writing the mark with which a file does.
  const writer = new ParquetWriter({ writer: output, schema, statistics: false });
  output.offset = parquet?.bytes ?? MAGIC_BYTES;
  return { writer, bytes: () => Buffer.from(output.buffer, 0, output.index).subarray(parquet ? MAGIC_BYTES : 0) };
}
