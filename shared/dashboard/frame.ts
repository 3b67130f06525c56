import {
  ENQUEUE_ADDRESS,
  listAddress,
  MIGRATIONS_ADDRESS,
  runsAddress,
  SCHEDULES_ADDRESS,
  savedStatesAddress,
} from "./address.js";
import { hasKey, isGone, messageOf } from "./api.js";
import { type Content, h } from "./dom.js";
import { timeOfDay } from "./format.js";
import { healthLine, healthWarnings } from "./health.js";
import { keyForm } from "./key-form.js";
import { button, emptyState, warning } from "./parts.js";
import type { Screen } from "./screen.js";
import { icon } from "./states.js";
import type { Overview } from "./wire.js";

/** Everything that the page is drawn from. */
export interface Shown {
  screen: Screen;
  /** The screen's last good answer. */
  data?: unknown;
  overview?: Overview;
  /** Why the latest refresh failed. */
  failure?: unknown;
  /** A refresh is overdue, or the answers take so long that each is old before the next. */
  delay?: "unanswered" | "slow" | undefined;
  /** When the last refresh that was answered in full was asked for. */
  asOf?: number;
  needsKey?: boolean;
  notice?: string;
}

interface Actions {
  refresh(): void;
  forgetKey(): void;
}

const DELAYS = { unanswered: "The app has not answered yet.", slow: "The app is answering slowly." };

const isLive = ({ failure, delay }: Shown) => !delay && (!failure || isGone(failure));

function masthead(shown: Shown, { forgetKey }: Actions): Content {
  const { screen, overview, needsKey, asOf = Date.now() } = shown;
  const link = (key: string, href: string, label: string) =>
    h("a", { href, "aria-current": screen.key === key && "page" }, label);
  return h(
    "header",
    { class: "masthead" },
    h("span", { class: "brand" }, icon("M1 3h5v5h4v5h5"), "Spillway"),
    !needsKey && [
      h(
        "nav",
        { "aria-label": "Main" },
        link("list", listAddress(), "Tasks"),
        link("runs", runsAddress(), "Workflows"),
        link("migrations", MIGRATIONS_ADDRESS, "Migrations"),
        link("schedules", SCHEDULES_ADDRESS, "Schedules"),
        link("saved states", savedStatesAddress(), "State"),
        link("enqueue", ENQUEUE_ADDRESS, "Enqueue"),
      ),
      // An old "healthy" must not stand for an app that has stopped answering.
      overview && isLive(shown) && healthLine(overview.health, asOf),
      hasKey() && button("Forget key", forgetKey),
    ],
  );
}

function body(shown: Shown, { refresh }: Actions): Content {
  const { screen, data, overview, failure, delay, asOf } = shown;
  if (overview && isGone(failure)) {
    return emptyState("Not found", messageOf(failure), " ", h("a", { href: listAddress() }, "Show all tasks"));
  }
  const hasData = data !== undefined && overview !== undefined;
  return [
    !isLive(shown) &&
      warning(
        h(
          "span",
          {},
          h("strong", {}, failure ? messageOf(failure) : DELAYS[delay ?? "slow"]),
          hasData && " What you see may be out of date.",
          hasData && asOf !== undefined && ` It is from ${timeOfDay(asOf)}.`,
          " The page keeps trying.",
        ),
        button("Try now", refresh),
      ),
    overview && [healthWarnings(overview.health), screen.view(data, overview)],
    isLive(shown) && !hasData && h("p", { class: "empty" }, "Loading…"),
  ];
}

export function frame(shown: Shown, actions: Actions): Content {
  const { screen, data, needsKey, notice } = shown;
  return [
    masthead(shown, actions),
    h(
      "main",
      {},
      needsKey && keyForm(actions.refresh),
      // Hidden and not removed, so that a half-filled form outlives a key that was renewed.
      h(
        "div",
        { key: screen.key, class: isLive(shown) ? "screen" : "screen stale", hidden: needsKey },
        h("h1", { tabindex: -1 }, screen.title(data)),
        body(shown, actions),
      ),
    ),
    h("div", { class: "notice", role: "status" }, notice),
  ];
}
