import { InvalidArgumentError } from "commander";
import { hasCode, invalid } from "../shared/basics/errors.js";
import type { FormatName } from "../shared/etl/formats/formats.js";
import { FORMATS, formatNamedBy } from "../shared/etl/formats/formats.js";

const OF_A_RETRY: Record<string, string> = {
  "cursor: null": "--from-start",
  acceptChange: "--accept-change",
  repeatWrites: "--repeat-writes",
};
const OF_A_COMMAND: Record<string, string> = {
  "cursor: null": "--again",
  "quote: false": "--no-quote",
  quote: "--no-quote",
  header: "--no-header",
  "header: false": "--no-header",
  types: "--type",
  sql: "--query",
  archive: "--archive-to",
  "to.where": "--to-where",
  "with.where": "--to-where",
};

export const flagFor = (option: string) =>
  OF_A_COMMAND[option] ?? `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

interface Naming {
  message: string;
  options: readonly string[];
}

function spelt({ message, options }: Naming, flagOf: (option: string) => string | undefined): string {
  return options.reduce((text, option) => text.replaceAll(`\`${option}\``, flagOf(option) ?? `\`${option}\``), message);
}

/** For a task that a command made from its arguments, each of whose options is a flag. */
export const withFlags = (error: Naming) => spelt(error, flagFor);

/** For any other task. Its options are in its processor's code, and only those of a retry are flags. */
export const withRetryFlags = (error: Naming) => spelt(error, (option) => OF_A_RETRY[option]);

/** Until a row has been walked, what cannot be mended by trying again is a fault in the arguments. */
export function asBadArguments(error: unknown): never {
  throw hasCode(error, "unrecoverable") ? invalid("", withFlags(error)) : error;
}

/** A file whose name says one format and whose bytes are another misleads whoever gets it next. */
export function requireAgreeingFormat(fileName: string, format: FormatName | undefined): void {
  const named = formatNamedBy(fileName);
  if (format && named && named !== format)
    throw invalid(
      "--format",
      `The name '${fileName}' says ${FORMATS[named].title}. Rename the file, or leave this out`,
    );
}

/** Collects each `Name=TYPE` of a repeated flag. The type becomes SQL, so only what looks like one is let through. */
export function namedType(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, type] = /^(.+)=\s*([a-z]\w*(?:\s*\(\s*(?:max|\d+(?:\s*,\s*\d+)?)\s*\))?)\s*$/is.exec(text) ?? [];
  if (!name || !type) throw new InvalidArgumentError("Expected a column and a type, such as Price=decimal(9,2).");
  return { ...earlier, [name.trim()]: type };
}
