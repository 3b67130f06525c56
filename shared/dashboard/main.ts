import { migrationsScreen } from "./migrations-screen.js";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/forms.css";
import "./styles/tasks.css";
import "./styles/steering.css";
import "./styles/workflow.css";
import "./styles/recurring.css";
import { parseAddress } from "./address.js";
import { get, hasStatus, isGone, setKey } from "./api.js";
import { draw } from "./dom.js";
import { enqueueScreen } from "./enqueue-screen.js";
import { frame, type Shown } from "./frame.js";
import { listScreen } from "./list-screen.js";
import { runsScreen } from "./runs-screen.js";
import { savedStatesScreen } from "./saved-states-screen.js";
import { schedulesScreen } from "./schedules-screen.js";
import type { Screen, Shell } from "./screen.js";
import { taskScreen } from "./task-screen.js";
import type { Overview } from "./wire.js";
import { workflowScreen } from "./workflow-screen.js";

const POLL_MILLISECONDS = { least: 2000, most: 30_000 };
/** The page rests this many times as long as an answer took, so a struggling database is asked less. */
const REST_FACTOR = 4;
/** An answer that takes longer than this marks what is shown as out of date. */
const PATIENCE_MILLISECONDS = 4000;
/** After answers as slow as this, the rest is too long for what is shown to pass for live. */
const SLOW_MILLISECONDS = 2000;
const NOTICE_MILLISECONDS = 8000;

const root = document.body.appendChild(document.createElement("div"));
const shell: Shell = { refresh, redraw, announce };
const shown: Shown = { screen: screenAtAddress() };
let latestRefresh = 0;
let slowInARow = 0;
let pollTimer: number | undefined;
let lateTimer: number | undefined;
let noticeTimer: number | undefined;

function screenAtAddress(): Screen {
  const address = parseAddress(location.hash);
  switch (address.page) {
    case "list":
      return listScreen(address.filter, shell);
    case "task":
      return taskScreen(address.id, shell);
    case "workflow":
      return workflowScreen(address.id, shell);
    case "runs":
      return runsScreen(address.filter, shell);
    case "migrations":
      return migrationsScreen(shell);
    case "schedules":
      return schedulesScreen(shell);
    case "saved states":
      return savedStatesScreen(address.filter, shell);
    case "enqueue":
      return enqueueScreen(shell);
  }
}

function focusStart(): void {
  root.querySelector<HTMLElement>(shown.needsKey ? "#key" : ".screen h1")?.focus({ preventScroll: true });
}

function redraw(): void {
  const focused = document.activeElement;
  draw(root, frame(shown, { refresh, forgetKey }));
  document.title = `${shown.screen.title(shown.data)} · Spillway`;
  // Otherwise the keyboard would have to start again from the top of the page.
  if (focused?.isConnected === false) focusStart();
}

function announce(notice: string): void {
  shown.notice = notice;
  redraw();
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => {
    shown.notice = undefined;
    redraw();
  }, NOTICE_MILLISECONDS);
}

/** A reload also drops all that the key had fetched. */
function forgetKey(): void {
  setKey("");
  location.reload();
}

function markLate(): void {
  shown.delay = "unanswered";
  redraw();
}

async function refresh(): Promise<void> {
  clearTimeout(pollTimer);
  // Asking again does not make the page any more patient.
  lateTimer ??= setTimeout(markLate, PATIENCE_MILLISECONDS);
  const turn = ++latestRefresh;
  const [startedAt, askedAt] = [performance.now(), Date.now()];
  const [data, overview] = await Promise.allSettled([shown.screen.load(), get<Overview>("overview")]);
  if (turn !== latestRefresh) return;
  clearTimeout(lateTimer);
  lateTimer = undefined;

  const failures = [overview, data].flatMap((answer) => (answer.status === "rejected" ? [answer.reason] : []));
  const neededKey = shown.needsKey;
  if (data.status === "fulfilled") shown.data = data.value;
  if (overview.status === "fulfilled") shown.overview = overview.value;
  if (failures.every(isGone)) shown.asOf = askedAt;
  const took = performance.now() - startedAt;
  slowInARow = took > SLOW_MILLISECONDS ? slowInARow + 1 : 0;
  shown.delay = slowInARow > 1 || took > PATIENCE_MILLISECONDS ? "slow" : undefined;
  shown.failure = failures[0];
  shown.needsKey = failures.some((failure) => hasStatus(failure, 401));
  // One slow answer may be the end of a hang, and says little of the next.
  const rest = slowInARow === 1 ? 0 : Math.max(POLL_MILLISECONDS.least, REST_FACTOR * took);
  if (!shown.needsKey) pollTimer = setTimeout(refreshIfWatched, Math.min(rest, POLL_MILLISECONDS.most));
  redraw();
  if (shown.needsKey && !neededKey) focusStart();
}

/** Every request is a paid execution, so a tab that nobody can see asks nothing. */
function refreshIfWatched(): void {
  if (!document.hidden && !shown.needsKey) void refresh();
}

function catchUp(): void {
  const age = Date.now() - (shown.asOf ?? Date.now());
  if (!document.hidden && !shown.needsKey && age > POLL_MILLISECONDS.most) markLate();
  refreshIfWatched();
}

function navigate(): void {
  document.querySelector("dialog")?.close();
  const previous = shown.screen.key;
  Object.assign(shown, { screen: screenAtAddress(), data: undefined, failure: undefined });
  redraw();
  if (shown.screen.key !== previous) {
    scrollTo(0, 0);
    focusStart();
  }
  void refresh();
}

// Azure's portal hands out addresses that end in `?code=KEY`, which must not stay to be copied or bookmarked.
if (location.search) history.replaceState(null, "", location.origin + location.pathname + location.hash);
addEventListener("hashchange", navigate);
// The button that opened a dialog may have gone by the time that it closes.
addEventListener("close", () => root.contains(document.activeElement) || focusStart(), { capture: true });
document.addEventListener("visibilitychange", catchUp);
redraw();
void refresh();
