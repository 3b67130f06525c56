import { files, version } from "#embedded";

// The build copies these into a module, because an app that is bundled has no package folder to read them from.

/** The text of a schema script, or of the dashboard's script or style. */
export function packageFile(path: string): string {
  const text = files[path];
  if (text === undefined) throw new Error(`${path} is not in this build. Run \`npm run build\`.`);
  return text;
}

export function packageVersion(): string {
  return version;
}
