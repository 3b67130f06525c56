import { counted } from "../basics/text.js";
import { duration } from "../reporting/pace.js";
import { listAddress, runsAddress } from "./address.js";
import { get } from "./api.js";
import { type Content, h, type Markup } from "./dom.js";
import { ago, behind, moment } from "./format.js";
import { emptyState, table } from "./parts.js";
import { reasonWithLinks } from "./reason.js";
import { addressOfRun, scheduleControls } from "./schedule-controls.js";
import type { Screen, Shell } from "./screen.js";
import { badge, troubleBadge } from "./states.js";
import type { Schedule } from "./wire.js";

function nextTick({ state, reason, nextAt }: Schedule): Content {
  if (state === "paused") return badge("paused");
  if (state === "held") return [troubleBadge("held"), h("div", { class: "why" }, reasonWithLinks(reason ?? ""))];
  if (!nextAt) return "Never";
  const seconds = (Date.parse(nextAt) - Date.now()) / 1000;
  return [moment(nextAt), seconds > 0 && h("div", { class: "hint countdown" }, `in ${duration(seconds)}`)];
}

function outcomes(schedule: Schedule): Content {
  const { lastOutcome, lastSuccessAt, failuresInARow, asOf } = schedule;
  if (!lastOutcome) return "No run has ended yet.";
  const { id, state, createdAt } = lastOutcome;
  return [
    h("div", {}, id ? h("a", { href: addressOfRun(schedule, id) }, badge(state)) : badge(state), " ", ago(createdAt)),
    failuresInARow > 1 && h("div", { class: "error" }, `${counted(failuresInARow, "run")} in a row failed.`),
    state !== "completed" && h("div", {}, lastSuccessAt ? ["Last success ", ago(lastSuccessAt)] : "No success yet"),
    asOf && behind(asOf),
  ];
}

function row(schedule: Schedule, shell: Shell): Markup {
  const { name, kind, cron, timeZone, lastId } = schedule;
  const allRuns = kind === "workflow" ? runsAddress({ name }) : listAddress({ recordType: name });
  return h(
    "tr",
    { key: name },
    h(
      "th",
      { scope: "row" },
      h("a", { class: "name", href: allRuns }, name),
      h(
        "div",
        { class: "asides" },
        h("span", {}, kind),
        lastId && h("a", { href: addressOfRun(schedule, lastId) }, "last tick"),
      ),
    ),
    h("td", {}, h("code", {}, cron), h("div", { class: "hint" }, timeZone)),
    h("td", { class: "why" }, outcomes(schedule)),
    h("td", {}, nextTick(schedule)),
    h("td", {}, scheduleControls(schedule, shell)),
  );
}

export function schedulesScreen(shell: Shell): Screen<{ items: Schedule[] }> {
  return {
    key: "schedules",
    load: () => get("schedules"),
    title: () => "Schedules",
    view(data) {
      if (!data) return undefined;
      const rows = data.items.map((schedule) => row(schedule, shell));
      return h(
        "section",
        { class: "panel" },
        rows.length > 0
          ? table("schedules", ["Name", "Schedule", "Last outcome", "Next tick", "Controls"], rows)
          : emptyState("No schedules", "Give a processor or a workflow a schedule, and it appears here."),
      );
    },
  };
}
