import { describe, expect, test } from "vitest";
import { excelSource } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { lacksOpenpyxl, writtenByOpenpyxl } from "../../support/openpyxl.js";
import { workbook } from "../../support/workbook.js";
import { readAll, saved, useTables } from "../support.js";

const scratch = useTables();
const read = (file, options, limits) => readAll(excelSource({ file, ...options }), limits);
const built = (...given) => saved(workbook(...given), "book.xlsx");

async function load(file, options) {
  const table = await scratch.createTable("Sku nvarchar(9), Price decimal(9, 3)");
  const { error } = await scratch.load(excelSource({ file, ...options }), { table }, { producerBatchSize: 1 });
  return error ?? scratch.rows(table, "Sku, CAST(Price AS float) AS Price");
}

describe.skipIf(lacksOpenpyxl)("a workbook that openpyxl wrote", () => {
  test.each(["WINDOWS_1900", "MAC_1904"])("keeps its types, digits and dates in the system of %s", async (system) => {
    const file = writtenByOpenpyxl(`
      book.epoch = openpyxl.utils.datetime.CALENDAR_${system}
      sheet.append(["Value"])
      for value in [7, 0.1, 1e-7, True, " a<b & 😀\\nc ", "007", date(2026, 1, 31), date(1904, 1, 2)]: sheet.append([value])
      for value in [datetime(2026, 1, 31, 23, 59, 59, 999000), datetime(2026, 2, 1), time(14, 30), timedelta(hours=26)]: sheet.append([value])
      for code in ['0.00 "days"', '[Red]#,##0;0', '0.00E+00']: sheet.append([45000]); sheet.cell(sheet.max_row, 1).number_format = code
      sheet.append([45000]); sheet.cell(sheet.max_row, 1).number_format = '[$-407]d\\\\. mmmm yyyy'`);
    expect((await read(file, {}, [2, 5])).records.map(({ Value }) => Value)).toEqual([
      ...[7, 0.1, 1e-7, true, " a<b & 😀\nc ", "007", "2026-01-31", "1904-01-02"],
      ...["2026-01-31T23:59:59.999", "2026-02-01T00:00:00", "14:30:00", "26:00:00", 45000, 45000, 45000],
      system === "MAC_1904" ? "2027-03-16" : "2023-03-15",
    ]);
  });

  const PRICES = 'sheet.append(["Sku", "Price"]); sheet.append(["a", 1.5]); sheet.append(["b", 2000])';
  const CLEAN = [
    ["a", 1.5],
    ["b", 2000],
  ];
  test.each([
    ["a merged title", `sheet.append(["Prices"]); sheet.merge_cells("A1:B1"); sheet.append([]); ${PRICES}`],
    [
      "empty rows and columns",
      `${PRICES}; sheet.insert_rows(3, 2); sheet.insert_cols(1); sheet["F90"].number_format = "0"`,
    ],
    ["numbers stored as text", `${PRICES}; sheet["B2"] = "1.5"; sheet["B3"] = "2000"`],
    ["numbers stored as German text", `${PRICES}; sheet["B2"] = "1,5"; sheet["B3"] = "2.000"`],
    [
      "German text that comes first",
      `${PRICES}; sheet["B3"] = "1,5"; sheet["B2"] = "2.000"; sheet["A2"] = "b"; sheet["A3"] = "a"`,
    ],
    ["an empty sheet before it", `${PRICES}; book.create_sheet("Notes", 0)`],
    ["a merged footer", `${PRICES}; sheet.append(["Total"]); sheet.merge_cells("A4:B4")`, { footerLines: 1 }],
    ["a second sheet", `${PRICES}; book.create_sheet("Old").append(["x"])`, { sheet: "sheet" }],
    ["no header", `${PRICES}; sheet.delete_rows(1)`, { header: false, columns: ["Sku", "Price"] }],
  ])("gives the rows of a clean one, with %s", async (_, script, options) => {
    expect(await load(writtenByOpenpyxl(script), options)).toEqual(CLEAN);
  });

  test.each([
    [`${PRICES}; sheet.merge_cells("A2:A3")`, /cells A2:A3 .* are merged/],
    [`${PRICES}; book.create_sheet("Old").append(["x"])`, /Several sheets .* 'Sheet', 'Old'. Name one with `sheet`/],
    [`${PRICES}; sheet["B2"] = "=1+1"`, /Cell B2 has a formula with no saved value/],
    [`${PRICES}; sheet["B3"] = "#N/A"`, /Line 3: Cell B3 has the error #N\/A/],
    [`${PRICES}; sheet["D3"] = "stray"`, /Field 4 has a value, but no name/],
    ["pass", /is empty/],
  ])("names the cause: %s", async (script, message) => {
    expect(await load(writtenByOpenpyxl(script))).toMatch(message);
  });
});

test("cells as spreadsheets and other writers spell them", async () => {
  const cells = {
    "<c><f>A1*2</f><v>1.1000000000000001</v></c>": 1.1,
    '<c t="str"><f>"a"</f><v>a_x000D_b_x005F_x0041_</v></c>': "a\rb_x0041_",
    "<c><v>9007199254740993</v></c>": "9007199254740993",
    "<c><v>0.12345678901234567890123</v></c>": "0.12345678901234567890123",
    '<c t="inlineStr"><is><r><t>To</t></r><r><t xml:space="preserve">kyo </t></r><rPh><t>no</t></rPh></is></c>':
      "Tokyo ",
    '<c t="d"><v>2026-01-31T10:00:00</v></c>': "2026-01-31T10:00:00",
  };
  const file = built({ Only: [["Value"], ...Object.keys(cells).map((xml) => [{ xml }])] }, { level: 0 });
  expect((await read(file)).records.map(({ Value }) => Value)).toEqual(Object.values(cells));
});

test("a sheet whose elements have a prefix, and whose rows are many, resumes at any row", async () => {
  const rows = range(9000).map((n) => `<x:row r="${2 * n}"><x:c r="B${2 * n}"><x:v>${n}</x:v></x:c></x:row><x:row/>`);
  const xml = `<x:worksheet xmlns:x="x"><x:sheetData>${rows.join("\n")}</x:sheetData></x:worksheet>`;
  const file = built({ Only: [] }, { parts: { "xl/sheet1.xml": xml } });
  const { records, positions } = await read(file, { header: false, columns: ["", "N"] }, [1, 3500]);
  expect([records, positions]).toEqual([range(9000).map((N) => ({ N })), range(9000).map((n) => 2 * n)]);
});

/** @param patch is given the archive, and the offset of the sheet's entry in its directory. */
function patched(patch) {
  const bytes = workbook({ Only: [["Sku", "Price"], ...range(50).map((n) => ["a", n])] }, { level: 0 });
  patch(bytes, bytes.lastIndexOf("xl/sheet1.xml") - 46);
  return bytes;
}

test.each([
  ["cut off", patched(() => {}).subarray(0, 900), /is cut off or corrupt/],
  [
    "with a changed byte",
    patched((bytes) => bytes.write("9", bytes.indexOf("<v>50") + 3)),
    /checksum of the sheet 'Only'/,
  ],
  ["with a password", Buffer.from("d0cf11e0a1b11ae1", "hex"), /old .xls workbook, or one with a password/],
  ["that is text", "Sku,Price\na,1\n", /is not an .xlsx workbook/],
  ["that is another archive", workbook({}, { parts: { "_rels/.rels": "<none/>" } }), /zip archive, but no .xlsx/],
  [
    "too large",
    patched((bytes, entry) => bytes.writeUInt16LE(8, entry + 10) && bytes.writeUInt32LE(4.1e9, entry + 24)),
    /limit is 4 GB/,
  ],
])("a file %s is refused before any row", async (_, bytes, message) => {
  const table = await scratch.createTable("Sku nvarchar(9), Price int");
  const { task } = await scratch.load(
    excelSource({ file: saved(bytes, "a.xlsx") }),
    { table },
    { producerBatchSize: 1 },
  );
  expect([task.lastError, await scratch.rows(table)]).toEqual([
    expect.objectContaining({ code: "unrecoverable", message: expect.stringMatching(message) }),
    [],
  ]);
});
