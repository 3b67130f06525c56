import { PACE_WINDOW_MILLISECONDS, rateInWords } from "../reporting/pace.js";
import { type Content, h } from "./dom.js";
import { timeOfDay } from "./format.js";

const SIZE = { width: 600, height: 100 };

export interface Sample {
  at: number;
  perSecond: number;
}

/** Splits the samples where the page was not looking, so that no line is drawn over what nobody saw. */
function runsOf(samples: readonly Sample[]): Sample[][] {
  const runs: Sample[][] = [];
  for (const sample of samples) {
    const previous = runs.at(-1)?.at(-1);
    if (previous && sample.at - previous.at <= 2 * PACE_WINDOW_MILLISECONDS) runs.at(-1)?.push(sample);
    else runs.push([sample]);
  }
  return runs;
}

/** The rate over time, from zero up, with the tuned limit as a dashed line. */
export function rateChart(samples: readonly Sample[], limit: number | null): Content {
  const [first, last] = [samples[0], samples.at(-1)];
  const peak = Math.max(...samples.map(({ perSecond }) => perSecond));
  if (!first || !last || last.at <= first.at || peak <= 0) return undefined;
  const x = (at: number) => (((at - first.at) / (last.at - first.at)) * SIZE.width).toFixed(1);
  const y = (perSecond: number) => ((1 - perSecond / peak) * SIZE.height).toFixed(1);
  const lineOf = (run: Sample[]) => `M${run.map(({ at, perSecond }) => `${x(at)} ${y(perSecond)}`).join("L")}`;
  const areaOf = (run: Sample[]) => `${lineOf(run)}V${SIZE.height}H${x(run[0]?.at ?? first.at)}z`;
  const runs = runsOf(samples);
  const label = `Records a second since ${timeOfDay(first.at)}: at most ${rateInWords(peak)}, and lately ${rateInWords(last.perSecond)}`;
  return h(
    "div",
    { class: "chart hint", role: "img", "aria-label": label },
    h("div", { class: "rates" }, h("span", {}, rateInWords(peak)), h("span", {}, "0")),
    h(
      "svg",
      { viewBox: `0 0 ${SIZE.width} ${SIZE.height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path", { class: "area", d: runs.map(areaOf).join("") }),
      limit !== null && limit <= peak && h("path", { class: "limit", d: `M0 ${y(limit)}H${SIZE.width}` }),
      h("path", { class: "rate", d: runs.map(lineOf).join("") }),
    ),
    h("div", { class: "times" }, h("span", {}, timeOfDay(first.at)), h("span", {}, timeOfDay(last.at))),
  );
}
