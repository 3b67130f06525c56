import { cpus } from "node:os";
import { parseArgs } from "node:util";

// Each is loaded only when it runs, so that one's imports are not in another's heap.
const BENCHMARKS = [
  "graph",
  "ranges",
  "undo",
  "migrations",
  "copy",
  "narrow-copy",
  "sync",
  "sync-table",
  "memory",
  "import",
  "export",
  "queue",
  "growth",
  "operator",
  "workers",
  "start-up",
];

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    engine: { type: "string", default: "sqlite" },
    rows: { type: "string", default: "1000000" },
    rounds: { type: "string" },
  },
});
const rows = Number(options.rows);
const rounds = options.rounds === undefined ? undefined : Number(options.rounds);
if (
  positionals.some((name) => !BENCHMARKS.includes(name)) ||
  !["sqlite", "sqlserver"].includes(options.engine) ||
  !(Number.isInteger(rows / 1000) && rows > 0) ||
  !(rounds === undefined || (Number.isInteger(rounds) && rounds > 0))
) {
  console.error(
    `Usage: npm run bench -- [${BENCHMARKS.join("] [")}] [--engine sqlite|sqlserver] [--rows N000] [--rounds N]`,
  );
  process.exit(2);
}

function report({ name, value, atLeast, atMost, detail }) {
  const target = atLeast ? `at least ${atLeast}` : atMost ? `at most ${atMost}` : "no target";
  const met = value >= (atLeast ?? 0) && value <= (atMost ?? Infinity);
  if (!met) process.exitCode = 1;
  console.log(`${met ? "ok    " : "MISSED"} ${name}: ${value.toFixed(2)} (${target})\n       ${detail}`);
}

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}, engine ${options.engine}`);
for (const name of positionals.length > 0 ? positionals : BENCHMARKS) {
  const { default: benchmark } = await import(`./${name}.js`);
  for await (const result of benchmark({ engine: options.engine, rows, rounds })) report(result);
}
