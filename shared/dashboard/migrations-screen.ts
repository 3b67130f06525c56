import { taskAddress } from "./address.js";
import { get } from "./api.js";
import { type Content, h, type Markup } from "./dom.js";
import { moment } from "./format.js";
import { MigrationControls } from "./migration-controls.js";
import { emptyState, table } from "./parts.js";
import { previewPanel } from "./preview.js";
import { observeProgress, progress } from "./progress.js";
import type { Screen, Shell } from "./screen.js";
import { badge } from "./states.js";
import type { Migration, State, Task } from "./wire.js";

interface Data {
  items: Migration[];
  /** Of the one that is running. */
  task: Task | undefined;
}

const LOOKS: Record<Migration["state"], State> = {
  pending: "waiting",
  running: "running",
  failed: "failed",
  done: "completed",
  skipped: "skipped",
};

const isLeft = ({ state, listed }: Migration) => listed && state !== "done" && state !== "skipped";

function row(migration: Migration, task: Task | undefined, controls: Content): Markup {
  const { name, state, taskId, finishedAt, changed, listed, reason } = migration;
  return h(
    "tr",
    { key: name },
    h(
      "th",
      { scope: "row" },
      taskId ? h("a", { class: "name", href: taskAddress(taskId) }, name) : h("span", { class: "name" }, name),
      h(
        "div",
        { class: "asides" },
        changed && h("span", {}, "its code has changed since"),
        !listed && h("span", {}, "not in this app's list"),
      ),
    ),
    h("td", {}, badge(LOOKS[state], state)),
    h(
      "td",
      {},
      finishedAt && moment(finishedAt),
      task?.id === taskId && progress(task),
      reason && h("div", { class: "hint" }, reason),
    ),
    h("td", {}, controls),
  );
}

export function migrationsScreen(shell: Shell): Screen<Data> {
  const controls = new MigrationControls(shell);
  return {
    key: "migrations",
    async load() {
      const { items } = await get<Pick<Data, "items">>("migrations");
      const { taskId } = items.find(({ state }) => state === "running") ?? {};
      // The list stands without it.
      const task = taskId ? await get<Task>(`tasks/${taskId}`).catch(() => undefined) : undefined;
      if (task) observeProgress([task]);
      return { items, task };
    },
    title: () => "Migrations",
    view(data) {
      if (!data) return undefined;
      const { items, task } = data;
      const rows = items.map((item, index) =>
        row(item, task, controls.view(item, items.slice(0, index).filter(isLeft))),
      );
      const { previewed } = controls;
      return [
        h(
          "section",
          { class: "panel" },
          rows.length > 0
            ? table("migrations", ["Name", "State", "Progress", "Controls"], rows)
            : emptyState("No migrations", "Give the app a list of migrations, and they appear here in order."),
        ),
        previewed && previewPanel(previewed.preview, `Preview of ${previewed.name}`),
      ];
    },
  };
}
