import { roundingIn } from "../basics/rounding.js";
import type { FieldProblem } from "./wire.js";

/** The part of JSON Schema that decides what a form looks like. The server checks the rest. */
export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  type?: string | string[];
  format?: string;
  pattern?: string;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  minimum?: number;
  maximum?: number;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface Field {
  /** The path by which the server names it in a refusal. */
  path: string;
  name: string;
  kind: "text" | "date" | "time" | "integer" | "number" | "choice" | "json" | "group";
  schema: Schema;
  /** What an empty field stands for. */
  empty: "absent" | "null" | "missing";
  choices: unknown[];
  members: Field[];
}

/** Puts each named schema in its place. One that contains itself stops at the repeat, which is then typed as JSON. */
export function inlined({ $ref, ...schema }: Schema, named = schema.$defs ?? {}): Schema {
  const { [$ref?.replace("#/$defs/", "") ?? ""]: target, ...others } = named;
  if (target) return inlined({ ...target, ...schema }, others);
  const { anyOf, properties } = schema;
  const members = Object.entries(properties ?? {}).map(([name, member]) => [name, inlined(member, named)]);
  return {
    ...schema,
    ...(anyOf && { anyOf: anyOf.map((option) => inlined(option, named)) }),
    ...(properties && { properties: Object.fromEntries(members) }),
  };
}

function withoutNull(schema: Schema): { schema: Schema; nullable: boolean } {
  const options = schema.anyOf ?? [schema.type ?? []].flat().map((type) => ({ type }));
  const others = options.filter(({ type }) => type !== "null");
  const nullable = others.length < options.length;
  return { schema: nullable && others.length === 1 ? { ...schema, ...others[0] } : schema, nullable };
}

function choicesOf(schema: Schema): unknown[] {
  if (schema.anyOf?.every((option) => "const" in option)) return schema.anyOf.map((option) => option.const);
  return schema.enum ?? ("const" in schema ? [schema.const] : schema.type === "boolean" ? [true, false] : []);
}

function kindOf({ type, format, properties }: Schema): Field["kind"] {
  if (type === "object" && properties) return "group";
  if (type === "string") return format === "date" ? "date" : format === "date-time" ? "time" : "text";
  return type === "integer" || type === "number" ? type : "json";
}

/** Whatever has no control of its own, such as a list or a union, is typed as JSON. */
export function fieldOf(given: Schema, path: string, required: boolean, name = path): Field {
  const { schema, nullable } = withoutNull(given);
  const choices = choicesOf(schema);
  const members = Object.entries(schema.properties ?? {}).map(([member, itsSchema]) =>
    fieldOf(itsSchema, path ? `${path}.${member}` : member, schema.required?.includes(member) ?? false, member),
  );
  const empty = !required || "default" in schema ? "absent" : nullable ? "null" : "missing";
  return { path, name, kind: choices.length > 0 ? "choice" : kindOf(schema), schema, empty, choices, members };
}

type Entered = (path: string) => string;

function isBlank(field: Field, entered: Entered): boolean {
  return field.kind === "group"
    ? field.members.every((member) => isBlank(member, entered))
    : entered(field.path) === "";
}

/** With as many digits after the seconds as the schema's pattern wants. */
function instantOf(text: string, { pattern = "" }: Schema): string | undefined {
  const full = new Date(text).toJSON() as string | null;
  if (!full || !/^\d{4}-/.test(full)) return undefined;
  const [minutes, seconds] = [full.slice(0, 16), full.slice(0, 19)];
  const finer = Array.from({ length: 9 }, (_, zeros) => `${seconds}.${"0".repeat(zeros + 1)}`);
  const forms = [full, ...[seconds, ...finer, ...(seconds.endsWith(":00") ? [minutes] : [])].map((each) => `${each}Z`)];
  return forms.find((form) => new RegExp(pattern).test(form)) ?? full;
}

/** Undefined leaves it out of the request, so that the schema's default applies. What is wrong is added to `problems`. */
export function readField(field: Field, entered: Entered, problems: FieldProblem[]): unknown {
  const { path, kind, empty, schema } = field;
  const refuse = (message: string) => void problems.push({ field: path, message });
  if (isBlank(field, entered)) {
    if (empty !== "missing") return empty === "null" ? null : undefined;
    if (kind !== "group") return refuse("This is required");
  }
  const text = entered(path);
  switch (kind) {
    case "group":
      return Object.fromEntries(field.members.map((member) => [member.name, readField(member, entered, problems)]));
    case "text":
    case "date":
      return text;
    case "time":
      return instantOf(text, schema) ?? refuse("Expected a year from 1 to 9999");
    case "integer":
    case "number": {
      // A number field also takes .5 and 007, which JSON does not.
      const rounding = roundingIn(text.replace(/^-?0*(?=\d)/, "").replace(/^-?\./, "0."));
      return rounding ? refuse(rounding) : Number(text);
    }
    case "choice":
    case "json":
      try {
        const [value, rounding] = [JSON.parse(text), roundingIn(text)];
        return rounding ? refuse(rounding) : value;
      } catch {
        // A `z.date()` has no type in JSON Schema, and nobody would think to put a date in quotes.
        if (!schema.type && /^\d{4}-\d\d-\d\d/.test(text)) return text;
        return refuse('Expected JSON, such as ["a", "b"] or {"name": 1}');
      }
  }
}
