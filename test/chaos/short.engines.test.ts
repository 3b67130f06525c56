import { expect, test } from "vitest";
import { engine } from "../support/harness.js";
import { start } from "../support/processes.js";

test("a short chaos run loses and doubles nothing", { timeout: 4_500_000 }, async () => {
  const run = await start("test/chaos/main.js", ["--engine", engine, "--faults", "25", "--seconds", "600"]).exited;
  expect(run, run.stdout + run.stderr).toEqual({ code: 0, stdout: expect.stringContaining("PASSED"), stderr: "" });
});
