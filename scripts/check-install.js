import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { npm, run } from "./run.js";

// Installs Spillway as a user does, from a tarball of this folder and from its last commit, and uses each installation.

const TASK_LIMIT_MILLISECONDS = 60_000;
const PROCESSORS = `import { defineProcessor } from "spillway";
export default [defineProcessor({ recordType: "Hello", run() {} })];`;

const root = fileURLToPath(new URL("..", import.meta.url));
const require = createRequire(import.meta.url);
const sqliteVersion = require("better-sqlite3/package.json").version;
const workspace = mkdtempSync(join(tmpdir(), "spillway-install-"));
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(DataProcessing|SPILLWAY_)/i.test(name))),
  npm_config_better_sqlite3_local_prebuilds: workspace,
};

/** The SQLite driver's installer takes this archive in place of compiling, which it would do three times here. */
function offerCompiledSqlite() {
  const { platform, arch, versions } = process;
  const archive = `better-sqlite3-v${sqliteVersion}-node-v${versions.modules}-${platform}-${arch}.tar.gz`;
  const cwd = dirname(require.resolve("better-sqlite3/package.json"));
  run("tar", ["-czf", join(workspace, archive), "build/Release/better_sqlite3.node"], { cwd });
}

function pack() {
  const printed = npm(["pack", "--pack-destination", workspace], { cwd: root, env });
  return join(workspace, printed.trim().split("\n").at(-1));
}

class Installation {
  constructor(name, source, manifest = { type: "module" }) {
    this.folder = join(workspace, name);
    this.options = { cwd: this.folder, env };
    mkdirSync(this.folder);
    this.write("package.json", JSON.stringify({ ...manifest, overrides: { "better-sqlite3": sqliteVersion } }));
    // As in a function app of one's own, which has @azure/functions already.
    npm(["install", "--prefer-offline", source, "@azure/functions@4"], this.options);
    this.command = join(this.folder, "node_modules/.bin/spillway");
  }

  write(file, text) {
    mkdirSync(dirname(join(this.folder, file)), { recursive: true });
    writeFileSync(join(this.folder, file), text);
  }

  /** Starts `main` under a stand-in for the Functions worker, and asks it for these routes. */
  load(main, ...routes) {
    npm(["pkg", "set", `main=${main}`], this.options);
    return JSON.parse(run(process.execPath, [join(root, "test/functions/load-entry.js"), ...routes], this.options));
  }

  spillway(...args) {
    return JSON.parse(run(this.command, [...args, "--json"], this.options));
  }

  /** Type-checks the first program of a page, and leaves it as JavaScript. */
  compile(page, name) {
    const [program] = blocksOf(page, "ts");
    assert.ok(program, `${page} has no TypeScript program.`);
    this.write(`${name}.ts`, program);
    const flags = ["--strict", "--module", "nodenext", "--target", "es2023", "--skipLibCheck"];
    run(process.execPath, [require.resolve("typescript/bin/tsc"), ...flags, `${name}.ts`], this.options);
    return `${name}.js`;
  }
}

const CHECKS = {
  "the README's program type-checks and runs"(app) {
    assert.match(run(process.execPath, [app.compile("README.md", "readme")], app.options), /^completed$/m);
  },

  "the function app in docs/deploy.md type-checks and registers its triggers"(app) {
    const { functions } = app.load(app.compile("docs/deploy.md", "own-app"));
    assert.ok(functions.includes("jobs-drain"), `It registered: ${functions}`);
  },

  "there is one copy of @azure/functions"(app) {
    const copies = JSON.parse(npm(["query", "#@azure/functions"], app.options));
    assert.deepEqual(
      copies.map(({ location }) => location),
      ["node_modules/@azure/functions"],
    );
  },

  "spillway migrate creates the schema"(app) {
    assert.notDeepEqual(app.spillway("migrate").applied, []);
    assert.deepEqual(app.spillway("migrate", "--status").pending, []);
  },

  "spillway import loads a file"(app) {
    const query = (sql) => {
      const program = `const database = await (await import("spillway")).openDatabase("sqlite:.spillway/app.db");
        console.log(JSON.stringify(await database.query(process.argv[1])));
        await database.close();`;
      return JSON.parse(run(process.execPath, ["--input-type=module", "--eval", program, sql], app.options));
    };
    query("CREATE TABLE Cities (Id INTEGER PRIMARY KEY, Name TEXT)");
    app.write("cities.csv", "Id,Name\n1,Oslo\n2,Lima\n");
    app.spillway("import", "cities.csv", "--table", "Cities");
    assert.deepEqual(query("SELECT Name FROM Cities ORDER BY Id"), [{ Name: "Oslo" }, { Name: "Lima" }]);
  },

  async "spillway serve runs a task, and shows the dashboard"(app) {
    app.write("processors.js", PROCESSORS);
    const args = ["serve", "--port", "0", "--processors", "processors.js", "--json"];
    const server = spawn(app.command, args, { ...app.options, stdio: ["ignore", "pipe", "pipe"] });
    const exited = once(server, "close");
    let log = "";
    server.stderr.on("data", (text) => (log += text));
    try {
      const url = await addressOf(server);
      assert.ok(url, `The host ended before it listened. ${log}`);
      await runTask(url);
      assert.equal((await fetch(`${url}/dashboard`)).status, 200);
    } finally {
      server.kill();
      await exited;
    }
  },
};

const blocksOf = (page, language) =>
  [...readFileSync(join(root, page), "utf8").matchAll(/^```(\w+)\n(.*?)^```$/gms)]
    .filter((block) => block[1] === language)
    .map((block) => block[2]);

/** What `func init` sets for TypeScript: CommonJS, which ignores `exports`, and no `skipLibCheck`. */
const FUNC_INIT = {
  manifest: { scripts: { build: "tsc" }, devDependencies: { typescript: "5", "@types/node": "20" } },
  compilerOptions: {
    module: "commonjs",
    target: "es6",
    outDir: "dist",
    rootDir: ".",
    strict: false,
    esModuleInterop: true,
  },
};

const FUNC_INIT_CHECKS = {
  "docs/getting-started.md leads to a previewed and completed backfill"(app) {
    const page = "docs/getting-started.md";
    app.write("tsconfig.json", JSON.stringify({ compilerOptions: FUNC_INIT.compilerOptions }));
    app.write("host.json", JSON.stringify({ version: "2.0" }));
    for (const code of blocksOf(page, "ts")) app.write(/^\/\/ (.*)/.exec(code)[1], code);
    const [_install, ...commands] = blocksOf(page, "sh");
    const printed = run("bash", ["-ec", commands.join("")], app.options);
    assert.match(printed, /null -> 21.*null -> 24.*FillTotals +Update Orders +completed/s);
  },

  "its app answers under the worker"(app) {
    assert.deepEqual(app.load("dist/src/functions/spillway.js", "tasks", "dashboard").answers, {
      tasks: 200,
      dashboard: 200,
    });
  },

  "its app answers as a CommonJS bundle, and as an ES module bundle"(app) {
    const [, banner] = /banner gives it:\s+`(.*?)`/s.exec(readFileSync(join(root, "docs/deploy.md"), "utf8"));
    for (const [format, outfile] of Object.entries({ cjs: "bundle/app.cjs", esm: "bundle/app.mjs" })) {
      buildSync({
        absWorkingDir: app.folder,
        entryPoints: ["src/functions/spillway.ts"],
        bundle: true,
        platform: "node",
        external: ["@azure/functions-core", "better-sqlite3"],
        banner: format === "esm" ? { js: banner } : {},
        logLevel: "error",
        format,
        outfile,
      });
    }
    // A bundle must not lean on the package that it was made from.
    rmSync(join(app.folder, "node_modules/spillway"), { recursive: true });
    for (const main of ["bundle/app.cjs", "bundle/app.mjs"])
      assert.deepEqual(app.load(main, "tasks", "dashboard").answers, { tasks: 200, dashboard: 200 });
  },
};

async function addressOf(server) {
  for await (const line of createInterface(server.stdout)) {
    const address = /http:\/\/127\.0\.0\.1:\d+\/api/.exec(line)?.[0];
    if (address) return address;
  }
}

async function runTask(url) {
  const signal = AbortSignal.timeout(TASK_LIMIT_MILLISECONDS);
  const accepted = await fetch(`${url}/tasks`, { method: "POST", body: '{"recordType":"Hello"}', signal });
  assert.equal(accepted.status, 202);
  const task = new URL(accepted.headers.get("location"), url);
  while ((await (await fetch(task, { signal })).json()).state !== "completed") await setTimeout(200);
}

try {
  offerCompiledSqlite();
  const tarball = pack();
  for (const [name, source, checks, manifest] of [
    ["tarball", tarball, CHECKS],
    ["func-init", tarball, FUNC_INIT_CHECKS, FUNC_INIT.manifest],
    ["git", `git+${pathToFileURL(root)}`, CHECKS],
  ]) {
    console.log(`Installing from ${source}`);
    const app = new Installation(name, source, manifest);
    for (const [claim, check] of Object.entries(checks)) {
      await check(app);
      console.log(`  ok: ${claim}`);
    }
  }
} finally {
  rmSync(workspace, { recursive: true, force: true });
}
