import { once } from "node:events";
import { rm } from "node:fs/promises";
import { EXIT, interruption } from "../cli/exit.js";
import { startLocalHost } from "../cli/local-host.js";
import { digits, quietLogger, remark, say, sayTable, sayTasks } from "../cli/output.js";
import { watch } from "../cli/progress.js";
import { withDatabase } from "../cli/workspace.js";
import { messageOf } from "../shared/basics/errors.js";
import { createQueue, type Database, migrate, openDatabase, readSettings, type WorkflowView } from "../shared/index.js";
import { COPY_FILE, keepingACopy, syncOnce } from "./copy.js";
import { CREDIT, createTables, writeFlightsFile } from "./data.js";
import { makeAndUndoMistake } from "./mistake.js";
import { processors, workflow } from "./processors.js";

async function call(url: string, init?: RequestInit): Promise<unknown> {
  const response = await fetch(url, init);
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response.json();
}

async function runWorkflow(api: string, signal: AbortSignal): Promise<boolean> {
  const { id } = (await call(`${api}/workflows`, { method: "POST", body: JSON.stringify(workflow) })) as { id: string };
  say(`POST ${api}/workflows enqueued two imports, a backfill that needs both, and a summary.`);
  const { state, tasks } = await watch(async () => {
    const view = (await call(`${api}/workflows/${id}`)) as WorkflowView;
    return { state: view.state, tasks: Object.values(view.tasks) };
  }, signal);
  sayTasks(tasks);
  return state === "completed";
}

async function showResult(database: Database): Promise<void> {
  const count = async (from: string) =>
    digits(Number((await database.query(`SELECT COUNT(*) AS n FROM ${from}`))[0]?.n));
  const states = await database.query<{ State: string; Flights: number; AverageDelay: number }>(
    "SELECT State, Flights, AverageDelay FROM SpillwayDemoDelays ORDER BY Flights DESC",
  );
  say("");
  say(
    `The database has ${await count("SpillwayDemoAirports")} airports and ${await count("SpillwayDemoFlights")} flights, ` +
      `${await count("SpillwayDemoFlights WHERE OriginState IS NOT NULL")} of them backfilled. The busiest states:`,
  );
  const rows = states
    .slice(0, 5)
    .map(({ State, Flights, AverageDelay }) => [State, digits(Flights), `${AverageDelay.toFixed(1)} min`]);
  sayTable([["STATE", "FLIGHTS", "AVERAGE DELAY"], ...rows]);
  say(CREDIT);
}

async function main(stay: boolean): Promise<void> {
  const settings = readSettings({ DataProcessing__DrainSchedule: "* * * * * *", ...process.env });
  await withDatabase(settings, "create", async (database) => {
    await migrate(database, settings);
    await createTables(database);
    await writeFlightsFile();
    const signal = interruption();
    await rm(COPY_FILE, { force: true });
    const copy = await openDatabase(`sqlite:${COPY_FILE}`);
    const sync = keepingACopy(copy);
    const queue = createQueue({ ...settings, database, processors: [...processors, sync], logger: quietLogger });
    const host = await startLocalHost(queue, 0);
    try {
      say(`Spillway is running on ${database.engine}. Dashboard: ${host.url}/dashboard`);
      const isLoaded = await runWorkflow(host.url, signal);
      if (isLoaded) await showResult(database);
      const isWhole = isLoaded && (await makeAndUndoMistake(queue, signal)) && (await syncOnce(queue, sync, signal));
      if (!isWhole) process.exitCode = EXIT.failed;
      say(stay ? "The host stays up until Ctrl-C." : "To keep the dashboard up afterwards: npm run demo -- --stay");
      if (stay && !signal.aborted) await once(signal, "abort");
    } finally {
      await host.stop();
      await copy.close();
    }
  });
}

await main(process.argv.includes("--stay")).catch((error) => {
  remark(`The demo failed: ${messageOf(error)}`);
  process.exitCode = EXIT.failed;
});
