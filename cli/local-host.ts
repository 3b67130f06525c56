import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { messageOf } from "../shared/basics/errors.js";
import { ignore, sleep, within } from "../shared/basics/waiting.js";
import { problem } from "../shared/http/problem.js";
import { respond } from "../shared/http/route.js";
import { routes } from "../shared/http/routes.js";
import type { Queue } from "../shared/queue/queue.js";
import { nextTick } from "../shared/settings/ncrontab.js";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];
const LONGEST_SLEEP_MILLISECONDS = 3_600_000;

export interface LocalHost {
  /** Ends in `/api`. */
  url: string;
  /** False if a task ignored its signal for longer than `DrainTimeoutSeconds`. */
  stop(): Promise<boolean>;
}

/** There are no keys here, so being on this machine is the only credential, and any page in a browser has that. */
function isFromAnotherSite(request: Request): boolean {
  const { hostname, origin } = new URL(request.url);
  // A site can point a name of its own at 127.0.0.1, and would then count as the same origin.
  if (!LOOPBACK_NAMES.includes(hostname)) return true;
  if ((request.headers.get("origin") ?? origin) !== origin) return true;
  const followsLink = request.method === "GET" && request.headers.get("sec-fetch-dest") === "document";
  return !followsLink && !["same-origin", "none"].includes(request.headers.get("sec-fetch-site") ?? "none");
}

async function answer(queue: Queue, request: Request): Promise<Response> {
  if (isFromAnotherSite(request))
    return problem(403, "The local host has no keys, so it refuses requests from other sites.");
  const { pathname } = new URL(request.url);
  if (pathname === "/") return new Response(null, { status: 302, headers: { location: "/api/dashboard" } });
  const matches = routes.flatMap((route) => {
    const pattern = new RegExp(`^/api/${route.path.replace(".", "\\.").replace("{id}", "([^/]+)")}/?$`, "i");
    const match = pattern.exec(pathname);
    return match ? [{ route, id: match[1] }] : [];
  });
  const match = matches.find(({ route }) => route.method === request.method);
  if (match) return respond(match.route, queue, request, match.id);
  if (matches.length === 0) return problem(404, "There is no such route. GET /api/openapi.json lists them.");
  const allow = matches.map(({ route }) => route.method).join(", ");
  return problem(405, `This route takes ${allow}.`, {}, { allow });
}

/** As Azure's timer does it: at each tick, and never two at once. */
async function drainOnSchedule(queue: Queue, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const tick = +nextTick(queue.settings.drainSchedule, new Date());
    while (Date.now() < tick && !signal.aborted) {
      await sleep(Math.min(tick - Date.now(), LONGEST_SLEEP_MILLISECONDS), signal).catch(ignore);
    }
    if (signal.aborted) return;
    await queue
      .drain({ signal, repeats: "on-schedule" })
      .catch((error) => queue.log.error(`The drain failed: ${messageOf(error)}`));
  }
}

/** The function app's routes and schedule, on loopback, with no Azure tooling. */
export async function startLocalHost(queue: Queue, port: number): Promise<LocalHost> {
  const server = createAdaptorServer({
    fetch: (request) => answer(queue, request),
    overrideGlobalObjects: false,
  }) as Server;
  await once(server.listen(port, "127.0.0.1"), "listening");
  const stopping = new AbortController();
  const draining = drainOnSchedule(queue, stopping.signal);
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/api`,
    async stop() {
      stopping.abort();
      server.close();
      const result = await within(queue.settings.drainTimeoutSeconds * 1000, draining);
      server.closeAllConnections();
      return result !== "overdue";
    },
  };
}
