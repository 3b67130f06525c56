import { send } from "./api.js";
import type { Shell } from "./screen.js";
import type { Control } from "./wire.js";

/** By the path of the task, workflow or schedule. */
const underWay = new Map<string, Control>();

export const controlUnderWay = (path: string) => underWay.get(path);

function request(path: string, control: Control, body?: object): Promise<Response> {
  if (control === "remove") return send("DELETE", path);
  return control === "tune" ? send("PATCH", path, body) : send("POST", `${path}/${control}`, body);
}

/**
 * Resolves when the server has accepted the control. It counts as under way until the page shows its effect, because
 * until then the buttons are those of the state before it.
 */
export async function trackControl(
  path: string,
  control: Control,
  shell: Shell,
  sent: Promise<unknown>,
): Promise<void> {
  underWay.set(path, control);
  shell.redraw();
  try {
    await sent;
  } finally {
    void shell.refresh().then(() => {
      underWay.delete(path);
      shell.redraw();
    });
  }
}

export const sendControl = (path: string, control: Control, shell: Shell, body?: object) =>
  trackControl(path, control, shell, request(path, control, body));
