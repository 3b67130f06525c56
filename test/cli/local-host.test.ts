import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { routes } from "../../shared/http/routes.js";
import { NEVER, serve } from "../http/api.js";
import { step, useScratch } from "../support/harness.js";

const scratch = useScratch();

/** Not `fetch`, which will not send these headers as given. */
async function post(url, headers) {
  const [response] = await once(
    request(`${url}/tasks`, { method: "POST", headers }).end('{"recordType":"Job"}'),
    "response",
  );
  return response.resume().statusCode;
}

test.each([
  { origin: "https://example.com" },
  { origin: "http://127.0.0.1:1" },
  { origin: "null" },
  { "sec-fetch-site": "cross-site" },
  { host: "rebound.example.com", origin: "http://rebound.example.com", "sec-fetch-site": "same-origin" },
])("the local host refuses a request from another site's page: %j", async (headers) => {
  const queue = scratch.queue([step("Job")], NEVER);
  expect(await post((await serve(queue)).url, headers)).toBe(403);
  expect((await queue.list()).items).toEqual([]);
});

test("the local host accepts its own page, and a client that is no browser", async () => {
  const { url } = await serve(scratch.queue([step("Job")], NEVER));
  const own = { origin: new URL(url).origin, "sec-fetch-site": "same-origin" };
  expect([await post(url, own), await post(url, {})]).toEqual([202, 202]);
});

test("openapi.json has every route, with the limits that requests are checked against", async () => {
  const { call } = await serve(scratch.queue([step("Job")], NEVER));
  const { paths, servers } = (await call("GET openapi.json")).body;
  const operations = Object.values(paths).flatMap(Object.values);
  expect(operations.map(({ operationId }) => operationId).sort()).toEqual(routes.map(({ name }) => name).sort());
  expect(servers).toEqual([{ url: "/api" }]);
  const { properties, required } = paths["/tasks"].post.requestBody.content["application/json"].schema;
  expect(required).toEqual(["recordType"]);
  const withAttempts = async (maxAttempts) => (await call("POST tasks", { recordType: "Job", maxAttempts })).status;
  const { maximum } = properties.maxAttempts;
  expect([await withAttempts(maximum), await withAttempts(maximum + 1)]).toEqual([202, 400]);
});
