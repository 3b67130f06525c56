import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { unzipSync } from "fflate";
import { afterAll, beforeAll, expect, test } from "vitest";
import { routes } from "../../shared/http/routes.js";
import { withoutAppSettings } from "../functions/app.js";
import { fromRoot, start } from "../support/processes.js";

const folder = mkdtempSync(join(tmpdir(), "spillway-unpacked-"));
const paths = [];

beforeAll(() => {
  const zip = join(folder, "app.zip");
  execFileSync(process.execPath, [fromRoot("scripts/package.js"), zip]);
  for (const [path, bytes] of Object.entries(unzipSync(readFileSync(zip)))) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
    paths.push(path);
  }
}, 600_000);
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test("unpacked elsewhere, the zip's entry starts as on Azure, and answers what needs no database", async () => {
  const env = {
    ...withoutAppSettings(),
    WEBSITE_SITE_NAME: "app",
    DataProcessing__ConnectionString: "Server=sql.invalid;User ID=app;Password=unused",
  };
  const pages = routes.map(({ path }) => path).filter((path) => ["openapi.json", "dashboard"].includes(path));

  const { stdout, stderr } = await start("test/functions/load-entry.js", pages, { cwd: folder, env }).exited;

  expect(stderr).toBe("");
  const { functions, answers } = JSON.parse(stdout);
  expect(functions).toEqual([...routes.map(({ name }) => name), "drain"]);
  expect(answers).toEqual(Object.fromEntries(pages.map((path) => [path, 200])));
});

test("the zip holds the packages that load only when they are used", () => {
  const { resolve } = createRequire(join(folder, "package.json"));

  for (const name of [
    "applicationinsights",
    "@azure/identity",
    "@azure/storage-queue",
    "@azure/storage-blob",
    "yauzl",
  ]) {
    expect(resolve(name)).toContain(basename(folder));
  }
});

test("the zip holds no development dependency, no SQLite driver and nothing native", () => {
  const { devDependencies, optionalDependencies } = JSON.parse(readFileSync(fromRoot("package.json"), "utf8"));
  const unwanted = Object.keys({ ...devDependencies, ...optionalDependencies }).filter(
    // The SQL Server driver depends on these two itself.
    (name) => name !== "@types/node" && name !== "tarn",
  );

  expect(unwanted).toContain("better-sqlite3");
  expect(unwanted.filter((name) => paths.includes(`node_modules/${name}/package.json`))).toEqual([]);
  expect(paths.filter((path) => path.endsWith(".node"))).toEqual([]);
});

test("the zip holds the app, and nothing else of the checkout", () => {
  const places = new Set(paths.map((path) => path.split("/", /^(dist|infra)\//.test(path) ? 2 : 1).join("/")));

  expect([...places].sort()).toEqual([
    "LICENSE",
    "dist/functions",
    "dist/shared",
    "host.json",
    "infra/sql",
    "node_modules",
    "package.json",
  ]);
});

test("an import that would be missing from the zip stops it being made", () => {
  const part = fromRoot("dist/functions/parts/only-in-this-test.js");
  writeFileSync(part, 'import "kysely";');
  try {
    const make = () =>
      execFileSync(process.execPath, [fromRoot("scripts/package.js"), join(folder, "other.zip")], { stdio: "pipe" });
    expect(make).toThrow("The app imports kysely, which would not be in the zip");
  } finally {
    rmSync(part);
  }
});
