import { openDatabase, readSettings } from "../../dist/shared/index.js";

/** For a process of its own: does the work on the environment's queue, and prints its peak resident memory in kilobytes. */
export async function printPeakMemoryOf(work) {
  const { connectionString, schemaName } = readSettings();
  const database = await openDatabase(connectionString);
  let peak = 0;
  // Sampled, because on Linux the system's own high-water mark starts at that of the parent process.
  const sampler = setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 10);
  await work({ database, schemaName });
  clearInterval(sampler);
  await database.close();
  console.log(peak / 1024);
}
