import { copyWithSpillway } from "./orders.js";
import { printPeakMemoryOf } from "./peak-memory.js";

const [from, to, rows] = process.argv.slice(2);
await printPeakMemoryOf((place) => copyWithSpillway(place, { from, to }, Number(rows)));
