import { hasCode, invalid } from "../shared/basics/errors.js";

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
  archive: "--archive-to",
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
