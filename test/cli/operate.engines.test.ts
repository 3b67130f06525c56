import { randomUUID } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { step, useScratch } from "../support/harness.js";
import { cli, startCli, workerEnv } from "../support/processes.js";

const scratch = useScratch();
const spillway = (...args) => cli(workerEnv(scratch), ...args);
const json = async (...args) => JSON.parse((await spillway(...args, "--json")).stdout);

async function serve(more) {
  const env = workerEnv(scratch, { DataProcessing__DrainSchedule: "* * * * * *", ...more });
  const host = startCli(env, "serve", "--port", "0");
  await host.printed(/Try: curl/);
  return host;
}

test("a failed workflow is found, understood, retried and seen to finish from the command line alone", async () => {
  const file = join(scratch.folder, "nightly.json");
  const load = { recordType: "Needs", parameters: { variable: "API_ADDRESS" } };
  const tasks = { load, report: { recordType: "Note", dependsOn: ["load"] } };
  writeFileSync(file, `\ufeff${JSON.stringify({ tasks })}\r\n`);
  await spillway("enqueue", "--workflow", file);
  expect(await spillway("drain")).toMatchObject({ code: 1, stdout: "1 claim (1 failed), 0 records.\n" });

  const [, taskId] = (await spillway("list", "--state", "failed")).stdout.match(/^(\S{36}) .*API_ADDRESS is not set/m);
  const [, workflowId] = (await spillway("show", taskId)).stdout.match(/^Workflow +(\S{36}), as 'load'/m);
  expect((await spillway("show", workflowId)).stdout).toMatch(/report +skipped .*because task 'load'/);
  expect(await spillway("retry", workflowId, "--from-start")).toMatchObject({ code: 2, stdout: "" });

  await serve({ API_ADDRESS: "set" });
  const retried = await spillway("retry", workflowId, "--wait");
  expect([retried.code, retried.stdout.split("\n")[0]]).toEqual([0, `Workflow ${workflowId}: completed`]);
});

test("enqueue --wait shows progress, and its exit code says how the task ended", async () => {
  await serve();
  const done = await spillway("enqueue", "Slow", "--wait", "--json");
  expect([done.code, JSON.parse(done.stdout).state]).toEqual([0, "completed"]);
  expect(done.stderr).toMatch(/\[#+\] completed/);
  expect((await spillway("enqueue", "Needs", "--parameters", '{"variable":"UNSET"}', "--wait")).code).toBe(1);
});

test("the controls print the same JSON as the library", async () => {
  const { id } = await json("enqueue", "Slow", "--priority", "-2");
  expect(await json("pause", id)).toEqual(await scratch.queue([step("Slow")]).get(id));
  expect((await json("resume", id)).state).toBe("queued");
  expect((await spillway("retry", id)).code).toBe(4);
  expect((await json("cancel", id)).state).toBe("cancelled");
  expect(await json("retry", id, "--cursor", "7")).toMatchObject({ state: "queued", cursor: "7", priority: -2 });
  expect(await json("remove", id)).toEqual({ removed: [id] });
});

test("users' text cannot steer the terminal", async () => {
  const text = "\u001b]0;title\u0007\u009b2J\u202e";
  const { id } = await json("enqueue", "Picky", "--parameters", JSON.stringify([text]));
  await spillway("enqueue", "Needs", "--parameters", JSON.stringify({ variable: text }));
  const outputs = [await spillway("drain")];
  for (const args of [
    ["list"],
    ["show", id],
    ["rejected", id],
    ["rejected", id, "--csv"],
    ["rejected", id, "--json"],
  ]) {
    outputs.push(await spillway(...args));
  }
  for (const { stdout, stderr } of outputs) {
    expect(stdout + stderr).toContain("title");
    expect([...(stdout + stderr)].filter((character) => "\u001b\u0007\u009b\u202e".includes(character))).toEqual([]);
  }
  expect(JSON.parse(outputs.at(-1).stdout).items[0].record).toBe(text);
});

test.each([
  [2, "unknown command", ["lst"]],
  [2, "Known record types", ["enqueue", "Other"]],
  [2, "--parameters: Expected JSON", ["enqueue", "Slow", "--parameters", "{a:1}"]],
  [2, "id: A number this large", ["enqueue", "Slow", "--parameters", '{"id":9007199254740993}']],
  [2, "--workflow: .*no such file", ["enqueue", "--workflow", "missing.json"]],
  [2, "--processors: Cannot load", ["list", "--processors", "missing.js"]],
  [3, "No task or workflow", ["show", randomUUID()]],
])("exit code %d goes with: %s", async (code, message, args) => {
  expect(await spillway(...args)).toEqual({ code, stdout: "", stderr: expect.stringMatching(message) });
});

test("a SQLite file that does not exist is reported, and not created", async () => {
  const path = join(scratch.folder, "typo.db");
  const { code, stderr } = await cli(
    workerEnv(scratch, { DataProcessing__ConnectionString: `sqlite:${path}` }),
    "list",
  );
  expect([code, stderr, existsSync(path)]).toEqual([5, expect.stringContaining("spillway migrate"), false]);
});

test("help has examples and the exit codes", async () => {
  expect((await spillway("--help")).stdout).toMatch(/Examples:.*Exit codes:/s);
  expect((await spillway("retry", "--help")).stdout).toMatch(/--cursor.*Examples:/s);
});

describe("doctor", () => {
  test("passes a sound set-up, and warns of record types that nothing here handles", async () => {
    await spillway("drain");
    await scratch.queue([step("Foreign")]).enqueue("Foreign");
    const { ok, findings } = await json("doctor");
    expect(ok).toBe(true);
    const onBothEngines = findings.filter(({ check }) => !/inserts|snapshot|definitions/.test(check));
    expect(onBothEngines.slice(0, 6).map(({ check, result }) => `${check} ${result}`)).toEqual([
      "settings ok",
      "processors ok",
      "connection ok",
      "schema ok",
      "rights ok",
      "record types warning",
    ]);
  });

  test.each([
    ["settings", { DataProcessing__Lanes: "none" }],
    ["connection", { DataProcessing__ConnectionString: "Server=127.0.0.1,1;User ID=app;Password=hunter2" }],
    ["schema", { DataProcessing__TableName: "Missing" }],
  ])("fails on bad %s", async (check, more) => {
    const { code, stdout } = await cli(workerEnv(scratch, more), "doctor");
    expect([code, stdout]).toEqual([1, expect.stringMatching(`failed +${check}`)]);
    expect(stdout).not.toContain("hunter2");
  });
});
