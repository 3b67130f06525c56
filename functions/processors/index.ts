import type { Migration, Workflow } from "../../shared/index.js";
import { countTo } from "./count-to.js";

/** This deployment's processors. Add your own here. */
export default [countTo];

/** What `defineWorkflow` gives. */
export const workflows: Workflow[] = [];

/** What `defineMigration` gives, in the order in which they are to run. */
export const migrations: Migration[] = [];
