import { getOrAdd } from "../basics/collections.js";
import { runsAddress, workflowAddress } from "./address.js";
import { hasStatus, newIdempotencyKey, send } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, h } from "./dom.js";
import { actionButton, panel } from "./parts.js";
import type { Shell } from "./screen.js";
import type { Overview } from "./wire.js";

/** The workflows that the app defines, each with a button that starts it. */
export class NamedWorkflows {
  /** By name. A repeat after a lost answer carries the same key, and so makes no second run. */
  readonly #keys = new Map<string, string>();

  constructor(private readonly shell: Shell) {}

  view(workflows: Overview["workflows"]): Content {
    const items = workflows.map(({ name }) =>
      h(
        "li",
        { key: name },
        h("a", { class: "name", href: runsAddress({ name }) }, name),
        h(
          "div",
          { role: "group", "aria-label": name },
          actionButton("Start", () => this.#offerStart(name)),
        ),
      ),
    );
    return items.length > 0 && panel("Named workflows", undefined, h("ul", { class: "named" }, items));
  }

  #offerStart(name: string): Promise<void> {
    return ask({
      title: `Start ${name}?`,
      body: h("p", {}, "This enqueues a new run of all its tasks, even if an earlier run has not ended."),
      confirm: "Start workflow",
      act: () => this.#start(name),
    });
  }

  async #start(name: string): Promise<void> {
    const idempotencyKey = getOrAdd(this.#keys, name, newIdempotencyKey);
    const response = await send("POST", "workflows", { name, idempotencyKey }).catch((error) => {
      if (!hasStatus(error, 0)) throw error;
      throw new Error("The app did not answer. Choose Start workflow again: it will not make a second run.");
    });
    const { id } = await response.json();
    this.shell.announce(`Started ${name}.`);
    location.hash = workflowAddress(id);
  }
}
