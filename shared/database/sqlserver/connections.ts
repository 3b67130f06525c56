import mssql from "mssql";
import tedious from "tedious";
import { getOrAdd } from "../../basics/collections.js";
import { SpillwayError } from "../../basics/errors.js";
import { ignore } from "../../basics/waiting.js";
import { type Lease, type RequestOptions, STRAY_TRANSACTION } from "../driver.js";
import { SqlServerConnection } from "./connection.js";
import type { SqlServerTarget } from "./connection-string.js";
import { cannotConnect } from "./errors.js";
import { isClosed, openTransactionOf } from "./internals.js";

/** `mssql` documents these two methods, and its type package leaves them out. */
interface Pool extends mssql.ConnectionPool {
  acquire(requester: object): Promise<tedious.Connection>;
  release(connection: tedious.Connection): void;
}

/** The driver's error for a refused login has no number, so a failover would look like a wrong password. */
function numberLoginErrors(tds: tedious.Connection): void {
  const numbers: number[] = [];
  const note = ({ number }: { number: number }) => void numbers.push(number);
  tds.on("errorMessage", note);
  tds.prependOnceListener("connect", (error) => {
    tds.off("errorMessage", note);
    if (error && numbers.length > 0) Object.assign(error, { loginErrorNumbers: numbers });
  });
}

/** `mssql` pools the connections; pooled or not, requests go through one `SqlServerConnection`. */
export class Connections {
  readonly #target: SqlServerTarget;
  readonly #pool: Pool;
  readonly #wrappers = new WeakMap<tedious.Connection, SqlServerConnection>();

  constructor(target: SqlServerTarget) {
    this.#target = target;
    this.#pool = new mssql.ConnectionPool({
      ...(this.#configuration() as mssql.config),
      // The default spends a SELECT 1 on every request.
      validateConnection: "socket",
      beforeConnect: numberLoginErrors as never,
      pool: { max: target.poolSize, acquireTimeoutMillis: 120_000, createTimeoutMillis: 120_000 },
    }) as Pool;
    // Whoever made the request gets the same error.
    this.#pool.on("error", ignore);
  }

  get saturated(): boolean {
    return this.#pool.borrowed >= this.#target.poolSize;
  }

  async borrow(options?: RequestOptions): Promise<Lease<SqlServerConnection>> {
    const tds = await this.#connecting(async () => {
      if (!this.#pool.connected) await this.#pool.connect();
      return this.#pool.acquire(this.#pool);
    });
    const connection = getOrAdd(this.#wrappers, tds, () => new SqlServerConnection(tds));
    const release = () => {
      const stray = openTransactionOf(tds) !== undefined && !isClosed(tds);
      if (stray) void connection.close();
      this.#pool.release(tds);
      if (stray) throw new SpillwayError("transaction-ended", STRAY_TRANSACTION);
    };
    if (options?.signal?.aborted) release();
    options?.signal?.throwIfAborted();
    return { connection, release };
  }

  openSession(): Promise<SqlServerConnection> {
    return this.#connecting(async () => {
      const tds = new tedious.Connection(this.#configuration());
      tds.on("error", ignore);
      numberLoginErrors(tds);
      await new Promise<void>((resolve, reject) => tds.connect((error) => (error ? reject(error) : resolve())));
      return new SqlServerConnection(tds);
    });
  }

  async close(): Promise<void> {
    if (this.#pool.connecting) await this.#pool.connect().catch(ignore);
    await this.#pool.close();
  }

  #configuration(): tedious.ConnectionConfiguration {
    const { server, authentication, options } = this.#target;
    return { server, authentication, options: { ...options, requestTimeout: 0 } };
  }

  async #connecting<Result>(connect: () => Promise<Result>): Promise<Result> {
    try {
      return await connect();
    } catch (error) {
      throw cannotConnect(error, this.#target.secret);
    }
  }
}
