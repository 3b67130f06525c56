#!/usr/bin/env node
import { EXIT } from "./exit.js";
import { run } from "./program.js";

// A reader such as `head` may close the pipe early, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? EXIT.ok : EXIT.failed),
);

process.exitCode = await run(process.argv.slice(2));

// A processors module may hold connections or timers of its own, which would keep a finished command alive.
process.stderr.write("", () => process.stdout.write("", () => process.exit()));
