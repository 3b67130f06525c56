import { getOrAdd } from "../basics/collections.js";
import { taskAddress } from "./address.js";
import { ApiError, messageOf, newIdempotencyKey, problemsOf, send, sendOnce } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, type Entered, h, submitted } from "./dom.js";
import { fieldControls } from "./field-controls.js";
import { type Field, fieldOf, inlined, readField } from "./fields.js";
import { emptyState, warning } from "./parts.js";
import { plan, previewPanel } from "./preview.js";
import type { Screen, Shell } from "./screen.js";
import type { FieldProblem, Overview, Preview } from "./wire.js";

const OPTIONS = fieldOf(
  {
    type: "object",
    properties: {
      runAt: { title: "Run at", type: "string", format: "date-time" },
      priority: { title: "Priority", type: "integer", description: "Higher runs first", default: 0 },
      maxAttempts: { title: "Most attempts", type: "integer", minimum: 1 },
      partitions: { title: "Partitions", type: "integer", minimum: 1, description: "For a source that can split" },
      dependsOn: { title: "Depends on", type: "array", description: "A list of task ids" },
      idempotencyKey: { title: "Idempotency key", type: "string", description: "The same key gives the same task" },
    },
  },
  "",
  true,
);

type Known = Overview["processors"][number];

function parametersOf({ parameters }: Known): Field {
  const field = fieldOf({ title: "Parameters", ...inlined(parameters ?? {}) }, "parameters", true);
  // The schema does not say whether a lone value may be left out, so the server decides.
  return field.kind === "group" ? field : { ...field, empty: "absent" };
}

/** Throws with all that is wrong at once. The browser's own check says nothing about a field in the closed options. */
function readForm(form: HTMLFormElement, fields: Field[], entered: Entered): unknown[] {
  const wrong = [...form.querySelectorAll<HTMLInputElement>("input:invalid")];
  const problems = wrong.map(({ name, validationMessage }) => ({ field: name, message: validationMessage }));
  const unread: FieldProblem[] = [];
  const values = fields.map((field) => readField(field, entered, unread));
  problems.push(...unread.filter(({ field }) => !wrong.some(({ name }) => name === field)));
  if (problems.length === 0) return values;
  const detail = problems.map(({ field, message }) => `${field}: ${message}`).join("; ");
  throw new ApiError(detail, 400, { errors: problems });
}

interface Request {
  recordType: string;
  parameters: unknown;
}

export function enqueueScreen(shell: Shell): Screen<null> {
  let chosenType: string | undefined;
  let sending: "enqueue" | "preview" | undefined;
  let refusal: { message: string; fields: FieldProblem[] } | undefined;
  let previewed: Preview | undefined;
  /** What has been typed. Each record type keeps its own parameters, and the options are shared. */
  const typed = new Map<string, string>();
  const slotOf = (recordType: string, path: string) =>
    path.startsWith("parameters") ? `${path} of ${recordType}` : path;
  /** The same request is sent with the same key, so a repeat after a lost answer makes no second task. */
  const keys = new Map<string, string>();

  async function enqueue({ hasSteps }: Known, request: Request, options: unknown): Promise<void> {
    const body = { ...request, ...Object(options) };
    if (!hasSteps) return post(body, getOrAdd(keys, JSON.stringify(body), newIdempotencyKey));
    const planned: Preview = await (await send("POST", "tasks/preview", request)).json();
    sending = undefined;
    shell.redraw();
    await ask({
      title: `Start ${request.recordType}?`,
      body: plan(planned),
      confirm: "Start",
      destructive: true,
      act: (_, key) => post(body, key),
    });
  }

  async function post(body: Request, key: string): Promise<void> {
    const { id, isRepeat } = await sendOnce("tasks", body, key);
    shell.announce(
      isRepeat ? "This task was already there, so nothing new was enqueued." : `Enqueued ${body.recordType}.`,
    );
    location.hash = taskAddress(id);
  }

  async function preview(request: Request): Promise<void> {
    const typedThen = JSON.stringify([chosenType, ...typed]);
    const answer = await (await send("POST", "tasks/preview", request)).json();
    if (JSON.stringify([chosenType, ...typed]) === typedThen) previewed = answer;
    sending = undefined;
    shell.redraw();
  }

  function noteInput(recordType: string, { name, value }: HTMLInputElement): void {
    if (name) typed.set(slotOf(recordType, name), value);
    // A preview of other values than the form now holds would mislead.
    previewed = undefined;
    shell.redraw();
  }

  async function submit(processor: Known, parameters: Field, entered: Entered, form: HTMLFormElement): Promise<void> {
    if (sending) return;
    sending = entered("action") === "preview" ? "preview" : "enqueue";
    refusal = undefined;
    previewed = undefined;
    shell.redraw();
    try {
      const [given, options] = readForm(form, sending === "preview" ? [parameters] : [parameters, OPTIONS], entered);
      const request = { recordType: processor.recordType, parameters: given };
      await (sending === "preview" ? preview(request) : enqueue(processor, request, options));
    } catch (error) {
      sending = undefined;
      refusal = { message: messageOf(error), fields: problemsOf(error) };
      shell.redraw();
      form.querySelector("details:has([aria-invalid])")?.setAttribute("open", "");
      form.querySelector<HTMLElement>("[aria-invalid]")?.focus();
    }
  }

  function typeChooser({ processors }: Overview): Content {
    const onchange = ({ target }: Event) => {
      chosenType = (target as HTMLSelectElement).value;
      refusal = undefined;
      shell.redraw();
    };
    const options = processors.map(({ recordType }) => h("option", { key: recordType, value: recordType }, recordType));
    return h(
      "div",
      { class: "field" },
      h("label", { for: "type" }, "Record type"),
      h("select", { id: "type", onchange }, options),
    );
  }

  return {
    key: "enqueue",
    load: async () => null,
    title: () => "Enqueue a task",
    view(_, overview) {
      const processor =
        overview.processors.find(({ recordType }) => recordType === chosenType) ?? overview.processors[0];
      if (!processor) return emptyState("This app has no processors", "Register one, and its form appears here.");
      const parameters = parametersOf(processor);
      const { recordType } = processor;
      const valueAt = (path: string) => typed.get(slotOf(recordType, path)) ?? "";
      const isPast = Date.parse(valueAt("runAt")) < Date.now();
      const warnings = { runAt: isPast && "This time has passed, so the task will be due at once." };
      const state = { valueAt, warnings, problems: refusal?.fields ?? [] };
      const options = OPTIONS.members.map((option) => fieldControls(option, state));
      const disabled = { "aria-disabled": sending && "true" };
      const form = h(
        "form",
        {
          class: "panel form",
          autocomplete: "off",
          noValidate: true,
          oninput: ({ target }: Event) => noteInput(recordType, target as HTMLInputElement),
          onsubmit: submitted((entered, element) => submit(processor, parameters, entered, element)),
        },
        typeChooser(overview),
        h("div", { key: recordType }, fieldControls(parameters, state)),
        h("details", {}, h("summary", {}, "More options"), options),
        refusal && warning(refusal.message),
        h(
          "div",
          { class: "actions" },
          h("button", { class: "primary", ...disabled }, sending === "enqueue" ? "Sending…" : "Enqueue"),
          h(
            "button",
            { name: "action", value: "preview", ...disabled },
            sending === "preview" ? "Previewing…" : "Preview",
          ),
        ),
      );
      return [form, previewed && previewPanel(previewed)];
    },
  };
}
