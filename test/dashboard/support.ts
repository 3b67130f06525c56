import { once } from "node:events";
import { createAdaptorServer } from "@hono/node-server";
import { expect, onTestFinished } from "vitest";
import { startLocalHost } from "../../cli/local-host.js";
import { respond } from "../../shared/http/route.js";
import { routes } from "../../shared/http/routes.js";
import { gate } from "../support/harness.js";

const LEAP_DAYS = "0 0 0 29 2 *";

/** The real local host. Unless the settings give a schedule, nothing runs until the test drains. */
export async function serve(scratch, processors, settings = {}) {
  const queue = scratch.queue(processors, { drainSchedule: LEAP_DAYS, maxAttempts: 1, ...settings });
  const host = await startLocalHost(queue, 0);
  onTestFinished(() => host.stop());
  return { queue, url: `${host.url}/dashboard` };
}

/**
 * Stands in for the Functions host on loopback: the routes under a prefix, and a bare 401 without `key`.
 * While `outage` is a status, that is its answer to everything.
 */
export async function serveBehindKey(queue, key) {
  const host = { key, outage: undefined, requests: [], url: "" };
  function answer(request) {
    const given = request.headers.get("x-functions-key");
    host.requests.push({ url: request.url, key: given, referrer: request.headers.get("referer") });
    if (host.outage) return new Response("The host is restarting.", { status: host.outage });
    for (const route of routes.filter(({ method }) => method === request.method)) {
      const match = new URL(request.url).pathname.match(`^/api/jobs/${route.path.replace("{id}", "([^/]+)")}/?$`);
      if (!match) continue;
      return route.anonymous || given === host.key
        ? respond(route, queue, request, match[1])
        : new Response(null, { status: 401 });
    }
    return new Response(null, { status: 404 });
  }
  const server = createAdaptorServer({ fetch: answer, overrideGlobalObjects: false });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  host.url = `http://127.0.0.1:${server.address().port}/api/jobs/dashboard`;
  return host;
}

/** Holds back the page's requests that `matches` accepts, until `release` is called. `seen` lists them. */
export async function holdRequests(page, matches) {
  const released = gate();
  const seen = [];
  await page.route("**/*", async (route) => {
    if (matches(route.request())) {
      seen.push(route.request().url());
      await released.opened;
    }
    await route.continue();
  });
  return { seen, release: released.open };
}

export async function fill(page, values) {
  for (const [label, value] of Object.entries(values)) await page.getByLabel(label, { exact: true }).fill(value);
}

export async function tabTo(page, target) {
  for (let presses = 0; presses < 40 && !(await hasFocus(target)); presses++) await page.keyboard.press("Tab");
  expect(await hasFocus(target)).toBe(true);
}

/** The two ways to choose a link or a button. */
export const HANDS = {
  pointer: (_page, target) => target.click(),
  async keyboard(page, target) {
    await expect.poll(() => target.isEnabled()).toBe(true);
    await tabTo(page, target);
    await page.keyboard.press("Enter");
  },
};

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const link = (page, name) => page.getByRole("link", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const tile = (page, state) => page.getByRole("link", { name: new RegExp(`^${state} [\\d,–]+$`) });
export const rows = (page) => page.locator("tbody tr");
export const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);
