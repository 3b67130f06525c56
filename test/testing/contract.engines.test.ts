import { describe, expect, test } from "vitest";
import * as spillway from "../../shared/index.js";
import { contractChecks } from "../../shared/testing/index.js";
import { useScratch } from "../support/harness.js";
import { READY_CONTRACTS, VARIANT_CONTRACTS } from "./ready-contracts.js";

const scratch = useScratch();
const place = () => ({ database: scratch.database, schemaName: scratch.schemaName });

/** What `etl/` exports that is no source, sink or kind of steps. */
const NOT_PARTS = ["azureSqlLoad", "blobFile", "watchFiles"];
const exported = Object.values(import.meta.glob(["../../shared/etl/**/*.ts", "!**/*.d.ts"], { eager: true })).flatMap(
  Object.values,
);

test("every ready part is in the suite", () => {
  const ready = Object.entries(spillway).flatMap(([name, value]) =>
    exported.includes(value) && !NOT_PARTS.includes(name) ? name : [],
  );
  expect(Object.keys(READY_CONTRACTS).sort()).toEqual(ready.sort());
});

describe.each(Object.entries(READY_CONTRACTS))("%s", (name, contract) => {
  test("has each of its options classed as identity or as harmless", () => {
    const rules = exported.find((value) => value?.maker === name);
    const [identity, harmless] = [contract.identity, contract.harmless ?? {}].map(Object.keys);
    expect([...identity, ...harmless].sort()).toEqual(rules.names.toSorted());
    expect(harmless.sort()).toEqual(rules.harmless.toSorted());
  });

  for (const check of contractChecks(contract)) test(check.name, () => check.run(place()));
});

describe.each(Object.entries(VARIANT_CONTRACTS))("%s", (_, contract) => {
  for (const check of contractChecks(contract)) test(check.name, () => check.run(place()));
});

describe("the suite fails a source that", () => {
  const listed = (fetch) => ({
    arrange: ({ samples }) => ({ samples }),
    source: (options) => ({ fetch: (context) => fetch(options, context) }),
    identity: { samples: () => ({ samples: [] }) },
  });
  const pageOf = (samples, from, count, next = from + count) => ({
    records: samples.slice(from, from + count),
    nextCursor: next < samples.length ? String(next) : null,
  });
  const plain = listed(({ samples }, { cursor, limit }) => pageOf(samples, Number(cursor), limit));
  const rereading = {
    ...plain,
    arrange: ({ samples, countWork }) => ({ samples, countWork }),
    source: ({ samples, countWork }) => ({
      fetch: ({ cursor, limit }) => countWork(10 * Number(cursor)) ?? pageOf(samples, Number(cursor), limit),
    }),
  };
  const skipping = listed(({ samples }, { cursor, limit }) =>
    pageOf(samples, Number(cursor), limit, Number(cursor) + limit + 1),
  );

  test.each([
    ["skips a record at each boundary", skipping, "resumes"],
    ["ignores the size of its records", plain, "keeps memory"],
    ["does not tell what it depends on", plain, "stops at"],
    ["reads from the beginning for each page", rereading, "does about ten times"],
  ])("%s", async (_, contract, check) => {
    const { run } = contractChecks(contract).find(({ name }) => name.startsWith(check));
    await expect(run(place())).rejects.toMatchObject({ code: "ERR_ASSERTION" });
  });
});
