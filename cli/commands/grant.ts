import type { Command } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { readSettings } from "../../shared/settings/settings.js";
import { grantScript } from "../../shared/store/sqlserver/rights.js";
import { say } from "../output.js";
import { withDatabase, withExamples } from "../workspace.js";

interface Options {
  clientId?: string;
  schema?: string[];
  viewLoad?: boolean;
  print?: boolean;
}

export function addGrant(program: Command): void {
  withExamples(program.command("grant"), [
    "grant id-spillway --client-id 0f8fad5b-d9cb-469f-a165-70867728950e --schema dbo",
    "grant id-spillway --print",
  ])
    .description("give the app's identity data rights and sight of the schema, and nothing more, on SQL Server")
    .argument("<identity>", "the name of the managed identity, or of an existing database user")
    .option("--client-id <guid>", "the identity's client id, which spares the server a directory look-up")
    .option("--schema <names...>", "more schemas whose tables your processors read and write")
    .option("--view-load", "also let it read the database's load, as the throttle azureSqlLoad does")
    .option("--print", "print the script, and do not connect")
    .action(async (user: string, { clientId, schema = [], viewLoad, print }: Options) => {
      const settings = readSettings();
      const schemas = [...new Set([settings.schemaName, ...schema])];
      const script = grantScript({ user, clientId, schemas, viewLoad });
      if (print) return void process.stdout.write(script);
      await withDatabase(settings, "create", async (database) => {
        if (database.engine === "sqlite")
          throw invalid("DataProcessing__ConnectionString", "SQLite has no users. Name a SQL Server");
        await database.use((connection) => connection.script(script));
      });
      say(`${user} may now select, insert, update and delete in: ${schemas.join(", ")}.`);
      if (viewLoad) say("It may also read the database's load.");
    });
}
