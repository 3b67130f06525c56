import { hasStatus, messageOf, newIdempotencyKey, problemsOf } from "./api.js";
import { type Content, draw, type Entered, h, submitted } from "./dom.js";
import { actionButton, warning } from "./parts.js";
import { reasonWithLinks } from "./reason.js";
import type { FieldProblem } from "./wire.js";

export interface Question {
  title: string;
  /** A function is given the fields that were refused. */
  body: Content | ((problems: FieldProblem[]) => Content);
  /** The label of the button that goes ahead. */
  confirm: string;
  /** Colours that button red. Focus never starts on it, so a second Enter destroys nothing. */
  destructive?: boolean;
  /** If it rejects, the dialog stays open and says why. `key` is the same for each try in one dialog. */
  act(entered: Entered, key: string): Promise<unknown>;
}

/** Resolves once the dialog has closed, whatever the answer. */
export function ask({ title, body, confirm, destructive, act }: Question): Promise<void> {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const key = newIdempotencyKey();
  let busy = false;

  const onsubmit = submitted(async (entered) => {
    if (busy) return;
    busy = true;
    show();
    try {
      await act(entered, key);
      dialog.close();
    } catch (error) {
      busy = false;
      // The page behind it asks for the key.
      if (hasStatus(error, 401)) dialog.close();
      else show(error);
    }
  });

  function show(failure?: unknown): void {
    const look = destructive ? "danger" : "primary";
    // The double click that opened the dialog must not also answer it.
    const onclick = (event: MouseEvent) => event.detail > 1 && event.preventDefault();
    const form = h(
      "form",
      { onsubmit },
      h("h2", { id: "question" }, title),
      typeof body === "function" ? body(problemsOf(failure)) : body,
      failure !== undefined &&
        warning(hasStatus(failure, 409) ? reasonWithLinks(messageOf(failure)) : messageOf(failure)),
      h(
        "footer",
        {},
        actionButton("Go back", !busy && (() => dialog.close())),
        h("button", { class: look, onclick, "aria-disabled": busy && "true" }, busy ? "Sending…" : confirm),
      ),
    );
    draw(dialog, form);
    dialog.querySelector<HTMLElement>("[aria-invalid]")?.focus();
  }

  // What has been sent cannot be called back, so leaving must not look as if it could.
  dialog.addEventListener("keydown", (event) => busy && event.key === "Escape" && event.preventDefault());
  dialog.addEventListener("cancel", (event) => busy && event.preventDefault());
  dialog.setAttribute("aria-labelledby", "question");
  show();
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.remove())));
}
