// Loaded before a command with --import: it prints that process's peak resident memory in megabytes, last of all.
import { writeSync } from "node:fs";

let peak = 0;
// Sampled, because on Linux the system's own high-water mark starts at that of the parent process.
setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 10).unref();
process.on("exit", () => writeSync(1, `${peak / 1024 / 1024}\n`));
