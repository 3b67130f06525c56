import { once } from "node:events";
import type { Command } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { createQueue } from "../../shared/queue/queue.js";
import { readSettings } from "../../shared/settings/settings.js";
import { EXIT, interruption } from "../exit.js";
import { startLocalHost } from "../local-host.js";
import { remark, say, sayJson, timedLogger } from "../output.js";
import { type CommonOptions, loadProcessors, queueCommand, wholeNumber, withDatabase } from "../workspace.js";

export function addServe(program: Command): void {
  queueCommand(program, "serve", "run the routes and the drain schedule on this machine", [
    "serve --port 7071 --processors processors.js",
  ])
    .option("--port <port>", "0 picks a free one", wholeNumber, 7071)
    .action(async (options: CommonOptions & { port: number }) => {
      const settings = readSettings();
      const loaded = await loadProcessors(options.processors);
      await withDatabase(settings, "migrate", async (database) => {
        const queue = createQueue({ ...settings, database, ...loaded, logger: timedLogger });
        const interrupted = once(interruption(), "abort");
        const host = await startLocalHost(queue, options.port).catch((error) => {
          throw invalid("--port", error.code === "EADDRINUSE" ? `Port ${options.port} is in use` : error.message);
        });
        if (options.json) sayJson({ url: host.url });
        else greet(host.url, loaded.processors[0]?.recordType ?? "YourType");
        await interrupted;
        if (await host.stop()) return;
        remark("A task was still running after DrainTimeoutSeconds. It resumes from its checkpoint at the next drain.");
        process.exit(EXIT.failed);
      });
    });
}

function greet(url: string, recordType: string): void {
  const body = JSON.stringify({ recordType }).replaceAll("'", `'\\''`);
  say(`Spillway is listening on ${url}`);
  say(`Dashboard: ${url}/dashboard`);
  say(`Try: curl ${url}/tasks -H 'Content-Type: application/json' -d '${body}'`);
}
