// The module `#embedded`, which scripts/bundle.js writes.

export const version: string;
/** The text of each file, by its path in the package. */
export const files: Record<string, string>;
