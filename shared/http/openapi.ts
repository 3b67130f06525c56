import { z } from "zod";
import { packageVersion } from "../basics/package-file.js";
import { problemView } from "./problem.js";
import type { Route } from "./route.js";

/** What a caller may send, which differs from what the schema gives back where it has defaults. */
export function jsonSchemaOf(schema: z.ZodType): Record<string, unknown> {
  const { $schema: _, ...jsonSchema } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return jsonSchema;
}

function parametersOf({ path, query, idempotent }: Route): object[] {
  const inQuery = Object.entries(query ? Object(jsonSchemaOf(query).properties) : {});
  return [
    ...(path.includes("{id}")
      ? [{ name: "id", in: "path", required: true, schema: { type: "string", format: "uuid" } }]
      : []),
    ...inQuery.map(([name, schema]) => ({ name, in: "query", schema })),
    ...(idempotent ? [{ name: "Idempotency-Key", in: "header", schema: { type: "string" } }] : []),
  ];
}

function operationOf(route: Route): object {
  const { name, summary, anonymous, body, success } = route;
  const { status, schema, contentType = schema && "application/json" } = success;
  const content = contentType && { [contentType]: { schema: schema ? jsonSchemaOf(schema) : {} } };
  return {
    operationId: name,
    summary,
    ...(anonymous && { security: [] }),
    parameters: parametersOf(route),
    ...(body && {
      requestBody: {
        required: !body.safeParse({}).success,
        content: { "application/json": { schema: jsonSchemaOf(body) } },
      },
    }),
    responses: { [status]: { description: summary, content }, default: { $ref: "#/components/responses/problem" } },
  };
}

export function openApiDocument(routes: readonly Route[], serverUrl: string): object {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    paths[`/${route.path}`] = { ...paths[`/${route.path}`], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Spillway", version: packageVersion() },
    servers: [{ url: serverUrl }],
    security: [{ functionKey: [] }],
    paths,
    components: {
      securitySchemes: { functionKey: { type: "apiKey", in: "header", name: "x-functions-key" } },
      responses: {
        problem: {
          description: "A refusal or a failure",
          content: { "application/problem+json": { schema: jsonSchemaOf(problemView) } },
        },
      },
    },
  };
}
