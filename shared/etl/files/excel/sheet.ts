import { unrecoverable } from "../../../basics/errors.js";
import type { Content } from "../content.js";
import type { Place } from "../cursor.js";
import { damaged } from "../signatures.js";
import type { Part } from "./archive.js";
import { type CellContext, type CellValue, type RawCell, valueOfCell } from "./cell-values.js";
import { type Attributes, RichText, type XmlListener, xmlReader } from "./xml.js";

const READ_BYTES = 256 * 1024;
/** Of one row, and of what stands before the rows or after them. */
const LARGEST_XML_BYTES = 64 * 1024 * 1024;
const MOST_COLUMNS = 16_384;
const ROWS_BEGIN = /<((?:[\w.-]+:)?)sheetData\s*(\/?)>/;

export interface SheetRow {
  line: number;
  /** From column A, with a hole for each cell that it lacks. */
  cells: (CellValue | undefined)[];
  /** Where the row after it begins. */
  next: Place;
}

export const hasValue = (cell: CellValue | undefined) =>
  cell !== undefined && cell !== null && (typeof cell !== "string" || cell.trim() !== "");

/** From 0, for a reference such as `AB12`. */
function columnOf(reference: string): number {
  let column = 0;
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + (reference.charCodeAt(at) & 31);
  return column - 1;
}

export const columnName = (index: number): string =>
  (index >= 26 ? columnName(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));

/** Makes rows of their XML. After each, `line` and `cells` are that row's. */
class RowListener implements XmlListener {
  cells: SheetRow["cells"] = [];
  #column = -1;
  #cell: RawCell = { type: undefined, style: 0, value: undefined, hasFormula: false };
  #isInValue = false;
  readonly #inline = new RichText();

  /** @param line that of the row before the first. */
  constructor(
    public line: number,
    private readonly context: CellContext,
  ) {}

  open(name: string, { r: reference, t: type, s: style }: Attributes): void {
    if (name === "c") {
      this.#column = reference ? columnOf(reference) : this.#column + 1;
      if (!(this.#column >= 0 && this.#column < MOST_COLUMNS)) throw new Error(`it has a cell ${reference}`);
      this.#cell = { type, style: Number(style ?? 0), value: undefined, hasFormula: false };
    } else if (name === "v") [this.#isInValue, this.#cell.value] = [true, ""];
    else if (name === "f") this.#cell.hasFormula = true;
    else if (name === "row") {
      const line = reference ? Number(reference) : this.line + 1;
      if (!(Number.isSafeInteger(line) && line > this.line)) throw new Error(`its row ${reference} is out of order`);
      [this.line, this.cells, this.#column] = [line, [], -1];
    } else this.#inline.open(name);
  }

  text(text: string): void {
    if (this.#isInValue) this.#cell.value += text;
    else this.#inline.text(text);
  }

  close(name: string): void {
    if (name === "v") this.#isInValue = false;
    else if (name === "c") this.cells[this.#column] = valueOfCell(this.#cell, this.context);
    else if (name === "is") this.#cell.value = this.#inline.take();
    else this.#inline.close(name);
  }
}

/** The XML of one sheet, read a row at a time. An offset counts its unzipped bytes, so a resume parses nothing twice. */
export class Sheet {
  readonly start: Place;
  readonly #rowEnd: string;
  readonly #rowsEnd: string;

  private constructor(
    private readonly fileName: string,
    private readonly part: Part,
    readonly content: Content,
    private readonly context: CellContext,
    /** All that stands before its rows, and whether that says that there are none. */
    private readonly head: { bytes: Buffer; prefix: string; isAll: boolean },
  ) {
    this.start = { offset: head.bytes.length, line: 1 };
    [this.#rowEnd, this.#rowsEnd] = [`</${head.prefix}row>`, `</${head.prefix}sheetData>`];
  }

  /** Its `content` must be closed. */
  static async open(fileName: string, part: Part, context: CellContext, signal: AbortSignal): Promise<Sheet> {
    const content = part.open();
    for (let wanted = READ_BYTES; ; wanted *= 4) {
      const { bytes, reachesEnd } = await content.read(0, wanted, signal);
      const found = ROWS_BEGIN.exec(bytes.toString("latin1"));
      if (found) {
        const head = {
          bytes: bytes.subarray(0, found.index + found[0].length),
          prefix: `${found[1]}`,
          isAll: found[2] === "/",
        };
        return new Sheet(fileName, part, content, context, head);
      }
      if (!reachesEnd && wanted < LARGEST_XML_BYTES) continue;
      content.close();
      throw damaged(fileName, "a sheet has no place for its rows");
    }
  }

  /** The rows that hold a value, from this place on. */
  async *rowsFrom(from: Place, signal: AbortSignal): AsyncGenerator<SheetRow[]> {
    const listener = new RowListener(from.line - 1, this.context);
    const write = xmlReader(this.fileName, listener, { fragment: true });
    for (let { offset } = from, wanted = READ_BYTES; !this.head.isAll; ) {
      const { bytes, reachesEnd } = await this.content.read(offset, wanted, signal);
      const rows: SheetRow[] = [];
      let at = 0;
      for (let end = bytes.indexOf(this.#rowEnd); end >= 0; end = bytes.indexOf(this.#rowEnd, at)) {
        write(bytes.subarray(at, end + this.#rowEnd.length));
        at = end + this.#rowEnd.length;
        const { line, cells } = listener;
        if (cells.some(hasValue)) rows.push({ line, cells, next: { offset: offset + at, line: line + 1 } });
      }
      yield rows;
      if (bytes.includes(this.#rowsEnd, at)) return;
      if (reachesEnd) throw damaged(this.fileName, "a sheet ends among its rows");
      if (at === 0 && wanted >= LARGEST_XML_BYTES)
        throw unrecoverable(`Row ${listener.line + 1} of '${this.fileName}' is over 64 MB.`);
      [offset, wanted] = [offset + at, at === 0 ? wanted * 4 : READ_BYTES];
    }
  }

  /** Reads all of it without parsing its rows, and throws if it is damaged. Its merged cells are listed after those. */
  async survey(signal: AbortSignal): Promise<{ rows: number; merged: string[] }> {
    const found = { rows: 0, merged: [] as string[] };
    const write = xmlReader(this.fileName, {
      open: (name, { ref = "" }) => void (name === "mergeCell" && found.merged.push(ref)),
    });
    let isAmongRows = !this.head.isAll;
    if (isAmongRows) write(this.head.bytes);
    let carried: Buffer = Buffer.alloc(0);
    for await (const piece of this.part.pieces(signal)) {
      if (!isAmongRows) {
        write(piece);
        continue;
      }
      for (let at = piece.indexOf(this.#rowEnd); at >= 0; at = piece.indexOf(this.#rowEnd, at + 1)) found.rows++;
      const bytes: Buffer = Buffer.concat([carried, piece]);
      const end = bytes.indexOf(this.#rowsEnd);
      carried = bytes.subarray(-this.#rowsEnd.length);
      isAmongRows = end < 0;
      if (!isAmongRows) write(bytes.subarray(end));
    }
    return found;
  }
}
