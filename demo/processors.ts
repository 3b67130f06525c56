import { csvSource, defineProcessor, jsonLinesSource, tableSink, updateRows } from "../shared/index.js";
import { AIRPORTS_FILE, FLIGHTS_FILE } from "./data.js";

const importAirports = defineProcessor({
  recordType: "ImportAirports",
  source: csvSource({ file: AIRPORTS_FILE }),
  sink: tableSink({ table: "SpillwayDemoAirports", mode: "upsert" }),
  transactional: true,
});

const importFlights = defineProcessor({
  recordType: "ImportFlights",
  source: jsonLinesSource({ file: FLIGHTS_FILE }),
  sink: tableSink({ table: "SpillwayDemoFlights", mode: "upsert" }),
  transactional: true,
});

/** The backfill: gives each flight the state that it left from, and no row leaves the server. */
const backfillOriginState = defineProcessor({
  recordType: "BackfillOriginState",
  steps: updateRows({
    table: "SpillwayDemoFlights",
    set: "OriginState = (SELECT State FROM SpillwayDemoAirports WHERE Iata = Origin)",
  }),
});

const summariseDelays = defineProcessor({
  recordType: "SummariseDelays",
  async run({ database }) {
    await database.query("DELETE FROM SpillwayDemoDelays");
    await database.query(`
      INSERT INTO SpillwayDemoDelays (State, Flights, AverageDelay)
      SELECT OriginState, COUNT(*), AVG(CAST(Delay AS float)) FROM SpillwayDemoFlights
      WHERE OriginState IS NOT NULL GROUP BY OriginState`);
  },
  transactional: true,
});

/** A mistake, for the demo to take back: it was meant for early flights alone, and its `where` is the wrong way round. */
export const zeroEarlyDelays = defineProcessor({
  recordType: "ZeroEarlyDelays",
  steps: updateRows({ table: "SpillwayDemoFlights", set: "Delay = 0", where: "Delay > 0", undo: true }),
});

export const processors = [importAirports, importFlights, backfillOriginState, summariseDelays, zeroEarlyDelays];

export const workflow = {
  tasks: {
    airports: { recordType: "ImportAirports" },
    flights: { recordType: "ImportFlights" },
    backfill: { recordType: "BackfillOriginState", dependsOn: ["airports", "flights"], partitions: 4 },
    summary: { recordType: "SummariseDelays", dependsOn: ["backfill"] },
  },
};
