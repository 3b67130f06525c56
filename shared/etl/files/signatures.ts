import { messageOf, unrecoverable } from "../../basics/errors.js";

export type FileKind = "text" | "workbook" | "parquet";

/** How each kind of file begins, and what to say of one that is given for another. */
const SIGNATURES: { start: string; kind?: FileKind; advice: string }[] = [
  { start: "PK\x03\x04", kind: "workbook", advice: "a workbook or a zip archive. Read it as .xlsx, or unzip it" },
  { start: "PAR1\x15", kind: "parquet", advice: "a Parquet file. Read it as .parquet" },
  { start: "PARE\x15", advice: "an encrypted Parquet file. Write it again without encryption" },
  {
    start: "\xd0\xcf\x11\xe0",
    advice: "an old .xls workbook, or one with a password. Save it as .xlsx, with no password",
  },
  { start: "\x1f\x8b\x08", advice: "gzipped. Unzip it, or if it holds text, give it a name that ends in .gz" },
];

const NAMES = { workbook: "an .xlsx workbook", parquet: "a Parquet file" };

/** Throws if the file's first bytes show it to be of another kind. */
export function requireKind(kind: FileKind, name: string, head: Buffer): void {
  const start = head.toString("latin1");
  const found = SIGNATURES.find((signature) => start.startsWith(signature.start));
  if (found && found.kind !== kind) throw unrecoverable(`'${name}' is ${found.advice}.`);
  // With no rows, a Parquet file has its footer where its first page would be.
  if (found || kind === "text" || (kind === "parquet" && start.startsWith("PAR1"))) return;
  const why = head.length === 0 ? "it is empty" : "if it holds text, read it as .csv or .jsonl";
  throw unrecoverable(`'${name}' is not ${NAMES[kind]}: ${why}.`);
}

export const damaged = (name: string, cause: unknown) =>
  unrecoverable(`'${name}' is cut off or corrupt: ${messageOf(cause).replace(/\.$/, "")}. Get the file again.`, {
    cause,
  });
