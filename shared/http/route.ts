import { z } from "zod";
import { parseRequest } from "../basics/errors.js";
import type { Queue } from "../queue/queue.js";
import { readJson } from "./body.js";
import { problemFor } from "./problem.js";

export interface Call<Body = unknown, Query = unknown> {
  queue: Queue;
  request: Request;
  /** The `{id}` of the path, if it has one. */
  id: string;
  body: Body;
  query: Query;
}

/** One operation of the API. Both hosts serve it, and the OpenAPI document is made from it. */
export interface Route<Body = unknown, Query = unknown> {
  /** The name of its Azure function, and its operation id. */
  name: string;
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  /** Needs no function key. */
  anonymous?: boolean;
  /** Success may have made a task due. */
  createsWork?: boolean;
  /** Honours the `Idempotency-Key` header. */
  idempotent?: boolean;
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  success: { status: number; schema?: z.ZodType; contentType?: string };
  handle(call: Call<Body, Query>): Promise<Response> | Response;
}

export function route<Body = undefined, Query = undefined>(definition: Route<Body, Query>): Route {
  return definition;
}

/** The portal puts the function key and its name in the URLs that it hands out. */
const FOR_THE_HOST = ["code", "clientid"];

function queryOf(request: Request): Record<string, unknown> {
  const given = [...new URL(request.url).searchParams].filter(
    ([name, value]) => !FOR_THE_HOST.includes(name.toLowerCase()) && value !== "",
  );
  return Object.fromEntries(given.map(([name, value]) => [name, name === "limit" ? Number(value) : value]));
}

/** Never rejects: every failure is a problem document. */
export async function respond(route: Route, queue: Queue, request: Request, id = ""): Promise<Response> {
  let response: Response;
  try {
    const query = route.query && parseRequest(route.query, queryOf(request));
    const body = route.body && parseRequest(route.body, await readJson(request));
    response = await route.handle({ queue, request, id, body, query });
  } catch (error) {
    response = problemFor(error, queue);
  }
  response.headers.set("x-content-type-options", "nosniff");
  response.headers.set("cache-control", "no-store");
  return response;
}

export const paged = (item: z.ZodType) => z.object({ items: z.array(item), next: z.string().nullable() });

/** 202, with the address of what was made under the collection that was posted to. */
export function accepted(request: Request, id: string, view: unknown, repeated = false): Response {
  const location = `${new URL(request.url).pathname.replace(/\/$/, "")}/${id}`;
  return Response.json(view, {
    status: 202,
    headers: { location, ...(repeated && { "idempotent-replayed": "true" }) },
  });
}
