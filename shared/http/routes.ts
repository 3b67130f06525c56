import { z } from "zod";
import { controlRoutes } from "./control-routes.js";
import { dashboardRoute } from "./dashboard-route.js";
import { migrationRoutes } from "./migration-routes.js";
import { openApiDocument } from "./openapi.js";
import { healthStatus, overviewOf, overviewView } from "./overview.js";
import { recurringRoutes } from "./recurring-routes.js";
import { type Route, route } from "./route.js";
import { taskRoutes } from "./task-routes.js";

/** The whole HTTP API, with paths relative to `/api`. */
export const routes: readonly Route[] = [
  ...taskRoutes,
  ...controlRoutes,
  ...recurringRoutes,
  ...migrationRoutes,
  dashboardRoute,
  route({
    name: "health",
    method: "GET",
    path: "health",
    summary: "Whether the drain is doing its job. 503 when it is unhealthy",
    anonymous: true,
    success: { status: 200, schema: z.object({ status: healthStatus }) },
    async handle({ queue }) {
      const { status, reasons } = await queue.health({ statusOnly: true });
      if (status === "unhealthy") queue.log.warn(`The drain is unhealthy. ${reasons.join(" ")}`);
      return Response.json({ status }, { status: status === "unhealthy" ? 503 : 200 });
    },
  }),
  route({
    name: "overview",
    method: "GET",
    path: "overview",
    summary: "Health in detail, the processors, and the allowed controls",
    success: { status: 200, schema: overviewView },
    handle: async ({ queue }) => Response.json(await overviewOf(queue)),
  }),
  route({
    name: "openApi",
    method: "GET",
    path: "openapi.json",
    summary: "This document",
    success: { status: 200, contentType: "application/json" },
    handle: ({ request }) =>
      Response.json(openApiDocument(routes, new URL(".", request.url).pathname.replace(/\/$/, ""))),
  }),
];
