import { z } from "zod";
import { unrecoverable } from "../basics/errors.js";
import { findJsonFault } from "../basics/json.js";
import type { Processor } from "./types.js";

/*
 * Stored parameters are the schema's output, so parsing them again would apply its transforms twice. But a deployment
 * may add a field while a task waits or runs, and only such fields are parsed here, each from nothing.
 */

type Shape = Record<string, z.core.$ZodType>;
type Stored = Record<string, unknown>;

/** The top-level fields of a schema, and whether a transform of the whole object stands between them and the output. */
function fieldsOf(schema: z.core.$ZodType | undefined, stored: Stored): { shape: Shape; transformed?: boolean } {
  const def = (schema as z.core.$ZodTypes | undefined)?._zod?.def;
  switch (def?.type) {
    case "object":
      return { shape: def.shape };
    case "lazy":
      return fieldsOf(def.getter(), stored);
    case "pipe": {
      const output = fieldsOf(def.out, stored);
      return Object.keys(output.shape).length > 0 ? output : { ...fieldsOf(def.in, stored), transformed: true };
    }
    case "intersection": {
      const [left, right] = [fieldsOf(def.left, stored), fieldsOf(def.right, stored)];
      return { shape: { ...left.shape, ...right.shape }, transformed: left.transformed || right.transformed };
    }
    case "union": {
      const name = String(Object(def).discriminator);
      const options = def.options.map((option) => fieldsOf(option, stored));
      return (
        options.find(({ shape }) => shape[name] && z.safeParse(shape[name], stored[name]).success) ?? { shape: {} }
      );
    }
    default:
      return def && "innerType" in def ? fieldsOf(def.innerType, stored) : { shape: {} };
  }
}

async function lacking({ parameters: schema }: Processor, json: string | null) {
  const stored: unknown = schema ? JSON.parse(json ?? "null") : null;
  const isObject = typeof stored === "object" && stored !== null && !Array.isArray(stored);
  const { shape, transformed } = isObject ? fieldsOf(schema, stored as Stored) : { shape: {}, transformed: false };
  const defaults: [name: string, value: unknown][] = [];
  const required: string[] = [];
  for (const [name, field] of Object.entries<z.core.$ZodType>(shape)) {
    if (Object.hasOwn(stored as Stored, name)) continue;
    const parsed = await z.safeParseAsync(z.object({ field }), {});
    if (!parsed.success) required.push(name);
    else if (parsed.data.field !== undefined) defaults.push([name, parsed.data.field]);
  }
  return { stored: stored as Stored, defaults, required, transformed };
}

/** Asked at enqueue, so that these fields are not later taken for new ones. Undefined for most schemas. */
export async function fieldsTransformedAway(processor: Processor, json: string | null): Promise<string[] | undefined> {
  const { defaults, required, transformed } = await lacking(processor, json);
  const names = [...defaults.map(([name]) => name), ...required];
  return transformed || names.length > 0 ? names : undefined;
}

/** The stored parameters with the defaults of new fields, or undefined if they lack nothing. */
export async function withNewFields(
  processor: Processor,
  json: string,
  transformedAway: readonly string[] | undefined,
): Promise<string | undefined> {
  const { stored, defaults, required, transformed } = await lacking(processor, json);
  const isNew = (name: string) => !transformedAway?.includes(name);
  // With no record of what the transform was given, a missing field may well have been there.
  const missing = transformed && !transformedAway ? undefined : required.find(isNew);
  if (missing !== undefined) {
    throw unrecoverable(
      `The parameter '${missing}' is required, and this task was enqueued without it. Give it a default and retry ` +
        "the task, or enqueue a new one.",
    );
  }
  const added = Object.fromEntries(defaults.filter(([name]) => isNew(name)));
  const fault = findJsonFault(added);
  if (fault)
    throw unrecoverable(`The default of the parameter '${fault.path.join(".")}' cannot be stored: ${fault.message}.`);
  return Object.keys(added).length > 0 ? JSON.stringify({ ...stored, ...added }) : undefined;
}
