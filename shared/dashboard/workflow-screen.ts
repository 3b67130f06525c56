import { recall, remember, runsAddress } from "./address.js";
import { get } from "./api.js";
import { attention, stoppedPartitions } from "./attention.js";
import { controlBar } from "./control-bar.js";
import { type Content, h } from "./dom.js";
import { digits, runTitle, tasksInWords } from "./format.js";
import { graph } from "./graph.js";
import { type Layout, layOut } from "./layout.js";
import { button, emptyState, pager, panel } from "./parts.js";
import { observeProgress } from "./progress.js";
import type { Screen, Shell } from "./screen.js";
import { type Box, blockedBy, stagesOf } from "./stages.js";
import { badge, STOPPED } from "./states.js";
import { ROWS_A_PAGE, taskTable } from "./task-table.js";
import type { Task, Workflow } from "./wire.js";
import { workflowControls } from "./workflow-controls.js";

const MOST_OBSTACLES_SHOWN = 5;

type Group = Pick<Box, "key" | "column" | "state">;

interface Data {
  workflow: Workflow;
  tasks: Task[];
  layout: Layout;
  /** The tasks and partitions that only an operator can move. Skipped and waiting tasks follow from these. */
  stopped: Task[];
}

function summary({ workflow, tasks }: Data, shell: Shell): Content {
  const { name } = workflow;
  const standing = h(
    "p",
    { class: "standing" },
    badge(workflow.state),
    h(
      "span",
      {},
      tasksInWords((state) => tasks.filter((task) => task.state === state).length),
    ),
  );
  const controls = controlBar(workflowControls(workflow, shell), shell);
  return h(
    "div",
    { class: "panel summary" },
    h("section", { "aria-label": "Status" }, standing),
    name !== null && h("a", { href: runsAddress({ name }) }, "All runs"),
    controls,
  );
}

async function stoppedIn(tasks: Task[]): Promise<Task[]> {
  const withFailures = tasks.filter(({ partitionStates }) => partitionStates?.failed).slice(0, MOST_OBSTACLES_SHOWN);
  const partitions = await Promise.all(withFailures.map(stoppedPartitions));
  const all = [...partitions.flat(), ...tasks.filter((task) => !withFailures.includes(task))];
  return STOPPED.flatMap((state) => all.filter((task) => task.state === state));
}

function obstacles({ workflow, tasks, stopped }: Data, shell: Shell): Content {
  function blocks({ id, partitionOf }: Task): string[] {
    const name = tasks.find((task) => task.id === (partitionOf ?? id))?.name;
    return name ? blockedBy(name, workflow) : [];
  }
  return attention(stopped, shell, { most: MOST_OBSTACLES_SHOWN, blocks });
}

export function workflowScreen(id: string, shell: Shell): Screen<Data> {
  let [group, wantedPage] = recall<[Group | undefined, number]>("members") ?? [undefined, 0];

  function show(chosen: Group | undefined, page: number): void {
    [group, wantedPage] = [chosen && { key: chosen.key, column: chosen.column, state: chosen.state }, page];
    remember("members", [group, wantedPage]);
    shell.redraw();
  }

  function members(all: Task[], { boxes }: Layout): Content {
    const current = boxes.filter(({ box }) => box.column === group?.column && box.state === group.state);
    const tasks = group ? current.flatMap(({ box }) => box.tasks) : all;
    const lastPage = Math.max(0, Math.ceil(tasks.length / ROWS_A_PAGE) - 1);
    const page = Math.min(wantedPage, lastPage);
    const rows = tasks.slice(page * ROWS_A_PAGE, (page + 1) * ROWS_A_PAGE);
    return panel(
      group ? `Tasks ${group.state} in column ${group.column + 1}` : "Tasks",
      group && button("Show all", () => show(undefined, 0)),
      rows.length > 0 ? taskTable(rows, { linkToWorkflow: false }) : emptyState("None left", "They have all moved on."),
      lastPage > 0 &&
        pager(
          h("span", { class: "hint" }, `Page ${digits(page + 1)} of ${digits(lastPage + 1)}`),
          button("Previous", page > 0 && (() => show(group, page - 1))),
          button("Next", page < lastPage && (() => show(group, page + 1))),
        ),
    );
  }

  return {
    key: `workflow ${id}`,
    async load() {
      const workflow = await get<Workflow>(`workflows/${id}`);
      const tasks = Object.values(workflow.tasks);
      observeProgress(tasks);
      return { workflow, tasks, layout: layOut(stagesOf(workflow)), stopped: await stoppedIn(tasks) };
    },
    title: (data) => runTitle({ id, name: data?.workflow.name ?? null }),
    view(data) {
      if (!data) return undefined;
      const { tasks, layout } = data;
      const isGrouped = layout.boxes.length < tasks.length;
      return [
        summary(data, shell),
        obstacles(data, shell),
        panel(
          "Graph",
          isGrouped && h("span", { class: "hint" }, "Grouped by state. Choose a group to list its tasks below."),
          graph(layout, group?.key, (box) => show(box.key === group?.key ? undefined : box, 0)),
        ),
        members(tasks, layout),
      ];
    },
  };
}
