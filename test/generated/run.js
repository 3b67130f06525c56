import fc from "fast-check";
import { openScratch } from "../support/scratch.js";
import { cases } from "./cases.js";
import { runChange } from "./changes.js";
import { runCommand } from "./commands.js";
import { Data } from "./data.js";
import { crashable, runTask } from "./history.js";
import { runMigrations } from "./migrations.js";
import { runSync } from "./syncs.js";

const RUNNERS = { command: runCommand, change: runChange, migrations: runMigrations, sync: runSync };

/** A product that refuses everything would pass every case. */
export const MOST_REFUSED = { cases: 0.05, retries: 0.35 };

/** Throws the smallest case that it can find to miss its reference. Gives the shares of refusals. */
export async function runCases({ engine, count, seed, only, shrink = true }) {
  const [spillway, cli, { ClaimedTask }, { syncSteps }] = await Promise.all(
    ["shared/index.js", "cli/program.js", "shared/store/claimed-task.js", "shared/etl/sync/sync-steps.js"].map(
      (path) => import(new URL(`../../dist/${path}`, import.meta.url).href),
    ),
  );
  const scratch = await openScratch(spillway, engine);
  const place = { spillway, cli, ClaimedTask, syncSteps, scratch, fuse: crashable(scratch.database) };
  const tally = { cases: 0, refused: 0, retries: 0, refusedRetries: 0 };
  async function check(given) {
    const data = new Data(scratch, `C${tally.cases++}`, given.table);
    try {
      const outcome = await (RUNNERS[given.work.kind] ?? runTask)(place, data, given);
      for (const name of ["refused", "retries", "refusedRetries"]) tally[name] += Number(outcome[name] ?? 0);
    } finally {
      await data.drop();
    }
  }
  try {
    await fc.assert(fc.asyncProperty(only ? cases.filter(({ work }) => work.kind === only) : cases, check), {
      seed,
      numRuns: count,
      endOnFailure: !shrink,
      includeErrorInReport: true,
    });
  } finally {
    await scratch.close();
  }
  return { cases: tally.refused / tally.cases, retries: tally.refusedRetries / (tally.retries || 1) };
}
