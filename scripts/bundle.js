import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { build } from "esbuild";

// The second half of `npm run build`. The library stays as tsc wrote it, one module for each source file.

const { name, version, main, exports, imports } = JSON.parse(readFileSync("package.json", "utf8"));
const common = { bundle: true, format: "esm", target: "es2023", logLevel: "warning" };
const dashboard = "dist/shared/dashboard";

await build({
  ...common,
  entryPoints: ["shared/dashboard/main.ts"],
  outdir: dashboard,
  minify: true,
  // Preact's licence asks for its notice in every copy, and each page that is served is one.
  banner: { js: `/*! This script includes Preact.\n\n${readFileSync("node_modules/preact/LICENSE", "utf8")}*/` },
});

const scriptsIn = (folder) => readdirSync(folder).flatMap((file) => (file.endsWith(".sql") ? `${folder}/${file}` : []));
const paths = [
  `${dashboard}/main.js`,
  `${dashboard}/main.css`,
  ...["infra/sql", "infra/sql/sqlite"].flatMap(scriptsIn),
];
const files = Object.fromEntries(paths.map((path) => [path, readFileSync(path, "utf8")]));
writeFileSync(
  imports["#embedded"].default,
  `export const version = ${JSON.stringify(version)};\nexport const files = ${JSON.stringify(files, null, 2)};\n`,
);

/**
 * Node spends about a millisecond on each module at every start, so a program that must start quickly is bundled. What
 * it imports only when that is used stays in files of its own, with the packages that those import.
 */
async function bundle(entry, outdir, more) {
  rmSync(`${outdir}/parts`, { recursive: true, force: true });
  const splitting = { splitting: true, chunkNames: "parts/[name]-[hash]" };
  await build({
    ...common,
    ...splitting,
    entryPoints: [entry],
    outdir,
    platform: "node",
    packages: "external",
    ...more,
  });
}

await bundle(main, dirname(main), {
  allowOverwrite: true,
  // A processor that imports this package by name must get the same copy, or its RejectRecord would not be ours.
  alias: Object.fromEntries(Object.entries(exports).map(([path, file]) => [name + path.slice(1), file])),
});
await bundle("dist/cli/table-commands.js", "dist/cli", { allowOverwrite: true });
