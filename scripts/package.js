import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32, deflateRawSync } from "node:zlib";
import { Zip } from "fflate";
import ts from "typescript";

// Writes the function app's zip from the build and the installed packages: `node scripts/package.js [file]`.

const APP = ["dist/functions", "dist/shared", "infra/sql", "host.json", "package.json", "LICENSE"];
/** Node never reads these, and they are most of the dependencies' bytes, which every cold start would fetch. */
const NEVER_LOADED = /\.(d\.[cm]?ts|[cm]?[jt]s\.map)$/;
/** Beyond this, a zip needs the Zip64 format, which fflate does not write. */
const MOST_FILES = 65_535;
const DEFLATED = 8;
const READABLE_ON_LINUX = { os: 3, attrs: 0o100644 * 2 ** 16 };

const root = fileURLToPath(new URL("..", import.meta.url));
const readJson = (path) => JSON.parse(readFileSync(join(root, path), "utf8"));

/** The SQLite driver is the one optional dependency. Without it nothing is native, so any system can make the zip. */
function productionPackages() {
  const locked = Object.entries(readJson("package-lock.json").packages).filter(
    ([folder, { dev, optional, devOptional }]) => folder && !dev && !optional && !devOptional,
  );
  for (const [folder, { version }] of locked) {
    const manifest = `${folder}/package.json`;
    if (!existsSync(join(root, manifest)) || readJson(manifest).version !== version) {
      throw new Error(`${folder} is not at ${version}, as package-lock.json says. Run \`npm ci\`.`);
    }
  }
  return locked.map(([folder]) => folder);
}

/** A package's own node_modules is left out, because the lock file lists those packages too, each with its purpose. */
function filesOf(path) {
  if (!statSync(join(root, path)).isDirectory()) return [path];
  return readdirSync(join(root, path))
    .filter((name) => name !== "node_modules" && !NEVER_LOADED.test(name))
    .flatMap((name) => filesOf(`${path}/${name}`));
}

/** fflate writes the archive, and Node compresses each file, which is several times quicker. */
function zipOf(files) {
  if (files.length > MOST_FILES) throw new Error(`The app has ${files.length} files, and a zip holds ${MOST_FILES}.`);
  const chunks = [];
  const zip = new Zip((error, chunk) => {
    if (error) throw error;
    chunks.push(chunk);
  });
  for (const filename of files) {
    const bytes = readFileSync(join(root, filename));
    const entry = { filename, size: bytes.length, crc: crc32(bytes), compression: DEFLATED, ...READABLE_ON_LINUX };
    zip.add(entry);
    entry.ondata(null, deflateRawSync(bytes), true);
  }
  zip.end();
  return Buffer.concat(chunks);
}

/** A package that is missing would fail the app's start, and leave every route a 404. */
function requireImportsAmong(packages) {
  const { main } = readJson("package.json");
  const bundle = [main, ...filesOf(`${dirname(main)}/parts`)];
  const importedFiles = bundle.flatMap(
    (file) => ts.preProcessFile(readFileSync(join(root, file), "utf8")).importedFiles,
  );
  const { optionalDependencies } = readJson("package.json");
  for (const { fileName } of importedFiles) {
    const [name] = /^(@[^/]+\/)?[^/]+/.exec(fileName);
    if (
      /^[.#]/.test(name) ||
      isBuiltin(fileName) ||
      name in optionalDependencies ||
      packages.includes(`node_modules/${name}`)
    )
      continue;
    throw new Error(`The app imports ${name}, which would not be in the zip. Run \`npm install --save-prod ${name}\`.`);
  }
  return packages;
}

const target = resolve(process.argv[2] ?? join(root, "spillway.zip"));
const files = [...APP, ...requireImportsAmong(productionPackages())].flatMap(filesOf);
const zip = zipOf(files);
writeFileSync(target, zip);
console.log(`Wrote ${target}: ${files.length} files, ${(zip.length / 1e6).toFixed(1)} MB.`);
