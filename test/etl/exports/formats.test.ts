import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, inflateRawSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { chainTo, isWorthASegment, nameAfter } from "../../../shared/etl/exports/segments.js";
import { defineProcessor, fileSink } from "../../../shared/index.js";
import { runProcessor } from "../../../shared/testing/index.js";
import { range } from "../../support/harness.js";
import { listed, newFolder } from "./support.js";

/** Each page gets a claim of its own, and is cut off once. */
async function exported(records, name, options = {}, more = {}) {
  const folder = options.folder ?? newFolder();
  const sink = fileSink({ folder, file: name, ...options });
  const { rejected } = await runProcessor(
    defineProcessor({ recordType: "Export", source: listed(records), sink, ...more }),
  );
  const bytes = readFileSync(join(folder, name));
  return { bytes, text: String(bytes), errors: rejected.map(({ position, error }) => `${position}: ${error}`) };
}

const EVERY_KIND = {
  absent: null,
  empty: "",
  big: 2n ** 63n - 1n,
  float: 0.1 + 0.2,
  endless: -Infinity,
  yes: true,
  at: new Date("2026-03-04T05:06:07.089Z"),
  bytes: new Uint8Array([9, 0, 255]).subarray(1),
  nested: { list: [1n, Buffer.alloc(0), undefined] },
};

describe("CSV", () => {
  test("keeps every digit and byte, and NULL apart from empty text", async () => {
    expect((await exported([EVERY_KIND], "a.csv")).text.split("\r\n")).toEqual([
      "absent,empty,big,float,endless,yes,at,bytes,nested",
      ',"",9223372036854775807,0.30000000000000004,-Infinity,true,2026-03-04T05:06:07.089Z,0x00ff,"{""list"":[1,""0x"",null]}"',
      "",
    ]);
  });

  test("quotes whatever a reader could take for something else", async () => {
    const texts = ["a,b", "a\nb", "a\rb", "a;b", "a\tb", " a", "a ", "NULL", "\ufeffa"];
    const { text } = await exported(
      [...texts, "é😀", "=1"].map((value) => ({ "a.b[0]": value })),
      "a.csv",
    );
    expect(text).toBe(["a.b[0]", ...texts.map((value) => `"${value}"`), "é😀", "=1", ""].join("\r\n"));
  });

  test("forSpreadsheet defuses formulas, in the header too, and leaves negative numbers alone", async () => {
    const values = ["=1+1", "+1", "@a", "-1+1", " =1", "＝1", "-12.50", -3, "a=1"];
    const { text } = await exported(
      values.map((value) => ({ "=h": value })),
      "a.csv",
      { forSpreadsheet: true },
    );
    expect(text).toBe("\ufeff'=h\r\n'=1+1\r\n'+1\r\n'@a\r\n'-1+1\r\n' =1\r\n'＝1\r\n-12.50\r\n-3\r\na=1\r\n");
  });

  test("later records follow the first one's header, and those that cannot are set aside", async () => {
    const records = [
      7,
      { a: 1, constructor: 2 },
      { constructor: 4, a: 3 },
      { a: 5 },

      { a: "\ud800" },
      { a: new Map() },
      { a: 8 },
    ];
    expect(await exported(records, "a.csv", {}, { maxRejected: 4 })).toMatchObject({
      text: "a,constructor\r\n1,2\r\n3,4\r\n5,\r\n8,\r\n",
      errors: [
        expect.stringMatching(/^1: Expected an object/),

        expect.stringMatching(/^5: Field 'a': Half a character/),
        "6: Field 'a': A Map cannot be written.",
      ],
    });
  });

  test("a field that the header lacks fails the task, whatever maxRejected allows", async () => {
    await expect(exported([{ a: 1 }, { a: 6, c: 7 }], "a.csv", {}, { maxRejected: 4 })).rejects.toThrow(
      "'c' is not in the header",
    );
  });
});

describe("JSON Lines", () => {
  test("keeps every digit and byte, and takes any value as a record", async () => {
    expect((await exported([EVERY_KIND, "a\nb", 7], "a.jsonl")).text.split("\n")).toEqual([
      '{"absent":null,"empty":"","big":9223372036854775807,"float":0.30000000000000004,"endless":"-Infinity","yes":true,' +
        '"at":"2026-03-04T05:06:07.089Z","bytes":"0x00ff","nested":{"list":[1,"0x",null]}}',
      '"a\\nb"',
      "7",
      "",
    ]);
  });

  test("sets aside what JSON would turn into something else", async () => {
    const circle = [];
    circle.push(circle);
    const records = [{ a: new Date(Number.NaN) }, { a: { b: new Set([1]) } }, { a: circle }];
    expect((await exported(records, "a.jsonl", {}, { maxRejected: 3 })).errors).toEqual([
      "1: Field 'a': An invalid Date cannot be written.",
      "2: Field 'a': A Set cannot be written.",
      expect.stringContaining("holds itself"),
    ]);
  });
});

test.each([
  ["a.csv", {}, "b,1\r\n2,\r\n"],
  ["a.NDJSON", {}, '{"b":2,"1":null}\n'],
  ["a.txt", { format: "csv" }, "b,1\r\n2,\r\n"],
])("columns picks and orders the fields of %s", async (name, options, text) => {
  expect((await exported([{ a: 1, b: 2 }], name, { columns: ["b", "1"], ...options })).text).toBe(text);
});

test("a gzipped file from many claims is one member, since some readers stop after the first", async () => {
  const { bytes } = await exported(range(30), "a.jsonl.gz");
  const expected = `${range(30).join("\n")}\n`;
  expect([gunzipSync(bytes), inflateRawSync(bytes.subarray(10, -8))].map(String)).toEqual([expected, expected]);
});

test.each([
  ["a.csv", undefined, ""],
  ["a.csv", ["a", "b"], "a,b\r\n"],
  ["a.csv.gz", ["a", "b"], "a,b\r\n"],
  ["a.jsonl.gz", ["a", "b"], ""],
])("with no record, %s appears all the same (columns %j)", async (name, columns, expected) => {
  const { bytes } = await exported([], name, { columns });
  expect([String(name.endsWith(".gz") ? gunzipSync(bytes) : bytes), bytes.length > 0]).toEqual([
    expected,
    name !== "a.csv" || !!columns,
  ]);
});

describe("a name", () => {
  test.each([
    [{ file: "out/../a.csv" }, '".."'],
    [{ folder: "out", file: "..\\a.csv" }, '".."'],
    [{ folder: "out", file: "/a.csv" }, "absolute"],
    [{ folder: "out", file: "C:a.csv" }, "absolute"],
    [{ file: "a\0.csv" }, "control character"],
    [{ file: "out/", format: "csv" }, "that of a folder"],
    [{ file: "a.txt" }, "give `format`"],
    [{ file: "a.parquet.gz" }, "compressed inside"],
    [{ file: "a.csv", types: { a: "int" } }, "only for Parquet"],
    [{ file: "a.jsonl", forSpreadsheet: true }, "only for CSV"],
    [{ file: "a.csv", columns: ["a", "a"] }, "each name once"],
    [{ file: {} }, "BlockBlobClient"],
  ])("%j is refused", (options, message) => {
    expect(() => fileSink(options)).toThrow(message);
  });

  test("does not follow a link out of its folder, or replace what is not a file", async () => {
    const [folder, outside] = [newFolder(), newFolder()];
    symlinkSync(outside, join(folder, "link"));
    symlinkSync(join(outside, "a.csv"), join(folder, "a.csv"));
    mkdirSync(join(folder, "b.csv"));
    await expect(exported([], "link/a.csv", { folder })).rejects.toThrow("a link leads it out");
    for (const name of ["a.csv", "b.csv"])
      await expect(exported([], name, { folder })).rejects.toThrow("has that name");
    await expect(exported([], "none/a.csv", { folder })).rejects.toThrow("its folder does not exist");
    expect([readdirSync(outside), existsSync(join(folder, "none"))]).toEqual([[], false]);
  });
});

describe("segments", () => {
  test("the chain leaves out what a lost claim wrote, and breaks at one that is missing or short", () => {
    const first = nameAfter(undefined, 5);
    const [stray, second] = [nameAfter(first, 6), nameAfter(first, 7)];
    const sizes = new Map([
      [stray, 6],
      [second, 7],
      [first, 5],
    ]);
    expect(chainTo(second, sizes)).toEqual([first, second]);
    expect(chainTo(second, sizes.set(first, 4))).toBeUndefined();
    expect(chainTo(second, new Map([[second, 7]]))).toBeUndefined();
  });

  test("they grow, so that 50,000 hold more than a terabyte however slow the source is", () => {
    const sizes = [1, ...range(7, 20).map((power) => 2 ** power)];
    const smallest = (earlier) => sizes.find((bytes) => isWorthASegment(earlier, bytes, Infinity));
    expect(range(49_999, 0).reduce((sum, earlier) => sum + smallest(earlier), 0)).toBeGreaterThan(1.5 * 2 ** 40);
  });
});
