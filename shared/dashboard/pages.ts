import { queryString, recall, remember } from "./address.js";
import { get } from "./api.js";
import type { Content } from "./dom.js";
import { button, pager } from "./parts.js";
import type { Shell } from "./screen.js";
import type { Paged } from "./wire.js";

/** A list that the server gives a page at a time, and the page that the operator has turned to. */
export class Pages<Item> {
  /** The `after` of each page so far, because the server only leads forward. */
  readonly #trail: string[];

  constructor(
    private readonly path: string,
    private readonly query: Record<string, string | undefined>,
    private readonly shell: Shell,
  ) {
    this.#trail = recall(path) ?? [];
  }

  /** A later page that has gone, as after a task starts over, gives way to the first. */
  async load(): Promise<Paged<Item>> {
    const after = this.#trail.at(-1);
    const page = await get<Paged<Item>>(this.path + queryString({ ...this.query, after }));
    if (page.items.length > 0 || after === undefined || after !== this.#trail.at(-1)) return page;
    this.#trail.length = 0;
    remember(this.path, this.#trail);
    return this.load();
  }

  pager(next: string | null): Content {
    const hasTurned = this.#trail.length > 0;
    if (!hasTurned && next === null) return undefined;
    return pager(
      button("Previous", hasTurned && (() => this.#turn())),
      button("Next", next !== null && (() => this.#turn(next))),
    );
  }

  #turn(forwardTo?: string): void {
    if (forwardTo === undefined) this.#trail.pop();
    else if (forwardTo !== this.#trail.at(-1)) this.#trail.push(forwardTo);
    remember(this.path, this.#trail);
    void this.shell.refresh();
  }
}
