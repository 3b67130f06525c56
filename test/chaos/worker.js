import { once } from "node:events";
import { createQueue, openDatabase, readSettings, startService } from "../../dist/shared/index.js";
import { loggerFrom } from "../../dist/shared/reporting/logging.js";
import { alertProcessor } from "./alerts.js";
import { watchForDeadlocks } from "./deadlocks.js";
import { exportProcessors } from "./exports.js";
import { chaosMigrations } from "./migrations.js";
import { chaosProcessors } from "./processors.js";
import { tableProcessors } from "./table-processors.js";

watchForDeadlocks((problem) => process.send({ problem }));
const settings = readSettings();
const database = await openDatabase(settings.connectionString);
const processors = [
  ...chaosProcessors(process.env.CHAOS_LEDGER, settings.schemaName),
  ...exportProcessors(process.env.CHAOS_LEDGER, process.env.CHAOS_FOLDER),
  ...tableProcessors({ withoutLock: process.env.CHAOS_WITHOUT_LOCK === "true" }),
];
const migrations = chaosMigrations(process.env.CHAOS_LEDGER, database.engine);
const onFailure = alertProcessor(process.env.CHAOS_LEDGER);
const stopped = once(process, "disconnect");
const service = startService(
  createQueue({ ...settings, database, processors, migrations, onFailure, logger: loggerFrom(() => {}) }),
);
process.send("ready");
await stopped;
await service.stop();
// No process.exit: a connection that was left open keeps the process alive, and the run reports that.
await database.close();
