import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { routes } from "../../shared/http/routes.js";
import { defineProcessor } from "../../shared/processor/define.js";
import { Registry } from "../../shared/processor/registry.js";
import { DEFAULT_BATCH_SIZES, readSettings, settingNames, variableOf } from "../../shared/settings/settings.js";
import { DEFAULT_RETENTION } from "../../shared/store/statements/heartbeat.js";
import { TASK_STATES } from "../../shared/store/states.js";
import { fromRoot } from "../support/processes.js";

const read = (path) => readFileSync(fromRoot(path), "utf8");
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, captured]) => captured);
const pages = ["README.md", "CONTRIBUTING.md", ...readdirSync(fromRoot("docs")).map((name) => `docs/${name}`)].filter(
  (path) => path.endsWith(".md"),
);

/** Every TypeScript block is a whole module, whose first line may give its path. One that says what it prints is run. */
const examples = pages.flatMap((page) =>
  captures(read(page), /^```ts\n(.*?)^```$/gms).map((code, index) => ({
    name: /^\/\/ (\S+)\.ts\n/.exec(code)?.[1] ?? `${page.replace(/\W/g, "-")}-${index + 1}`,
    code,
    prints: captures(code, /console\.log\(.*\); \/\/ (.*)/g),
  })),
);

let folder;
let compiler;

beforeAll(() => {
  // Inside the package, where `spillway` resolves to the build through the package's own exports.
  mkdirSync(fromRoot(".spillway"), { recursive: true });
  folder = mkdtempSync(fromRoot(".spillway/examples-"));
  for (const { name, code } of examples) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, `${name}.ts`), code);
  }
  const flags = "--strict --noUncheckedIndexedAccess --module nodenext --target es2023 --skipLibCheck --rootDir .";
  const files = examples.map(({ name }) => `${name}.ts`);
  compiler = spawnSync(process.execPath, [fromRoot("node_modules/typescript/bin/tsc"), ...flags.split(" "), ...files], {
    cwd: folder,
    encoding: "utf8",
  });
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test("every example type-checks", () => {
  expect([compiler.stdout, compiler.status]).toEqual(["", 0]);
});

test.each(examples.filter(({ prints }) => prints.length > 0))("$name prints what it says", ({ name, prints }) => {
  const cwd = mkdtempSync(join(folder, "run-"));
  const env = { ...process.env, NO_COLOR: "1", FORCE_COLOR: undefined };
  const lines = execFileSync(process.execPath, [join(folder, `${name}.js`)], { cwd, env, encoding: "utf8" }).split(
    "\n",
  );

  expect(lines.filter((line) => line && !/^(Enqueued|Task) /.test(line))).toEqual(prints);
});

test.each(pages)("the links and paths in %s lead somewhere", (page) => {
  const anchorsOf = (path) =>
    captures(read(path), /^#+ (.*)/gm).map((title) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const leadsSomewhere = (link) => {
    const [file, anchor] = link.split("#");
    const path = file ? join(dirname(page), file) : page;
    return existsSync(fromRoot(path)) && (!anchor || anchorsOf(path).includes(anchor));
  };
  const links = captures(read(page), /\]\((?!https:)(.+?)\)/g);
  const paths = captures(read(page), /`(\w[\w-]*\/[\w./-]+\.(?:ts|sql|bicep|yaml))`/g);

  expect(links.filter((link) => !leadsSomewhere(link))).toEqual([]);
  expect(paths.filter((path) => !existsSync(fromRoot(path)) && !existsSync(fromRoot(`test/${path}`)))).toEqual([]);
});

test("the README lists every page", () => {
  expect(pages.slice(1).filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});

/** These are unset in the settings, and get their values for each processor. */
const registered = new Registry([defineProcessor({ recordType: "Job", run() {} })], readSettings({})).require("Job");
const { sliceMilliseconds, dispatcherTimeoutMilliseconds } = registered.settings;
const DERIVED_DEFAULTS = {
  producerBatchSize: String(DEFAULT_BATCH_SIZES.producerBatchSize),
  consumerBatchSize: String(DEFAULT_BATCH_SIZES.consumerBatchSize),
  sliceMilliseconds: sliceMilliseconds === dispatcherTimeoutMilliseconds / 2 ? "half the timeout" : sliceMilliseconds,
  wakeUpQueueName: "none",
  outcomeRetentionDays: String(DEFAULT_RETENTION.outcomes),
  undoRetentionDays: String(DEFAULT_RETENTION.undos),
};

test.each(settingNames)("the setting %s is documented, with its default", (name) => {
  const title = variableOf(name).replace("DataProcessing__", "");
  const [documented] = captures(read("docs/settings.md"), new RegExp(`^\\| \`${title}\`[ *]*\\| (.+?) +\\|`, "gm"));

  expect(documented?.replaceAll("`", "")).toEqual(readSettings({})[name]?.toString() ?? DERIVED_DEFAULTS[name]);
});

test.each(routes)("the route $method $path is documented", ({ method, path }) => {
  expect(read("docs/http.md")).toContain(`\`${method} ${path}\``);
});

test("the diagram has every state", () => {
  const drawn = captures(read("docs/concepts.md"), /--> (\w+)/g);
  expect([...new Set(drawn)].sort()).toEqual(TASK_STATES.toSorted());
});
