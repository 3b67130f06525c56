import { posix } from "node:path";
import { unrecoverable } from "../../../basics/errors.js";
import type { DataFile } from "../file.js";
import { Archive, type Part } from "./archive.js";
import { type CellContext, type DateForm, dateFormOf } from "./cell-values.js";
import { RichText, type XmlListener, xmlReader } from "./xml.js";

/** Unzipped. Shared strings are held in memory, and a sheet never is. */
const MOST_BYTES = { sheet: 4e9, sharedStrings: 250e6, other: 100e6 };

export interface Workbook {
  version: string;
  sheets: { name: string; part(): Promise<Part> }[];
  /** What the cells of any sheet refer to. */
  readCellContext(): Promise<CellContext>;
}

interface Relationship {
  id: string;
  /** The last word of its type. */
  kind: string;
  path: string;
}

export async function openWorkbook(file: DataFile, signal: AbortSignal): Promise<Workbook> {
  const state = await file.state(signal);
  const archive = await Archive.open(file, state, signal);

  async function read(path: string, what: string, listener: XmlListener, mostBytes = MOST_BYTES.other): Promise<void> {
    const write = xmlReader(file.name, listener);
    for await (const piece of (await archive.part(path, what, mostBytes)).pieces(signal)) write(piece);
  }

  async function relationshipsOf(owner: string): Promise<Relationship[]> {
    const { dir, base } = posix.parse(owner);
    const list = posix.join(dir, "_rels", `${base}.rels`);
    const found: Relationship[] = [];
    if (!archive.has(list)) return found;
    await read(list, "its list of parts", {
      open(name, { Id: id = "", Type = "", Target = "" }) {
        if (name === "Relationship")
          found.push({ id, kind: posix.basename(Type), path: posix.resolve("/", dir, Target).slice(1) });
      },
    });
    return found;
  }

  const main = (await relationshipsOf("")).find(({ kind }) => kind === "officeDocument")?.path;
  if (!main?.endsWith(".xml")) throw notAWorkbook(file.name);
  const related = await relationshipsOf(main);
  const sheets: Workbook["sheets"] = [];
  let countsFrom1904 = false;
  await read(main, "its list of sheets", {
    open(element, attributes) {
      if (element === "workbookPr") countsFrom1904 ||= ["1", "true"].includes(String(attributes.date1904));
      if (element !== "sheet") return;
      const { name = "" } = attributes;
      const own = Object.entries(attributes).find(([attribute]) => attribute.endsWith(":id"))?.[1];
      const { kind = "worksheet", path = "" } = related.find(({ id }) => id === own) ?? {};
      if (kind === "worksheet")
        sheets.push({ name, part: () => archive.part(path, `the sheet '${name}'`, MOST_BYTES.sheet) });
    },
  });
  if (sheets.length === 0) throw notAWorkbook(file.name);

  async function readCellContext(): Promise<CellContext> {
    const [strings, styles] = [new SharedStrings(), new Styles()];
    for (const { kind, path } of related) {
      if (kind === "sharedStrings") await read(path, "its shared strings", strings, MOST_BYTES.sharedStrings);
      if (kind === "styles") await read(path, "its styles", styles);
    }
    return { strings: strings.all, dateForms: styles.dateForms(), countsFrom1904 };
  }

  return { version: state.version, sheets, readCellContext };
}

const notAWorkbook = (name: string) =>
  unrecoverable(
    `'${name}' is a zip archive, but no .xlsx workbook. Unzip it, or if it is .xlsb or .ods, save it as .xlsx.`,
  );

class SharedStrings extends RichText {
  readonly all: string[] = [];

  override close(name: string): void {
    // A copy, since a piece of a larger text would keep all of that in memory.
    if (name === "si") this.all.push(structuredClone(this.take()));
    else super.close(name);
  }
}

class Styles implements XmlListener {
  readonly #codes = new Map<number, string>();
  readonly #formats: number[] = [];
  #section = "";

  open(name: string, { numFmtId = "0", formatCode = "" }: Record<string, string | undefined>): void {
    if (name === "numFmts" || name === "cellXfs") this.#section = name;
    if (name === "numFmt" && this.#section === "numFmts") this.#codes.set(Number(numFmtId), formatCode);
    if (name === "xf" && this.#section === "cellXfs") this.#formats.push(Number(numFmtId));
  }

  close(name: string): void {
    if (name === this.#section) this.#section = "";
  }

  dateForms(): (DateForm | undefined)[] {
    return this.#formats.map((id) => dateFormOf(id, this.#codes.get(id)));
  }
}
