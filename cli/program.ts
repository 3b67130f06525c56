import { addBackfill, addPurge } from "./commands/change-table.js";
import { addControls } from "./commands/controls.js";
import { addDoctor } from "./commands/doctor.js";
import { addDrain } from "./commands/drain.js";
import { addEnqueue } from "./commands/enqueue.js";
import { addExport } from "./commands/export.js";
import { addGrant } from "./commands/grant.js";
import { addHistory } from "./commands/history.js";
import { addImport } from "./commands/import.js";
import { addList } from "./commands/list.js";
import { addMigrate } from "./commands/migrate.js";
import { addMigrations } from "./commands/migrations.js";
import { addRejected } from "./commands/rejected.js";
import { addSchedules } from "./commands/schedules.js";
import { addServe } from "./commands/serve.js";
import { addShow } from "./commands/show.js";
import { addState } from "./commands/state.js";
import { addCompare, addSync } from "./commands/sync.js";
import { addTune } from "./commands/tune.js";
import { addUndo } from "./commands/undo.js";
import { addWorkflows } from "./commands/workflows.js";
import { runProgram } from "./run-program.js";

const COMMANDS = [
  addMigrate,
  addGrant,
  addServe,
  addEnqueue,
  addBackfill,
  addPurge,
  addUndo,
  addMigrations,
  addImport,
  addExport,
  addSync,
  addCompare,
  addList,
  addShow,
  addRejected,
  addHistory,
  addControls,
  addTune,
  addWorkflows,
  addSchedules,
  addState,
  addDrain,
  addDoctor,
];

export const run = (args: readonly string[]) => runProgram(COMMANDS, args);
