import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { createQueue, defineProcessor, openDatabase, RejectRecord, updateRows } from "../../shared/index.js";
import { taskView } from "../../shared/queue/view.js";
import { loggerFrom } from "../../shared/reporting/logging.js";
import { step, useScratch } from "../support/harness.js";
import { NEVER, serve } from "./api.js";

const scratch = useScratch();
const processors = [
  step("Totals", undefined, { parameters: z.object({ since: z.iso.date() }) }),
  step("Plain"),
  defineProcessor({
    recordType: "Picky",
    source: { fetch: ({ parameters }) => ({ records: parameters, nextCursor: null }) },
    handle: (text) => Promise.reject(new RejectRecord(text)),
    maxRejected: 9,
  }),
];
const PLAIN = { recordType: "Plain" };

async function setUp(options = NEVER) {
  const queue = scratch.queue(processors, options);
  return { queue, ...(await serve(queue)) };
}

test("POST tasks answers 202 with the view and its address, and the schedule drains it", async () => {
  const { call } = await setUp({ drainSchedule: "* * * * * *" });
  const { status, headers, body } = await call("POST tasks", {
    recordType: "totals",
    parameters: { since: "2026-01-01" },
  });
  expect([status, headers.get("location")]).toEqual([202, `/api/tasks/${body.id}`]);
  expect(taskView.strict().parse(body).recordType).toBe("Totals");
  await expect.poll(async () => (await call(`GET tasks/${body.id}`)).body.state).toBe("completed");
  expect(await call("GET health")).toMatchObject({ status: 200, body: { status: "healthy" } });
});

test("Idempotency-Key repeats the answer, and with other parameters is a 409", async () => {
  const { call } = await setUp();
  const post = (parameters) => call("POST tasks", { ...PLAIN, parameters }, { "Idempotency-Key": "k" });
  expect((await post(1)).body.id).toBe((await post(1)).body.id);
  expect((await post(2)).status).toBe(409);
});

test("a body that an editor saved with a byte-order mark is accepted", async () => {
  const { call } = await setUp();
  expect((await call("POST tasks", `\ufeff${JSON.stringify(PLAIN)}\r\n`)).status).toBe(202);
});

test("the controls answer with the view, or 409 where the state forbids them", async () => {
  const { call } = await setUp();
  const task = `tasks/${(await call("POST tasks", PLAIN)).body.id}`;
  const answers = [];
  for (const control of ["resume", "pause", "resume", "retry", "cancel", "retry"]) {
    const { status, body } = await call(`POST ${task}/${control}`);
    answers.push(body.state ?? status);
  }
  expect(answers).toEqual([409, "paused", "queued", 409, "cancelled", "queued"]);
  expect([(await call(`DELETE ${task}`)).status, (await call(`GET ${task}`)).status]).toEqual([204, 404]);
});

test("a workflow is posted, listed page by page, and looked up", async () => {
  const { call } = await setUp();
  const { status, headers, body } = await call("POST workflows", {
    tasks: { a: PLAIN, b: { ...PLAIN, dependsOn: ["a"] } },
  });
  expect([status, headers.get("location")]).toEqual([202, `/api/workflows/${body.id}`]);
  const { tasks, state } = (await call(`GET workflows/${body.id}`)).body;
  expect([state, tasks.a.state, tasks.b.state]).toEqual(["queued", "queued", "waiting"]);
  const first = (await call("GET tasks?limit=1&code=key")).body;
  const second = (await call(`GET tasks?limit=1&after=${first.next}`)).body;
  expect([...first.items, ...second.items].map(({ name }) => name).sort()).toEqual(["a", "b"]);
});

test("rejected records come as JSON, or as CSV in which a formula stays text", async () => {
  const { call, queue } = await setUp();
  const id = await queue.enqueue("Picky", { parameters: ["=1+1", "a,\nb"] });
  await queue.drain();
  expect((await call(`GET tasks/${id}/rejected`)).body.items[0]).toEqual({
    position: 1,
    record: "=1+1",
    error: "=1+1",
  });
  expect((await call(`GET tasks/${id}/rejected?format=csv`)).body.split("\r\n").slice(1)).toEqual([
    `1,"'=1+1","""=1+1"""`,
    '2,"a,\nb","""a,\\nb"""',
    "",
  ]);
});

describe("bad input is a problem document, and writes nothing", () => {
  const nested = (depth) => `{"recordType":"Plain","parameters":${"[".repeat(depth)}${"]".repeat(depth)}}`;
  const endless = () => new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536).fill(32)) });

  test.each([
    [400, "body: Expected JSON", "POST tasks", "{recordType: Plain}"],
    [400, "body: Expected JSON in UTF-8", "POST tasks", Buffer.from('{"recordType":"caf\xe9"}', "latin1")],
    [400, "recordType: ", "POST tasks", ""],
    [400, "expected object", "POST tasks", []],
    [400, "paramters: Unknown name", "POST tasks", { ...PLAIN, paramters: {} }],
    [400, "transaction: Unknown name", "POST tasks", { ...PLAIN, transaction: {} }],
    [400, "priority: ", "POST tasks", { ...PLAIN, priority: "high" }],
    [400, "parameters.since: ", "POST tasks", { recordType: "Totals", parameters: { since: "01/02/2026" } }],
    [400, "parameters: Infinity", "POST tasks", '{"recordType":"Plain","parameters":1e999}'],
    [
      400,
      "parameters.id: A number this large",
      "POST tasks",
      '{"recordType":"Plain","parameters":{"id":9007199254740993}}',
    ],
    [400, "Known record types: Totals, Plain, Picky", "POST tasks", { recordType: "Other" }],
    [400, "deeper than 64", "POST tasks", nested(65)],
    [400, "deeper than 64", "POST tasks", nested(400_000)],
    [413, "over 1 MB", "POST tasks", { ...PLAIN, parameters: "x".repeat(1_048_576) }],
    [413, "over 1 MB", "POST tasks", endless()],
    [400, "a -> a", "POST workflows", { tasks: { a: { ...PLAIN, dependsOn: ["a"] } } }],
    [400, "__proto__", "POST workflows", '{"tasks":{"a":{"recordType":"Plain"},"__proto__":{"recordType":"Plain"}}}'],
    [400, "limit: ", "GET tasks?limit=many"],
    [404, "No task has the id", `GET tasks/${randomUUID()}`],
    [404, "No task has the id", "POST tasks/7/pause"],
    [404, "No workflow has the id", "GET workflows/x"],
    [404, "no such route", "GET task"],
    [405, "takes POST, GET", "PUT tasks"],
  ])("%d, saying %s", async (status, detail, route, body = undefined) => {
    const { call, queue } = await setUp();
    const problem = { status, detail: expect.stringContaining(detail) };
    expect(await call(route, body)).toMatchObject({ status, type: "application/problem+json", body: problem });
    expect((await queue.list()).items).toEqual([]);
  });
});

describe("503, with the cause in the log and no secret in either", () => {
  test("when the database is down", async () => {
    const logs = [];
    const connectionString = "Server=127.0.0.1,1;User ID=app;Password=hunter2";
    const database = await openDatabase(connectionString);
    const logger = loggerFrom((_, message) => logs.push(message));
    const { call } = await serve(createQueue({ ...NEVER, connectionString, database, processors, logger }));
    const [enqueue, health] = [await call("POST tasks", PLAIN), await call("GET health")];
    expect([enqueue.status, health.status, health.body]).toEqual([503, 503, { status: "unhealthy" }]);
    expect(logs[0]).toContain("127.0.0.1:1");
    expect(JSON.stringify([logs, enqueue.body])).not.toContain("hunter2");
  });

  test("when the schema is missing", async () => {
    const { call } = await setUp({ ...NEVER, tableName: "Missing" });
    expect(await call("POST tasks", PLAIN)).toMatchObject({ status: 503, body: { code: "schema-missing" } });
    expect(scratch.logs[0].message).toContain("001_CreateDataProcessingSchema.sql");
  });
});

test("a task is tuned and traced, a repeated key says so, and a route acts only on the kind that it names", async () => {
  const { call } = await setUp();
  const post = () => call("POST tasks", { recordType: "Picky" }, { "Idempotency-Key": "k" });
  const [first, again] = [await post(), await post()];
  expect([first, again].map(({ headers }) => headers.get("idempotent-replayed"))).toEqual([null, "true"]);
  const { id } = first.body;
  expect((await call(`PATCH tasks/${id}`, { batchSize: 5 })).body.tuning.batchSize).toBe(5);
  expect(await call(`PATCH tasks/${id}`, { maxTotalRecordsPerSecond: -1 })).toMatchObject({
    status: 400,
    body: { errors: [{ field: "maxTotalRecordsPerSecond" }] },
  });
  expect((await call(`GET tasks/${id}/history`)).body.items).toMatchObject([{ kind: "tuning" }]);

  const workflow = (await call("POST workflows", { tasks: { a: PLAIN } })).body.id;
  expect((await call(`POST workflows/${workflow}/pause`)).body.state).toBe("paused");
  const removals = [`tasks/${workflow}`, `workflows/${id}`, `workflows/${workflow}`, `workflows/${workflow}`];
  const statuses = [];
  for (const path of removals) statuses.push((await call(`DELETE ${path}`)).status);
  expect(statuses).toEqual([404, 404, 204, 404]);
});

test("a task that has changed names the change as data, and goes on with acceptChange", async () => {
  const table = await scratch.createTable("Id int NOT NULL PRIMARY KEY, N int CHECK (N < 9)");
  await scratch.database.query(`INSERT INTO ${table} VALUES (1, 0), (2, 8)`);
  let set = "N = N + 1";
  const backfill = defineProcessor({ recordType: "Fill", steps: () => updateRows({ table, set }) });
  const queue = scratch.queue([backfill], NEVER);
  const { call } = await serve(queue);
  const id = await queue.enqueue(backfill);
  const retried = async (body) => {
    await call(`POST tasks/${id}/retry`, body);
    await queue.drain();
    return (await call(`GET tasks/${id}`)).body;
  };
  await queue.drain();
  set = "N = 5";

  expect(await call(`POST tasks/${id}/retry`, { cursor: null })).toMatchObject({
    status: 409,
    body: { code: "repeats-writes", options: ["repeatWrites"] },
  });
  expect((await retried({})).lastError).toMatchObject({ code: "changed", changes: [{ name: "set", now: "n=5" }] });
  expect((await retried({ acceptChange: true })).state).toBe("completed");
  expect(await scratch.column(`SELECT N FROM ${table} ORDER BY Id`)).toEqual([1, 5]);
});
