import { pathToFileURL } from "node:url";
import { stringify } from "csv-stringify/sync";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { csvSource } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { countOf, fetchPage, readAll, saved } from "../support.js";

const read = (content, options, limits) => readAll(csvSource({ file: saved(content), ...options }), limits);
const MEGABYTE = 1024 * 1024;

describe("records", () => {
  test("each has the header's names, text values, and the line that it starts on", async () => {
    const { records, positions } = await read('Id,Note\n007,"two\nlines"\n\n2,"a ""b"", c"\n3,', {}, [1]);
    expect(records).toEqual([
      { Id: "007", Note: "two\nlines" },
      { Id: "2", Note: 'a "b", c' },
      { Id: "3", Note: "" },
    ]);
    expect(positions).toEqual([2, 5, 6]);
  });

  test("any rows, written as CSV, come back the same with any batch sizes and resumes", async () => {
    const unit = fc.constantFrom(...`a7 ,;|"'\t\r\né😀\ufeff\u2028\\`);
    const row = fc.tuple(fc.string({ unit, maxLength: 6 }), fc.string({ unit, maxLength: 6 }));
    const style = fc.record({
      delimiter: fc.constantFrom(",", ";", "\t", "|"),
      record_delimiter: fc.constantFrom("\n", "\r\n", "\r"),
      quoted: fc.boolean(),
      bom: fc.boolean(),
      eof: fc.boolean(),
    });
    const limits = fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 1 });
    const encodings = fc.constantFrom("utf-8", "utf-16le");
    const property = fc.asyncProperty(
      fc.array(row),
      style,
      limits,
      encodings,
      async (rows, style, limits, encoding) => {
        const records = rows.map(([A, B], index) => ({ A, Id: `${index}`, B }));
        const text = stringify(records, { ...style, columns: ["A", "Id", "B"], header: true, quoted_match: /[\r\n]/ });
        expect(await read(Buffer.from(text, encoding), { encoding }, limits)).toMatchObject({ records, rejected: [] });
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 150 });
  });

  test("records that straddle the end of a read are whole, whatever character lies there", async () => {
    const records = range(60).map((n) => ({ Id: `${n}`, Note: "é😀\r\n".repeat(n * 101) }));
    const text = stringify(records, { header: true, record_delimiter: "\r\n" });
    expect((await read(text, {}, [7, 1, 50])).records).toEqual(records);
  });

  test("a file URL serves as a path", async () => {
    const file = pathToFileURL(saved("Id\n1\n", "my orders é.csv"));
    expect((await readAll(csvSource({ file }))).records).toEqual([{ Id: "1" }]);
  });
});

describe("finding the table", () => {
  const TABLE = [
    { Id: "1", Name: "a", City: "x", Zip: "9" },
    { Id: "2", Name: "b", City: "y", Zip: "8" },
  ];
  const CLEAN = "Id,Name,City,Zip\n1,a,x,9\n2,b,y,8\n";

  test.for([
    ["a title", `Orders\n${CLEAN}`],
    ["more title lines than rows", `Orders\nNorth\nMarch\nDraft\n${CLEAN}`],
    ["a title with a comma", `Orders, March\n\n${CLEAN}`],
    ["titles padded by a spreadsheet", `Orders,,,\nSaved:,2026-03-04,,\n${CLEAN}`],
    ["a title in quotes", `"Orders" for March\n${CLEAN}`],
    ["Excel's sep= line", `sep=;\n${CLEAN.replaceAll(",", ";")}`],
    ["blank rows of every kind", `\n${CLEAN.replaceAll("\n", "\n,,,\n \n\n")}`],
    ["a space after each comma", CLEAN.replaceAll(",", ", ")],
    ["a delimiter at the end of each line", CLEAN.replaceAll("\n", ",\n")],
    ["an empty first column", CLEAN.replace(/^(?=.)/gm, ",")],
  ])("%s changes nothing", async ([, text]) => {
    expect(await read(text)).toEqual({ records: TABLE, positions: expect.anything(), rejected: [] });
  });

  test("a header alone is an empty table, with or without a title", async () => {
    for (const text of ["Id,Name", "Orders\n\nId,Name\n"]) {
      expect(await read(text)).toEqual({ records: [], positions: [], rejected: [] });
    }
  });

  test("one column is a table too", async () => {
    expect((await read("Email\na|b\nc;d\ne\nf\ng\n")).records).toHaveLength(5);
  });

  test.for([
    ["the only row", "Id,Name\n1,a,b,c\n", [], [2]],
    ["a row after a blank one", "Id,Name\n\n1,a\n2,b,c\n", [3], [4]],
    ["every row, through decimal commas", "Price\n1,5\n2,5\n", [], [2, 3]],
  ])("too many fields in %s do not turn the header into a title", async ([, text, good, bad]) => {
    const { positions, rejected } = await read(text);
    expect([positions, rejected.map(({ position }) => position)]).toEqual([good, bad]);
  });

  test("`headerLine` and `delimiter` overrule what the file suggests", async () => {
    expect((await read("a,b\nId,Name\n1,x\n", { headerLine: 2 })).records).toEqual([{ Id: "1", Name: "x" }]);
    expect((await read("Id::a,b\n1::x,y\n", { delimiter: "::" })).records).toEqual([{ Id: "1", "a,b": "x,y" }]);
  });

  test.for([
    ["", {}, /has no header: it is empty/],
    ["Id\n1\n", { headerLine: 9 }, /no row starts on line 9/],
    ["Id,Name,Id\n1,a,2\n", {}, /has 'Id' twice/],
  ])("%j with %j has no usable header", async ([text, options, message]) => {
    await expect(read(text, options)).rejects.toThrow(message);
  });
});

describe("bad rows", () => {
  test.for([
    ["2", /has 1 field, and the header on line 1 has 3/],
    ["2,,b,c", /has 4 fields, and the header on line 1 has 3/],
    ["2,lost,b", /Field 2 has a value, but no name in the header.*headerLine/],
    ['2,,"said \\"hi\\""', /goes on after its closing quote/],
    ['2,,"b" ', /goes on after its closing quote/],
  ])("%s is rejected by its line, and its neighbours are read", async ([row, message]) => {
    const { positions, rejected } = await read(`Id,,Name\n1,,a\n${row}\n3,,c\n`);
    expect(positions).toEqual([2, 4]);
    expect(rejected).toMatchObject([{ position: 3, error: expect.stringMatching(message) }]);
  });

  test("a quote inside a field that has none around it is text", async () => {
    expect((await read('Id,Name\n1,5" pipe\n2,"""b"""\n')).records.map(({ Name }) => Name)).toEqual(['5" pipe', '"b"']);
  });

  test.for([
    ["runs to the end", 'Id,Name\n1,a\n2,"b\n3,c\n'],
    ["meets a later field's quote", 'Id,Name\n1,a\n2,"b\n3,"c"\n'],
    ["follows a stray quote", 'Id,Name\n1,a\n2","b\n3,"c"\n'],
  ])("an open quote that %s fails by its line, rather than swallow rows", async ([, text]) => {
    await expect(read(text)).rejects.toThrow(/A quote opens in the record at line 3 .* is never closed/);
  });
});

describe("encodings", () => {
  test.for([
    ["windows-1252", Buffer.from("Name\nZo\xeb \x80\x93\n", "latin1"), "Zoë €“"],
    ["utf-16le", Buffer.from("Name\r\n\u0a0d\u010a\r\n", "utf-16le"), "\u0a0d\u010a"],
    ["utf-16be", Buffer.from("Name\r\nZoë\r\n", "utf-16le").swap16(), "Zoë"],
    ["shift_jis", Buffer.from("Name\n\x83\x7c\n", "latin1"), "ポ"],
  ])(
    "%s is read when it is named, and is otherwise an error that names the option",
    async ([encoding, bytes, Name]) => {
      expect((await read(bytes, { encoding })).records).toEqual([{ Name }]);
      await expect(read(bytes)).rejects.toThrow(/Line \d of .* is not utf-8 text. Set `encoding`/);
    },
  );

  test("a byte-order mark names the encoding by itself", async () => {
    const bytes = () => Buffer.from("\ufeffName\r\nZoë\r\n", "utf-16le");
    for (const file of [bytes(), bytes().swap16()]) expect((await read(file)).records).toEqual([{ Name: "Zoë" }]);
  });

  test("UTF-16 with no byte-order mark does not pass for UTF-8", async () => {
    await expect(read(Buffer.from("Id,Name\n1,a\n", "utf-16le"))).rejects.toThrow(/Set `encoding`/);
  });

  test("a bad byte deep in a file is found by its line", async () => {
    const bytes = Buffer.from(`Name\n${"abcdefghijklmnopqrstuvwxyz\n".repeat(20_000)}Zo\xeb\n`, "latin1");
    await expect(read(bytes)).rejects.toThrow(/^Line 20002 of/);
  });

  test("an unknown encoding is refused at once", () => {
    expect(() => csvSource({ file: "a.csv", encoding: "ansi" })).toThrow(/encoding: Expected an encoding such as/);
  });
});

describe("size", () => {
  /** A file with no end, which notes how far it has been read. */
  function endless(head, filler) {
    const file = {
      name: "endless.csv",
      furthest: 0,
      state: async () => ({ size: 1e12, version: "1" }),
      async read(offset, length) {
        file.furthest = Math.max(file.furthest, offset + length);
        const bytes = Buffer.alloc(length, filler);
        bytes.write(head.slice(offset));
        return bytes;
      },
    };
    return file;
  }

  test("a record just under 16 MB is read", async () => {
    const { records } = await read(`Id,Note\n1,${"x".repeat(16 * MEGABYTE - 10)}\n2,y\n`);
    expect(records.map(({ Note }) => Note.length)).toEqual([16 * MEGABYTE - 10, 1]);
  });

  test.for([
    ["a line with no end", "1,", "x"],
    ["a quote with no end", '1,"', `${"x".repeat(999)}\n`],
  ])("%s is refused after 16 MB, and the rest is never read", async ([, start, filler]) => {
    const file = endless(`Id,Note\n${start}`, filler);
    await expect(readAll(csvSource({ file }))).rejects.toThrow(/line 2 of 'endless.csv' is over 16 MB/);
    expect(file.furthest).toBeLessThan(17 * MEGABYTE);
  });

  test("a page of a huge file reads only its head", async () => {
    const file = endless("Id,Note\n", "1,a\n");
    expect((await fetchPage(csvSource({ file }), null, 1000)).records).toHaveLength(1000);
    expect(file.furthest).toBeLessThan(MEGABYTE);
  });

  test("the count is by record, exact for a small file and close for a large one", async () => {
    expect(await countOf(csvSource({ file: saved('Title\n\nId,Note\n1,"a\nb"\n\n2,c') }))).toBe(2);
    const large = saved(`Id,Note\n${`1,${"x".repeat(997)}\n`.repeat(5000)}`);
    expect(await countOf(csvSource({ file: large }))).toBeCloseTo(5000, -1);
  });
});
