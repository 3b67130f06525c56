import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import tedious from "tedious";
import { expect, test } from "vitest";
import { encodeRows } from "../../../shared/etl/tables/sqlserver/bulk-rows.js";

const { NVarChar, VarBinary, Float, Int } = tedious.TYPES;
const TYPES = { text: NVarChar, binary: VarBinary, float: Float, integer: Int };

const text = fc.oneof(fc.string({ unit: "binary", maxLength: 10 }), fc.constant("half \ud83d"));
const bytes = fc.uint8Array({ maxLength: 20 }).map((array) => Buffer.from(array));
const COLUMNS = [
  { type: "integer", values: fc.integer() },
  { type: "float", values: fc.double({ noNaN: true, noDefaultInfinity: true }).filter((n) => !Object.is(n, -0)) },
  { type: "text", length: 20, values: text },
  { type: "binary", length: 20, values: bytes },
  { type: "text", length: Infinity, values: fc.oneof(text, fc.constant("é".repeat(20_000))) },
  { type: "binary", length: Infinity, values: fc.oneof(bytes, fc.constant(Buffer.alloc(9000, 1))) },
].map((column, place) => ({ ...column, name: `c${place}` }));

test("rows are encoded to the very bytes that the driver would send", async () => {
  const anyRow = fc.tuple(...COLUMNS.map(({ values }) => fc.oneof(values, values, fc.constantFrom(null, undefined))));
  const agrees = fc.asyncProperty(fc.array(anyRow, { minLength: 1, maxLength: 12 }), async (rows) => {
    const load = new tedious.BulkLoad("#rows", undefined, { tdsVersion: "7_4" }, {}, () => {});
    for (const { name, type, length } of COLUMNS) load.addColumn(name, TYPES[type], { length });
    const drivers = load.rowToPacketTransform;
    for (const row of rows) drivers.write(row);
    const ours = Buffer.concat([load.getColMetaData(), ...encodeRows(COLUMNS, rows), load.createDoneToken()]);
    expect(ours.toString("hex")).toBe((await buffer(drivers.end())).toString("hex"));
  });
  await fc.assert(agrees, { seed: 7, numRuns: 100 });
});
