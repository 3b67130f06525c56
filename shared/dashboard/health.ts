import { duration } from "../reporting/pace.js";
import { listAddress } from "./address.js";
import { type Content, h } from "./dom.js";
import { ago, timeOfDay } from "./format.js";
import { icon, stateIcon } from "./states.js";
import type { Health } from "./wire.js";

const LOOKS = {
  healthy: { tone: "completed", icon: stateIcon("completed") },
  degraded: { tone: "paused", icon: icon("M8 2.5v7M8 13v.5") },
  unhealthy: { tone: "failed", icon: stateIcon("failed") },
};

export function healthLine({ status, lastDrainAt, oldestDueMilliseconds }: Health, asOf: number): Content {
  return h(
    "section",
    { class: "health asides", "aria-label": "Health" },
    lastDrainAt && h("span", {}, "Last drain ", ago(lastDrainAt)),
    oldestDueMilliseconds ? h("span", {}, `Longest wait ${duration(oldestDueMilliseconds / 1000)}`) : undefined,
    h("span", {}, `As of ${timeOfDay(asOf)}`),
    h("span", { class: `badge ${LOOKS[status].tone}` }, LOOKS[status].icon, status),
  );
}

export function healthWarnings({ status, reasons, unknownRecordTypes }: Health): Content {
  const types = unknownRecordTypes.map((recordType, index) => [
    index > 0 && ", ",
    h("a", { href: listAddress({ recordType }) }, recordType),
  ]);
  return [
    reasons.length > 0 &&
      h(
        "div",
        { class: `callout ${LOOKS[status].tone}` },
        h("strong", {}, `The drain is ${status}. `),
        reasons.join(" "),
      ),
    types.length > 0 && h("div", { class: "callout paused" }, "Queued tasks have no processor in this app: ", types),
  ];
}
