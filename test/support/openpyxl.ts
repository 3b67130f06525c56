import { execFileSync, spawnSync } from "node:child_process";
import { saved } from "../etl/support.js";

const python = ["python3", "/usr/bin/python3"].find((name) => spawnSync(name, ["-c", "import openpyxl"]).status === 0);

/** With `CI` set, a test whose tool is missing fails instead. */
export const lacksOpenpyxl = !python && !process.env.CI;

/** The path of a workbook that another program has written. The script has `book`, and its first `sheet`. */
export function writtenByOpenpyxl(script) {
  const path = saved("", "book.xlsx");
  const lines = [
    "import sys, openpyxl",
    "from datetime import *",
    "from decimal import Decimal",
    "book = openpyxl.Workbook()",
    "sheet = book.active",
    ...script
      .trim()
      .split("\n")
      .map((line) => line.trim()),
    "book.save(sys.argv[1])",
  ];
  execFileSync(python ?? "python3", ["-c", lines.join("\n"), path]);
  return path;
}
