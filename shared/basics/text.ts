/** Spells out control and direction characters, so that a user's text cannot steer a terminal or forge a log line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;
}

/** For names, such as paths, that are told apart by their ends. */
export function shortenInside(text: string, length: number): string {
  const end = Math.floor(length / 2);
  return text.length <= length ? text : shorten(text, length - end) + text.slice(-end).toWellFormed();
}

/** A NUL or half of a surrogate pair does not come back from every database as it went in. */
export function isStorable(text: string): boolean {
  return text.isWellFormed() && !text.includes("\0");
}

/** For text that only people read, where a replaced character costs nothing. */
export function storable(text: string, length: number): string {
  return shorten(text, length).toWellFormed().replaceAll("\0", "\ufffd");
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

export function inBytes(bytes: number): string {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log10(bytes) / 3)));
  return power === 0
    ? counted(bytes, "byte")
    : `${Number((bytes / 1000 ** power).toPrecision(3))} ${"kMGT"[power - 1]}B`;
}
