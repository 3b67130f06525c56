import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";

// Fails on an import that runs against the order of the folders: `node scripts/check-imports.js [root]`.

/** A file may import from its own layer and from those below it. docs/architecture.md says what each is for. */
const LAYERS = [
  "demo/",
  "cli/",
  "functions/",
  "@azure/functions",
  "shared/index.ts",
  "shared/testing/",
  "shared/dashboard/",
  "shared/http/",
  "shared/queue/",
  "shared/drain/",
  "shared/pipeline/",
  "shared/store/",
  ...["watch", "sync", "undo", "ranges", "exports", "formats", "files", "throttles", "tables", "values", "parts"].map(
    (name) => `shared/etl/${name}/`,
  ),
  "shared/alerts/",
  "shared/processor/",
  "shared/database/",
  "shared/graph/",
  "shared/reporting/",
  "shared/settings/",
  "shared/basics/",
];

/** Imports that run down the list, and are refused all the same. */
const KEPT_APART = [
  { from: "shared/graph/", to: "shared/basics/", because: "the graph imports nothing else of ours" },
  { from: "shared/etl/", to: "shared/graph/", because: "sources and sinks do not depend on the graph" },
];

const root = process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url));

function layerOf(path) {
  return LAYERS.find((layer) => path.startsWith(layer));
}

/** Paths from the root for our own files, and names for packages. Type imports and `import()` count too. */
function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(root, file), "utf8"));
  return importedFiles.map(({ fileName }) =>
    fileName.startsWith(".") ? posix.join(posix.dirname(file), fileName).replace(/\.js$/, ".ts") : fileName,
  );
}

function problemsOf(file) {
  const from = layerOf(file);
  if (!from) return [`${file} is in no layer. Add its folder to scripts/check-imports.js.`];
  return importsOf(file).flatMap((imported) => {
    const to = layerOf(imported);
    const runsUp = to && LAYERS.indexOf(to) < LAYERS.indexOf(from);
    const reason = runsUp
      ? `${to} is above ${from}`
      : KEPT_APART.find((pair) => from.startsWith(pair.from) && pair.to === to)?.because;
    return reason ? [`${file} may not import ${imported}: ${reason}.`] : [];
  });
}

/** Between files, and by imports that are there at run time. Types may refer to one another. */
function circlesAmong(files) {
  const valueImportsOf = (file) =>
    [
      ...readFileSync(join(root, file), "utf8").matchAll(/^(?:import|export) (?!type )[^;]*?from "(\.[^"]+)\.js";/gm),
    ].map(([, path]) => `${posix.join(posix.dirname(file), path)}.ts`);
  const [done, circles] = [new Set(), []];
  function visit(file, above) {
    if (above.includes(file)) circles.push(`These import one another: ${above.slice(above.indexOf(file)).join(", ")}.`);
    else if (!done.has(file) && files.includes(file))
      for (const imported of valueImportsOf(file)) visit(imported, [...above, file]);
    done.add(file);
  }
  for (const file of files) visit(file, []);
  return circles;
}

const files = readdirSync(root)
  .filter((folder) => LAYERS.some((layer) => layer.startsWith(`${folder}/`)))
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => `${folder}/${name}`))
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => file.endsWith(".ts"));
const problems = [...files.flatMap(problemsOf), ...circlesAmong(files)];
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
