import { runsAddress, workflowAddress } from "./address.js";
import { sendOnce } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, h } from "./dom.js";
import { actionButton, panel } from "./parts.js";
import type { Shell } from "./screen.js";
import type { Overview } from "./wire.js";

function offerStart(name: string, shell: Shell): Promise<void> {
  return ask({
    title: `Start ${name}?`,
    body: h("p", {}, "This enqueues a new run of all its tasks, even if an earlier run has not ended."),
    confirm: "Start workflow",
    async act(_, key) {
      const { id } = await sendOnce("workflows", { name }, key);
      shell.announce(`Started ${name}.`);
      location.hash = workflowAddress(id);
    },
  });
}

/** The workflows that the app defines, each with a button that starts it. */
export function namedWorkflows(workflows: Overview["workflows"], shell: Shell): Content {
  const items = workflows.map(({ name }) =>
    h(
      "li",
      { key: name },
      h("a", { class: "name", href: runsAddress({ name }) }, name),
      h(
        "div",
        { role: "group", "aria-label": name },
        actionButton("Start", () => offerStart(name, shell)),
      ),
    ),
  );
  return items.length > 0 && panel("Named workflows", undefined, h("ul", { class: "named" }, items));
}
