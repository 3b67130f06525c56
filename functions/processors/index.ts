import type { Migration, Processor, Workflow } from "../../shared/index.js";
import { countTo } from "./count-to.js";

/** This deployment's processors. Add your own here. */
export default [countTo];

/** What `defineWorkflow` gives. */
export const workflows: Workflow[] = [];

/** What `defineMigration` gives, in the order in which they are to run. */
export const migrations: Migration[] = [];

/** Is told of each task that fails for good, as `webhook({ url: process.env.ALERT_URL })` is. */
export const onFailure: Processor | undefined = undefined;
