/** The part of JSON Schema that decides what a form looks like. The server checks the rest. */
export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  type?: string | string[];
  format?: string;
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

export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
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

/** Undefined leaves it out of the request, so that the schema's default applies. */
export function readField(field: Field, entered: Entered): unknown {
  const { path, kind, empty } = field;
  if (isBlank(field, entered)) {
    if (empty !== "missing") return empty === "null" ? null : undefined;
    if (kind !== "group") throw new FieldError(path, "This is required");
  }
  const text = entered(path);
  switch (kind) {
    case "group":
      return Object.fromEntries(field.members.map((member) => [member.name, readField(member, entered)]));
    case "text":
    case "date":
      return text;
    case "time":
      return new Date(text).toISOString();
    case "integer":
    case "number":
      return Number(text);
    case "choice":
    case "json":
      try {
        return JSON.parse(text);
      } catch {
        // A `z.date()` has no type in JSON Schema, and nobody would think to put a date in quotes.
        if (!field.schema.type && /^\d{4}-\d\d-\d\d/.test(text)) return text;
        throw new FieldError(path, 'Expected JSON, such as ["a", "b"] or {"name": 1}');
      }
  }
}
