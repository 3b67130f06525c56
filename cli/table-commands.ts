import { setFlagsFromString } from "node:v8";
import { addBackfill, addPurge } from "./commands/change-table.js";
import { addExport } from "./commands/export.js";
import { addImport } from "./commands/import.js";
import { runProgram } from "./run-program.js";

// The build bundles this file. These commands load no module of the user's, which would need the same copy of the library.

// V8 lets garbage grow to four times the live heap, which is a hundred megabytes of row groups that have been written.
setFlagsFromString("--heap-growing-percent=25");

export const run = (args: readonly string[]) => runProgram([addBackfill, addPurge, addImport, addExport], args);
