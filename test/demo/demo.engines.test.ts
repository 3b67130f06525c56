import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../shared/index.js";
import { useScratch } from "../support/harness.js";
import { fromRoot, start } from "../support/processes.js";

const scratch = useScratch();

test("the demo loads and backfills every flight, takes a mistake back, and can be run twice", async () => {
  onTestFinished(async () => {
    for (const name of ["Airports", "Flights", "Delays"])
      await scratch.database.query(`DROP TABLE SpillwayDemo${name}`);
  });
  const flights = JSON.parse(readFileSync(fromRoot("node_modules/vega-datasets/data/flights-20k.json"), "utf8"));
  const fromHawaii = flights.filter(({ origin }) => ["HNL", "OGG", "KOA", "LIH", "ITO"].includes(origin)).length;
  for (let run = 0; run < 2; run++) {
    const { code, stdout } = await start("dist/demo/main.js", [], { env: scratch.env, cwd: scratch.folder }).exited;
    expect(stdout).toMatch(/\/api\/dashboard.*3,376 airports and 20,000 flights, 20,000 of them backfilled/s);
    expect(code).toBe(0);
    expect(stdout).toMatch(/Would update [\d,]+ of 20,000 rows.*are now 0\..*The undo put back/s);
    const [minutes] = await scratch.column("SELECT SUM(Delay) FROM SpillwayDemoFlights");
    expect(Number(minutes)).toBe(flights.reduce((sum, { delay }) => sum + delay, 0));
    const copy = await openDatabase(`sqlite:${scratch.folder}/.spillway/copy.db`);
    const copied = await copy
      .query("SELECT COUNT(*) AS n, SUM(Delay) AS minutes FROM SpillwayDemoFlights")
      .finally(() => copy.close());
    expect(copied).toEqual([{ n: 20_000, minutes: Number(minutes) }]);
    expect(await scratch.column("SELECT Flights FROM SpillwayDemoDelays WHERE State = 'HI'")).toEqual([fromHawaii]);
  }
});
