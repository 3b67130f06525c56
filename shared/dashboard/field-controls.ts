import { type Content, h } from "./dom.js";
import type { Field } from "./fields.js";
import type { FieldProblem } from "./wire.js";

/** What a form holds, and what has been said about it. */
export interface FormState {
  valueAt(path: string): string;
  problems: readonly FieldProblem[];
  /** Doubts that do not stop the form from being sent, by path. */
  warnings?: Record<string, string | false>;
}

/** How a `z.date()` and a `z.coerce.date()` are refused, whatever was typed. */
const WANTS_A_DATE = /expected date, received|\bDate does not survive JSON/;
const DATE_ADVICE =
  "The processor asks for a Date, which JSON cannot carry. Declare it as z.iso.date() or z.iso.datetime(), and it gets a date field here.";

const isWithin = ({ field }: FieldProblem, path: string) => `${field}.`.startsWith(`${path}.`);

/** A problem inside a list or an object says where: `tags.1` is "Item 2" of `tags`. */
function errorAt(path: string, { field, message }: FieldProblem): Content {
  const steps = field.slice(path.length).split(".").filter(Boolean);
  const place = steps.map((step) => (/^\d+$/.test(step) ? `Item ${Number(step) + 1}` : step)).join(", ");
  return h("p", { class: "error" }, place && `${place}: `, WANTS_A_DATE.test(message) ? DATE_ADVICE : message);
}

const inWords = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

function control({ kind, schema, choices }: Field, common: Record<string, string | false>): Content {
  switch (kind) {
    case "choice": {
      const options = choices.map((choice) => h("option", { value: JSON.stringify(choice) }, inWords(choice)));
      return h("select", common, h("option", { value: "" }), options);
    }
    case "json":
      return h("textarea", { ...common, rows: 3, spellCheck: "false" });
    case "integer":
    case "number":
      return h("input", {
        ...common,
        type: "number",
        step: kind === "number" && "any",
        min: schema.minimum,
        max: schema.maximum,
      });
    case "time":
      return h("input", { ...common, type: "datetime-local", step: 1, max: "9999-12-31T23:59:59" });
    case "date":
      return h("input", { ...common, type: "date", max: "9999-12-31" });
    default:
      return h("input", { ...common, type: kind, autocapitalize: "off" });
  }
}

function hintOf({ kind, schema, empty }: Field): string {
  return [
    schema.description,
    kind === "json" && "JSON",
    kind === "time" && "In your time zone",
    "default" in schema ? `Default: ${inWords(schema.default)}` : empty !== "missing" && "Optional",
  ]
    .filter(Boolean)
    .join(" · ");
}

/** The labelled controls of a field, each with the problems that name it or something inside it. */
export function fieldControls(field: Field, form: FormState): Content {
  const { path, schema, members } = field;
  const label = schema.title ?? field.name;
  const id = `field-${encodeURIComponent(path)}`;
  const isGroup = field.kind === "group";
  const own = form.problems.filter(
    (problem) => isWithin(problem, path) && !(isGroup && members.some((member) => isWithin(problem, member.path))),
  );
  const doubt = form.warnings?.[path];
  const notes = h(
    "div",
    { id: `${id}-notes`, class: "notes" },
    own.map((problem) => errorAt(path, problem)),
    doubt && h("p", { class: "doubt", role: "alert" }, doubt),
    h("p", { class: "hint" }, hintOf(field)),
  );
  const described = { "aria-invalid": own.length > 0 && "true", "aria-describedby": `${id}-notes` };
  if (isGroup) {
    const controls = members.map((member) => fieldControls(member, form));
    const attributes = { key: path, tabindex: own.length > 0 && -1, ...described };
    return h("fieldset", attributes, h("legend", {}, label), notes, controls);
  }
  const required = field.empty === "missing" && "true";
  const common = { id, name: path, value: form.valueAt(path), "aria-required": required, ...described };
  return h("div", { key: path, class: "field" }, h("label", { for: id }, label), control(field, common), notes);
}
