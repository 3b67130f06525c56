// Connects to each database of a file, four at a time, and asks it nothing but whether it is there.
import { readFileSync } from "node:fs";
import { openDatabase } from "../../dist/shared/index.js";

const left = readFileSync(process.argv[2], "utf8").split("\n");
await Promise.all(
  Array.from({ length: 4 }, async () => {
    for (let next = left.shift(); next; next = left.shift()) {
      const database = await openDatabase(next);
      await database.query("SELECT 1 AS One");
      await database.close();
    }
  }),
);
