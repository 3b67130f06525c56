import { counted } from "../basics/text.js";
import type { ListFilter } from "./address.js";
import { ApiError, hasStatus, messageOf, send } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, h } from "./dom.js";
import { actionButton } from "./parts.js";
import type { Shell } from "./screen.js";
import { controlUnderWay, trackControl } from "./sending.js";
import type { BulkResult, State } from "./wire.js";

type Action = "retry" | "cancel";

const ACTIONS = {
  retry: {
    verb: "Retry",
    done: "Retried",
    states: ["failed", "cancelled"] as State[],
    effect: "Each gets its attempts back, and goes on from its checkpoint.",
  },
  cancel: {
    verb: "Cancel",
    done: "Cancelled",
    states: ["waiting", "queued", "running", "paused", "failed", "skipped"] as State[],
    effect: "Each stops, and the tasks that depend on it are skipped. Each keeps its checkpoint, so you can retry it.",
  },
};

async function offer(action: Action, { state, recordType, search }: ListFilter, shell: Shell): Promise<void> {
  const { verb, done, effect } = ACTIONS[action];
  const post = async (more: object): Promise<BulkResult> =>
    (await send("POST", `tasks/${action}`, { state, recordType, search, ...more })).json();
  const counting = post({ preview: true });
  await trackControl("tasks", action, shell, counting);
  let { found } = await counting;
  if (found === 0) return shell.announce(`There is no task here to ${action}.`);
  let hasMoved = false;
  const kind = state ?? (action === "retry" ? "failed" : "unfinished");
  const filter = [recordType && ` of the type ${recordType}`, search && ` matching '${search}'`]
    .filter(Boolean)
    .join("");
  await ask({
    title: `${verb} all?`,
    body: () => [
      h("p", {}, h("strong", {}, counted(found, `${kind} task`)), `${filter}, with any partitions. ${effect}`),
      // While a drain works through them, the count would never hold still.
      hasMoved &&
        h("label", { class: "choice" }, h("input", { type: "checkbox", name: "any" }), "However many there are by now"),
    ],
    confirm: `${verb} them`,
    destructive: action === "cancel",
    async act(entered) {
      const { changed, refused } = await post({ expected: entered("any") ? undefined : found }).catch(async (error) => {
        if (!hasStatus(error, 409)) throw error;
        [{ found }, hasMoved] = [await post({ preview: true }), true];
        throw new ApiError("The count has changed, so nothing was done. Confirm the new one.", 409);
      });
      const left = refused[0] ? ` Some were left as they are. ${refused[0].reason}` : "";
      shell.announce(`${done} ${counted(changed, "task")}.${left}`);
      await shell.refresh();
    },
  });
}

/** For all that the filter finds, on every page. There are none without a filter. */
export function bulkControls(filter: ListFilter, shell: Shell): Content {
  const { state, recordType, search } = filter;
  if (!state && !recordType && !search) return undefined;
  const underWay = controlUnderWay("tasks");
  const buttons = (["retry", "cancel"] as const).map((action) => {
    const { verb, states } = ACTIONS[action];
    const isUsable = !underWay && (!state || states.includes(state));
    const act = () => offer(action, filter, shell).catch((error) => shell.announce(messageOf(error)));
    return actionButton(underWay === action ? "Counting…" : `${verb} all`, isUsable && act);
  });
  return h("div", { class: "controls", role: "group", "aria-label": "All that are found" }, buttons);
}
