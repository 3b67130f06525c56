import { listAddress, savedStatesAddress, taskAddress, workflowAddress } from "./address.js";
import { get } from "./api.js";
import { attention, stoppedPartitions } from "./attention.js";
import { controlBar } from "./control-bar.js";
import { type Content, h } from "./dom.js";
import { digits, moment, titleOf } from "./format.js";
import { historyPanel } from "./history.js";
import { Pages } from "./pages.js";
import { partitionsPanel } from "./partitions.js";
import { jsonBlock, panel } from "./parts.js";
import { observeProgress, progress } from "./progress.js";
import { reasonWithLinks } from "./reason.js";
import { RejectedRecords } from "./rejected.js";
import type { Screen, Shell } from "./screen.js";
import { Speed } from "./speed.js";
import { badge } from "./states.js";
import { taskControls } from "./task-controls.js";
import { UndoPanel } from "./undo.js";
import type { HistoryEntry, Paged, Rejection, Task } from "./wire.js";

function exclusiveKey({ recordType, exclusiveKey: key }: Task): Content {
  if (key === null) return undefined;
  const stateLink = h("a", { href: savedStatesAddress({ recordType, search: key }) }, "saved state");
  return [key === "" ? "One for the record type" : h("code", {}, key), " · ", stateLink];
}

function jsonPanel(title: string, value: unknown): Content {
  return value !== null && value !== undefined && panel(title, undefined, jsonBlock(title, value));
}

function facts(task: Task): Content {
  const { recordType, workflowId, partitionOf } = task;
  const all: Record<string, Content> = {
    Id: h("span", { class: "id" }, task.id),
    Title: task.name !== null && task.title !== recordType && task.title,
    "Record type": h("a", { href: listAddress({ recordType }) }, recordType),
    Workflow: workflowId && h("a", { class: "id", href: workflowAddress(workflowId) }, workflowId),
    "Partition of": partitionOf && h("a", { class: "id", href: taskAddress(partitionOf) }, partitionOf),
    Range: partitionOf && h("code", {}, JSON.stringify(task.partition)),
    Partitions: task.partitions !== null && digits(task.partitions),
    "Exclusive key": exclusiveKey(task),
    "Running on": task.owner,
    "Failed attempts": `${digits(task.attempts)} of ${digits(task.maxAttempts)}`,
    "Crashes in a row": task.crashes > 0 && digits(task.crashes),
    Priority: digits(task.priority),
    Read: digits(task.readCount),
    Cursor: task.cursor !== null && h("code", {}, task.cursor),
    Created: moment(task.createdAt),
    Started: task.startedAt && moment(task.startedAt),
    Due: task.state === "queued" && task.dueAt && moment(task.dueAt),
    "Last checkpoint": task.checkpointAt && moment(task.checkpointAt),
    Finished: task.finishedAt && moment(task.finishedAt),
  };
  const items = Object.entries(all).map(
    ([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)),
  );
  return h("dl", { class: "facts" }, items);
}

function lastError({ message, phase, at, stack }: NonNullable<Task["lastError"]>): Content {
  return panel(
    "Last error",
    h("span", { class: "hint" }, `Phase: ${phase} · `, moment(at)),
    h("pre", { class: "error" }, message),
    stack && h("details", { class: "stack" }, h("summary", {}, "Stack"), h("pre", {}, stack)),
  );
}

interface Data {
  task: Task;
  history: Paged<HistoryEntry>;
  rejections: Paged<Rejection> | undefined;
  partitions: Paged<Task> | undefined;
  stopped: Task[];
}

export function taskScreen(id: string, shell: Shell): Screen<Data> {
  const rejected = new RejectedRecords(id, shell);
  const historyPages = new Pages<HistoryEntry>(`tasks/${id}/history`, { limit: "10" }, shell);
  const partitionPages = new Pages<Task>("tasks", { partitionOf: id, limit: "20" }, shell);
  const speed = new Speed(shell);
  const undo = new UndoPanel(shell);
  return {
    key: `task ${id}`,
    async load() {
      const task = await get<Task>(`tasks/${id}`);
      const [history, rejections, partitions, stopped] = await Promise.all([
        historyPages.load(),
        task.rejectedCount > 0 || task.lastError ? rejected.load() : undefined,
        task.partitionStates ? partitionPages.load() : undefined,
        stoppedPartitions(task),
      ]);
      observeProgress([task, ...(partitions?.items ?? [])]);
      speed.observe(task);
      return { task, history, rejections, partitions, stopped };
    },
    title: (data) => (data ? titleOf(data.task) : "Task"),
    view(data) {
      if (!data) return undefined;
      const { task, history, rejections, partitions, stopped } = data;
      const standing = h(
        "p",
        { class: "standing" },
        badge(task.state),
        h("span", {}, reasonWithLinks(task.reason ?? "")),
      );
      return [
        h(
          "section",
          { class: "panel summary", "aria-label": "Status" },
          standing,
          controlBar(taskControls(task, shell), shell),
          progress(task),
        ),
        attention(stopped, shell),
        task.lastError && stopped.length === 0 && lastError(task.lastError),
        jsonPanel("Result", task.result),
        undo.view(task),
        speed.view(task),
        partitions && partitionsPanel(task, partitions.items, partitionPages.pager(partitions.next)),
        rejections && (task.rejectedCount > 0 || rejections.items.length > 0) && rejected.view(task, rejections),
        historyPanel(history.items, historyPages.pager(history.next)),
        panel("About", undefined, facts(task)),
        jsonPanel("Parameters", task.parameters),
      ];
    },
  };
}
