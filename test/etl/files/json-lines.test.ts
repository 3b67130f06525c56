import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonLinesSource } from "../../../shared/index.js";
import { countOf, readAll, saved } from "../support.js";

const read = (content, options, limits) => readAll(jsonLinesSource({ file: saved(content), ...options }), limits);

test("any records come back the same with any batch sizes and resumes", async () => {
  const record = fc.record({
    text: fc.string({ unit: "binary" }),
    number: fc.double({ noNaN: true, min: -1e15, max: 1e15 }).map((number) => number + 0),
    nested: fc.array(fc.option(fc.integer())),
  });
  const limits = fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 1 });
  const property = fc.asyncProperty(
    fc.array(record),
    fc.constantFrom("\n", "\r\n"),
    limits,
    async (all, end, limits) => {
      expect((await read(all.map((one) => JSON.stringify(one)).join(end), {}, limits)).records).toEqual(all);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 100 });
});

test("a byte-order mark and blank lines are passed over, and positions stay lines", async () => {
  const file = saved('\ufeff{"Id":1}\r\n\r\n  \r\n{"Id":2}');
  expect(await readAll(jsonLinesSource({ file }), [1])).toEqual({
    records: [{ Id: 1 }, { Id: 2 }],
    positions: [1, 4],
    rejected: [],
  });
  expect(await countOf(jsonLinesSource({ file }))).toBe(2);
});

test("a number that a double cannot hold arrives as text, with all its digits", async () => {
  const { records } = await read('{"a":9007199254740993,"b":0.12345678901234567891,"c":1.5}\n{"a":1e400}\n');
  expect(records).toEqual([{ a: "9007199254740993", b: "0.12345678901234567891", c: 1.5 }, { a: "1e400" }]);
});

test("a name that comes twice keeps its last value, however long the numbers beside it", async () => {
  const { records } = await read('{"a":1,"a":2}\n{"a":1,"a":2,"b":9007199254740993}\n');
  expect(records.map(({ a }) => a)).toEqual([2, 2]);
});

test("a line that is not JSON is rejected as it stands, and its neighbours are read", async () => {
  const { positions, rejected } = await read('{"Id":1}\n{"Id":2,\n{"Id":3}\n');
  expect(positions).toEqual([1, 3]);
  expect(rejected).toEqual([
    { position: 2, record: '{"Id":2,', error: expect.stringMatching(/one whole JSON value on each line/) },
  ]);
});

test("an empty file has no records", async () => {
  expect(await read("")).toEqual({ records: [], positions: [], rejected: [] });
});

test("another encoding is read when it is named, and is otherwise an error that names the option", async () => {
  const bytes = Buffer.from('{"Name":"Ann"}\n', "utf-16le");
  expect((await read(bytes, { encoding: "utf-16le" })).records).toEqual([{ Name: "Ann" }]);
  await expect(read(bytes)).rejects.toThrow(/Set `encoding`/);
});

test("a line over 16 MB is refused", async () => {
  await expect(read(`{}\n"${"x".repeat(16 * 1024 * 1024)}"\n{}\n`)).rejects.toThrow(/line 2 .* is over 16 MB/);
});
