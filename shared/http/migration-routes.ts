import { z } from "zod";
import { previewOptions, startOptions } from "../queue/requests.js";
import { migrationList } from "../queue/view.js";
import { answerPreview, previewView } from "./preview.js";
import { type Route, route } from "./route.js";

const name = z.string().max(200);

export const migrationRoutes: Route[] = [
  route({
    name: "listMigrations",
    method: "GET",
    path: "migrations",
    summary: "List the data migrations in their order, each with its state",
    success: { status: 200, schema: migrationList },
    handle: async ({ queue }) => Response.json(await queue.listMigrations()),
  }),
  route({
    name: "startMigrations",
    method: "POST",
    path: "migrations/start",
    summary: "Enqueue the migrations that are not done, and retry any that has failed",
    createsWork: true,
    body: startOptions.extend({ name: name.optional().describe("The last one to start") }),
    success: { status: 202, schema: migrationList },
    handle: async ({ queue, body: { name, ...options } }) =>
      Response.json(await queue.startMigrations(name, options), { status: 202 }),
  }),
  route({
    name: "previewMigration",
    method: "POST",
    path: "migrations/preview",
    summary: "Show what a migration would do, and change nothing",
    body: previewOptions
      .pick({ limit: true })
      .extend({ name: name.optional().describe("By default, the next to run") }),
    success: { status: 200, schema: previewView },
    handle: ({ queue, body: { name, limit } }) => answerPreview(queue.previewMigration(name, { limit })),
  }),
  route({
    name: "skipMigration",
    method: "POST",
    path: "migrations/skip",
    summary: "Mark a migration as not needed in this database",
    createsWork: true,
    body: z.strictObject({ name }),
    success: { status: 200, schema: migrationList },
    handle: async ({ queue, body }) => Response.json(await queue.skipMigration(body.name)),
  }),
];
