import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findCycle } from "../../shared/graph/cycle.js";
import { fromRoot, start } from "../support/processes.js";

test("the import check fails on each import that breaks the order, and on no other", async () => {
  const allowed = {
    "functions/down.ts": 'import { app } from "@azure/functions"; import "../shared/index.js";',
    "shared/queue/down.ts":
      'import "./queue.js"; import "../graph/cycle.js"; import "../basics/errors.js"; import "zod";',
  };
  const refused = {
    "functions/cli.ts": 'import "../cli/main.js";',
    "shared/top.ts": 'export * from "./store/sql.js";',
    "shared/store/deep/type.ts": 'import type { Queue } from "../../queue/queue.js";',
    "shared/drain/lazy.ts": 'await import("../http/routes.js");',
    "shared/http/host.ts": 'import { app } from "@azure/functions";',
    "shared/testing/barrel.ts": 'import "../index.js";',
    "shared/graph/ours.ts": 'import "../basics/errors.js";',
    "shared/etl/graph.ts": 'import "../graph/cycle.js";',
    "shared/unlisted/new.ts": "",
  };
  const root = mkdtempSync(join(tmpdir(), "spillway-imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [file, text] of Object.entries({ ...allowed, ...refused })) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }

  const { code, stderr } = await start("scripts/check-imports.js", [root]).exited;

  expect([code, stderr.match(/^\S+/gm).sort()]).toEqual([1, Object.keys(refused).sort()]);
});

test("the files of the graph import one another in no circle, even for types", () => {
  const importsOf = (file) =>
    [...readFileSync(fromRoot(`shared/graph/${file}`), "utf8").matchAll(/from "\.\/(.+)\.js"/g)].map(
      ([, name]) => `${name}.ts`,
    );

  expect(importsOf("operation.ts")).toContain("run.ts");
  expect(findCycle(readdirSync(fromRoot("shared/graph")), importsOf)).toBeUndefined();
});
