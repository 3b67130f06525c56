#!/usr/bin/env node
import { EXIT } from "./exit.js";

const args = process.argv.slice(2);
const isOnATable = ["backfill", "purge", "import", "export"].includes(`${args[0]}`);
const { run } = await (isOnATable ? import("./table-commands.js") : import("./program.js"));

// A reader such as `head` may close the pipe early, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? EXIT.ok : EXIT.failed),
);

process.exitCode = await run(args);

// A processors module may hold connections or timers of its own, which would keep a finished command alive.
process.stderr.write("", () => process.stdout.write("", () => process.exit()));
