import { shorten } from "../basics/text.js";
import { messageOf, send } from "./api.js";
import { type Content, h } from "./dom.js";
import { digits } from "./format.js";
import { Pages } from "./pages.js";
import { button, panel, table } from "./parts.js";
import type { Shell } from "./screen.js";
import type { Paged, Rejection, Task } from "./wire.js";

const LONGEST_RECORD_SHOWN = 1000;

/** The records that one task set aside, a page at a time. */
export class RejectedRecords {
  readonly #pages: Pages<Rejection>;

  constructor(
    private readonly taskId: string,
    private readonly shell: Shell,
  ) {
    this.#pages = new Pages(`tasks/${taskId}/rejected`, { limit: "20" }, shell);
  }

  load(): Promise<Paged<Rejection>> {
    return this.#pages.load();
  }

  view({ rejectedHeading }: Task, { items, next }: Paged<Rejection>): Content {
    const rows = items.map(({ position, error, record }) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, digits(position)),
        h("td", {}, error),
        h("td", {}, h("code", {}, shorten(JSON.stringify(record ?? null), LONGEST_RECORD_SHOWN))),
      ),
    );
    return panel(
      rejectedHeading,
      button("Download CSV", () => this.#download()),
      table("rejections", ["Position", "Error", "Record"], rows),
      this.#pages.pager(next),
    );
  }

  /** Fetched and then saved, because a plain link could carry the key only in its URL. */
  async #download(): Promise<void> {
    try {
      const response = await send("GET", `tasks/${this.taskId}/rejected?format=csv`);
      const href = URL.createObjectURL(await response.blob());
      Object.assign(document.createElement("a"), { href, download: `rejected-${this.taskId}.csv` }).click();
      // Some browsers read it only after the click has returned.
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      this.shell.announce(`The download failed. ${messageOf(error)}`);
    }
  }
}
