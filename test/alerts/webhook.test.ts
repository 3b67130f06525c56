import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { messageFor } from "../../shared/alerts/message.js";
import { webhook } from "../../shared/index.js";
import { runtimeOf } from "../../shared/queue/queue.js";
import { makeDue } from "../../shared/store/statements/control.js";
import { gate, range, step, useScratch } from "../support/harness.js";

const scratch = useScratch();
const SECRET = "T000/B000/secret";

/** @param answers one for each request in turn. Those after them get 200. */
async function setUp(run, answers = []) {
  const bodies = [];
  const server = createServer(async (request, response) => {
    bodies.push(await json(request));
    await (answers.shift() ?? (() => response.end()))(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  const onFailure = webhook({ url: `http://127.0.0.1:${port}/${SECRET}` });
  const queue = scratch.queue([step("Job", run, { maxAttempts: 1 }), step("Other")], { onFailure });
  const id = await queue.enqueue("Job");
  const alert = async () => (await queue.list({ recordType: "Webhook" })).items[0];
  return { queue, id, bodies, port, alert };
}
const boom = () => Promise.reject(new Error("boom"));

test("it posts the failure as text, and as a card", async () => {
  const { queue, id, bodies } = await setUp(boom);
  await queue.drain();
  const lines = ["Spillway: 1 failure.", `• Job (${id}): boom`];
  expect(bodies).toMatchObject([{ type: "message", text: lines.join("\n"), count: 1 }]);
  const [{ contentType, content }] = bodies[0].attachments;
  expect([contentType, content.body.map(({ inlines }) => inlines[0].text)]).toEqual([
    "application/vnd.microsoft.card.adaptive",
    lines,
  ]);
});

test("of a database's error, only the kind is sent", async () => {
  const { queue, bodies } = await setUp(({ database }) => database.query("SELECT private_value"));
  await queue.drain();
  expect(bodies[0].text).toMatch(/: A database error\.$/);
  expect(JSON.stringify(bodies)).not.toContain("private_value");
});

test("it is tried again until the receiver takes it, and its address is in no row or log", async () => {
  const { queue, bodies, port, alert } = await setUp(boom, [
    (response) => response.destroy(),
    (response) => response.writeHead(302, { location: "/elsewhere" }).end(),
    (response) => response.writeHead(429, { "retry-after": "120" }).end(),
  ]);
  const seen = [];
  for (const _ of range(3)) seen.push(await queue.drain().then(alert));
  expect(seen).toMatchObject([
    { attempts: 1, lastError: { message: expect.stringContaining("could not be reached") } },
    { attempts: 2, lastError: { message: "The webhook answered 302." } },
    { attempts: 2, reason: "The webhook answered 429." },
  ]);
  expect(Date.parse(seen[2].dueAt) - Date.now()).toBeGreaterThan(60_000);
  await runtimeOf(queue).store.run(makeDue, seen[2].id);
  await queue.drain();
  expect([(await alert()).state, bodies.length]).toEqual(["completed", 4]);
  expect(JSON.stringify([seen, scratch.logs, await queue.history(seen[2].id)])).not.toMatch(
    new RegExp(`secret|127\\.0\\.0\\.1|:${port}\\b`),
  );
});

test("other tasks run while the receiver keeps it waiting", async () => {
  const answer = gate();
  const { queue, bodies } = await setUp(boom, [(response) => answer.opened.then(() => response.end())]);
  const draining = queue.drain();
  await expect.poll(() => bodies.length).toBe(1);
  const other = await queue.enqueue("Other");
  await expect.poll(async () => (await queue.get(other)).state).toBe("completed");
  answer.open();
  expect((await draining).ends.completed).toBe(2);
});

test("text mentions no one and makes no link, and a long list is counted", () => {
  const message = "<!channel> @here <at>Ann</at> #ops [x](https://example.org/a) www.example.org &lt;\nb";
  const failures = range(1000).map((id) => ({
    id,
    name: id,
    title: message,
    recordType: "Job",
    kind: "processor",
    message,
  }));
  const { text, ...rest } = messageFor(failures, new URL("https://hooks.slack.com/services/x"));
  expect(text).not.toMatch(/[<>]|[@#&]\w|\]\(|:\/\/|\w\.\w/);
  expect(text.replaceAll("\u200b", "")).toContain("‹!channel› @here");
  expect([text.split("\n").length, text.split("\n").at(-1), rest]).toEqual([12, "And 990 more.", { mrkdwn: false }]);
});

test.each(["file:///secret", "secret", "https://ann:secret@127.0.0.1/", "", undefined])(
  "the address %j is refused, and not printed",
  (url) => {
    expect(() => webhook({ url })).toThrow(/^Processor 'Webhook' is invalid\. Its url (?!.*secret)/);
  },
);
