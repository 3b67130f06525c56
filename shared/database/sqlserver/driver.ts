import { SpillwayError } from "../../basics/errors.js";
import type { Driver, Lease, RequestOptions } from "../driver.js";
import type { SqlServerConnection } from "./connection.js";
import type { SqlServerTarget } from "./connection-string.js";
import type { Connections } from "./connections.js";
import { sqlServerErrors } from "./errors.js";

/** The libraries take longer to load than all else together, so that waits until a server is first asked. */
export class SqlServerDriver implements Driver {
  readonly engine = "sqlserver";
  readonly errors = sqlServerErrors;
  readonly address: string;
  readonly #target: SqlServerTarget;
  #connections: Connections | undefined;
  #closed = false;

  constructor(target: SqlServerTarget) {
    this.#target = target;
    this.address = `${target.server}/${target.options.database ?? ""}`.toLowerCase();
  }

  get saturated(): boolean {
    return this.#connections?.saturated ?? false;
  }

  borrow(options?: RequestOptions): Promise<Lease<SqlServerConnection>> {
    return this.#using((connections) => connections.borrow(options));
  }

  openSession(): Promise<SqlServerConnection> {
    return this.#using((connections) => connections.openSession());
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#connections?.close();
  }

  async #using<Result>(use: (connections: Connections) => Promise<Result>): Promise<Result> {
    if (!this.#connections) {
      const { Connections } = await import("./connections.js");
      this.#connections ??= new Connections(this.#target);
    }
    if (this.#closed) throw new SpillwayError("database-unavailable", "The database has been closed.");
    return use(this.#connections);
  }
}
