import { hasKey, setKey } from "./api.js";
import { type Content, h, submitted } from "./dom.js";
import { warning } from "./parts.js";

export function keyForm(onEntered: () => void): Content {
  const onsubmit = submitted((entered) => {
    setKey(entered("key").trim());
    onEntered();
  });
  return h(
    "form",
    { class: "panel form key", onsubmit },
    h("h1", {}, "This app needs a key"),
    h(
      "div",
      { class: "field" },
      h("label", { for: "key" }, "Function key"),
      // Any other character cannot go in a header, and would look like an app that does not answer.
      h("input", {
        id: "key",
        name: "key",
        type: "password",
        required: true,
        pattern: " *[!-~]+ *",
        autocomplete: "off",
      }),
      h(
        "p",
        { class: "hint" },
        "Use a host key: each route is a function of its own. The key is kept in this tab, and sent only as a header.",
      ),
    ),
    hasKey() && warning("The app refused that key."),
    h("button", { class: "primary" }, "Open the dashboard"),
  );
}
