import { expect, test } from "vitest";
import { engine, onSqlServer } from "../support/harness.js";
import { start } from "../support/processes.js";

// In a process of its own, because commands take over standard output and Ctrl-C.
test("generated cases give their reference, and few are refused", { timeout: 1_500_000 }, async () => {
  const args = ["--engine", engine, "--cases", onSqlServer ? "60" : "400", "--seed", "7"];

  const { code, stdout, stderr } = await start("test/generated/main.js", args).exited;

  expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: expect.stringContaining("gave their reference") });
});
