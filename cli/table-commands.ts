import { addBackfill, addPurge } from "./commands/change-table.js";
import { addExport } from "./commands/export.js";
import { addImport } from "./commands/import.js";
import { runProgram } from "./run-program.js";

// The build bundles this file. These commands load no module of the user's, which would need the same copy of the library.

export const run = (args: readonly string[]) => runProgram([addBackfill, addPurge, addImport, addExport], args);
