// npm run test:generated -- [--engine sqlite|sqlserver] [--cases N] [--seed N] [--only KIND] [--no-shrink]
import { parseArgs } from "node:util";
import { MOST_REFUSED, runCases } from "./run.js";

const { values } = parseArgs({
  options: {
    engine: { type: "string", default: "sqlite" },
    cases: { type: "string" },
    seed: { type: "string", default: "1" },
    only: { type: "string" },
    "no-shrink": { type: "boolean" },
  },
});
const { engine, only } = values;
const count = Number(values.cases ?? (engine === "sqlite" ? 20_000 : 500));

const refused = await runCases({ engine, only, count, seed: Number(values.seed), shrink: !values["no-shrink"] });

console.log(`${count} cases on ${engine}, from seed ${values.seed}, gave their reference or were refused.`);
for (const [what, share] of Object.entries(refused)) {
  console.log(`Refused ${what}: ${(100 * share).toFixed(1)}% (at most ${100 * MOST_REFUSED[what]}%)`);
  if (share > MOST_REFUSED[what]) process.exitCode = 1;
}
