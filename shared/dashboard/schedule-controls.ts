import { taskAddress, workflowAddress } from "./address.js";
import { messageOf, send, sendOnce } from "./api.js";
import { WORDS } from "./control-bar.js";
import { ask } from "./dialog.js";
import { type Content, h } from "./dom.js";
import { actionButton } from "./parts.js";
import type { Shell } from "./screen.js";
import { controlUnderWay, trackControl } from "./sending.js";
import type { Schedule } from "./wire.js";

/** The page of the task or workflow that a schedule has started. */
export const addressOfRun = ({ kind }: Schedule, id: string) =>
  kind === "workflow" ? workflowAddress(id) : taskAddress(id);

function offerRun(schedule: Schedule, shell: Shell): Promise<void> {
  const { name, paused } = schedule;
  const afterwards = paused ? "The schedule stays paused." : "The next tick does not move.";
  return ask({
    title: `Run ${name} now?`,
    body: h("p", {}, `This enqueues what a tick would. ${afterwards}`),
    confirm: "Enqueue it",
    async act(_, key) {
      const { id } = await sendOnce("schedules/run", { name }, key);
      shell.announce(`Enqueued ${name}.`);
      location.hash = addressOfRun(schedule, id);
    },
  });
}

/** Always all three, so that none changes under the pointer when the schedule does. */
export function scheduleControls(schedule: Schedule, shell: Shell): Content {
  const { name, paused } = schedule;
  const path = `schedules/${name}`;
  const underWay = controlUnderWay(path);

  function switchButton(control: "pause" | "resume", applies: boolean): Content {
    const act = () =>
      trackControl(path, control, shell, send("POST", `schedules/${control}`, { name })).then(
        () => shell.announce(`${control === "pause" ? "Paused" : "Resumed"} the schedule of ${name}.`),
        (error) => shell.announce(`Could not ${control} it. ${messageOf(error)}`),
      );
    const { label, sending } = WORDS[control];
    const isUsable = applies && !underWay;
    const look = isUsable && control === "resume" ? "primary" : "";
    return actionButton(underWay === control ? sending : label, isUsable && act, look);
  }

  return h(
    "div",
    { class: "controls", role: "group", "aria-label": name },
    switchButton("pause", !paused),
    switchButton("resume", paused),
    actionButton("Run now", !underWay && (() => offerRun(schedule, shell))),
  );
}
