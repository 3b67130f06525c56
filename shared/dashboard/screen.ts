import type { Content } from "./dom.js";
import type { Overview } from "./wire.js";

/** What a screen may ask of the page around it. */
export interface Shell {
  /** Asks the API again now, and resolves once the answer is drawn. */
  refresh(): Promise<void>;
  /** Draws again from what is already known. */
  redraw(): void;
  /** Tells the operator, and a screen reader, what an action did. */
  announce(message: string): void;
}

export interface Screen<Data = unknown> {
  /** Screens with the same key share their elements, so focus survives a change of filter. */
  key: string;
  /** Called at every refresh. Only the latest call's answer is shown. */
  load(): Promise<Data>;
  title(data: Data | undefined): string;
  /** `data` is undefined until the first answer. */
  view(data: Data | undefined, overview: Overview): Content;
}
