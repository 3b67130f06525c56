import type { Command } from "commander";
import { v7 as uuidv7 } from "uuid";
import { hasCode, messageOf } from "../../shared/basics/errors.js";
import type { DatabaseHandle } from "../../shared/database/database.js";
import { LOAD_ADVICE, readLoad } from "../../shared/etl/throttles/azure-sql-load.js";
import { Registry } from "../../shared/processor/registry.js";
import { createQueue, type Queue } from "../../shared/queue/queue.js";
import { readSettings } from "../../shared/settings/settings.js";
import { Lane } from "../../shared/store/lane.js";
import { readSchemaStatus, requireSchema, SCRIPTS } from "../../shared/store/schema.js";
import { findMissingRights, readServerOptions } from "../../shared/store/statements/diagnosis.js";
import { TaskStore } from "../../shared/store/store.js";
import { EXIT } from "../exit.js";
import { quietLogger, sayJson, sayTable } from "../output.js";
import { type CommonOptions, loadProcessors, queueCommand, withDatabase } from "../workspace.js";

interface Finding {
  check: string;
  result: "ok" | "warning" | "failed";
  detail: string;
}

/** Each check needs those before it, so the first failure is the last finding. */
class Examination {
  readonly findings: Finding[] = [];
  #check = "settings";

  async run(processorsFile: string | undefined): Promise<void> {
    try {
      const settings = readSettings();
      this.#pass("Every DataProcessing__ variable is valid.", "processors");
      const loaded = await loadProcessors(processorsFile);
      this.#pass(new Registry(loaded.processors, settings).recordTypes.join(", "), "connection");
      await withDatabase(settings, "refuse", (database) =>
        this.#examine(database, createQueue({ ...settings, database, ...loaded, logger: quietLogger })),
      );
    } catch (error) {
      this.findings.push({
        check: hasCode(error, "schema-missing") ? "schema" : this.#check,
        result: "failed",
        detail: messageOf(error),
      });
    }
  }

  async #examine(database: DatabaseHandle, queue: Queue): Promise<void> {
    const store = new TaskStore(database, queue.settings);
    this.#pass(`${database.engine}, database '${(await readSchemaStatus(store.sql)).database}'`, "schema");
    await requireSchema(store.sql, database.engine);
    this.#pass(`Up to date, at ${SCRIPTS.at(-1)}`, "rights");
    const missing = await findMissingRights(store.sql);
    if (missing.length > 0) throw new Error(`${missing[0]} See \`spillway grant\`.`);
    const lane = await Lane.open(store);
    // No task has this id, so it takes and releases a lock and changes nothing.
    await lane.claim(uuidv7(), undefined).finally(() => lane.session.close());
    this.#pass("This login can read, write and lock.", "record types");
    if (database.engine === "sqlserver") await this.#examineOptions(store);
    if (queue.processors.some(({ throttle }) => throttle)) await this.#examineLoad(database);

    const { unknownRecordTypes: unknown, status, reasons } = await queue.health();
    if (unknown.length === 0) this.#pass("Every queued task has a processor.", "drain");
    else
      this.#warn(
        "record types",
        `No processor here handles the queued tasks of: ${unknown.join(", ")}. Is --processors set?`,
      );
    if (status === "healthy") this.findings.push({ check: "drain", result: "ok", detail: "Healthy." });
    else this.#warn("drain", `${status}: ${reasons.join(" ")}`);
  }

  async #examineOptions(store: TaskStore): Promise<void> {
    const { readsFromSnapshots, seesDefinitions, unsafeModules } = await readServerOptions(store.sql);
    if (!readsFromSnapshots) {
      this.#warn(
        "snapshots",
        "READ_COMMITTED_SNAPSHOT is off, so a source's reads wait for the application's writes. Azure SQL has it on.",
      );
    }
    if (!seesDefinitions) {
      this.#warn(
        "definitions",
        "This login lacks VIEW DEFINITION on the database, so it may not see every foreign key. A purge of a table that others refer to can then keep no archive and no undo. See `spillway grant`.",
      );
    }
    const rule = "A plain INSERT into the queue needs QUOTED_IDENTIFIER ON (sqlcmd -I), or it fails with error 1934.";
    if (unsafeModules.length === 0) this.findings.push({ check: "inserts", result: "ok", detail: rule });
    else this.#warn("inserts", `${rule} Create these again with it on: ${unsafeModules.join(", ")}.`);
  }

  async #examineLoad(database: DatabaseHandle): Promise<void> {
    await readLoad(database).then(
      () => this.findings.push({ check: "load", result: "ok", detail: "azureSqlLoad can read the database's load." }),
      () =>
        this.#warn("load", `If a throttle uses azureSqlLoad, it cannot read sys.dm_db_resource_stats. ${LOAD_ADVICE}`),
    );
  }

  #pass(detail: string, next: string): void {
    this.findings.push({ check: this.#check, result: "ok", detail });
    this.#check = next;
  }

  #warn(check: string, detail: string): void {
    this.findings.push({ check, result: "warning", detail });
  }
}

export function addDoctor(program: Command): void {
  queueCommand(program, "doctor", "check the settings, connection, schema, rights and record types", [
    "doctor --processors processors.js",
  ]).action(async ({ processors, json }: CommonOptions) => {
    const examination = new Examination();
    await examination.run(processors);
    const { findings } = examination;
    const ok = findings.every(({ result }) => result !== "failed");
    if (json) sayJson({ ok, findings });
    else sayTable(findings.map(({ result, check, detail }) => [result, check, detail]));
    if (!ok) process.exitCode = EXIT.failed;
  });
}
