import { onTestFinished, vi } from "vitest";
import { registerFunctions } from "../../functions/index.js";
import { loggerFrom } from "../../shared/reporting/logging.js";
import { loadApp, startWorker } from "../support/functions-worker.js";
import { fromRoot } from "../support/processes.js";

const APP_SETTING = /^(DataProcessing|APPLICATIONINSIGHTS_|AzureWebJobs|AzureFunctionsJobHost|WEBSITE_)/i;

/** The environment without any app setting, so that a developer's own never reach a real service from a test. */
export function withoutAppSettings() {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !APP_SETTING.test(name)));
}

export const settingsOf = ({ connectionString, schemaName }) => ({
  DataProcessing__ConnectionString: connectionString,
  DataProcessing__SchemaName: schemaName,
  DataProcessing__RetryDelayMilliseconds: "0",
});

async function started(settings, start) {
  for (const name of Object.keys(process.env)) if (APP_SETTING.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const worker = await start();
  onTestFinished(() => worker.terminate());
  return worker;
}

/** The built entry, with exactly these app settings. */
export const startEntry = (settings) => started(settings, () => loadApp(fromRoot("")));

/** An app of someone's own. `addFunctions` is given its queue. */
export function startApp(settings, options = {}, addFunctions = (_queue) => {}) {
  const register = () => {
    const { queue } = registerFunctions({ processors: [], logger: loggerFrom(() => {}), ...options });
    addFunctions(queue);
    return queue;
  };
  return started(settings, () => startWorker(register));
}

export async function enqueue(worker, body, invocation) {
  const response = await worker.request("POST", "tasks", { body, ...invocation });
  if (response.status !== 202) throw new Error(`The enqueue gave ${response.status}: ${await response.text()}`);
  return (await response.json()).id;
}

export const lookUp = async (worker, id) => (await worker.request("GET", `tasks/${id}`)).json();
