import { bytesOf } from "../../basics/bytes.js";
import type { Connection, Driver } from "../../database/driver.js";

/** Counts work in units that no clock disturbs, and notes the most bytes that were held at once. */
export class Meter {
  work = 0;
  mostBytes = 0;

  hold(bytes: number): void {
    this.mostBytes = Math.max(this.mostBytes, bytes);
  }

  /** Runs `measured`, and meanwhile counts each request to the database and each row that comes back. */
  async watch<Result>(driver: Driver, measured: () => Promise<Result>): Promise<Result> {
    const { borrow, openSession } = driver;
    const watched = new Map<Connection, Connection["query"]>();
    const watch = (connection: Connection) => {
      if (watched.has(connection)) return;
      const { query } = connection;
      watched.set(connection, query);
      connection.query = async (...request) => {
        const rows = await query.apply(connection, request);
        this.work += 1 + rows.length;
        this.hold(bytesOf(rows));
        return rows;
      };
    };
    driver.borrow = async (options) => {
      const lease = await borrow.call(driver, options);
      watch(lease.connection);
      return lease;
    };
    driver.openSession = async () => {
      const session = await openSession.call(driver);
      watch(session);
      return session;
    };
    try {
      return await measured();
    } finally {
      Object.assign(driver, { borrow, openSession });
      for (const [connection, query] of watched) connection.query = query;
    }
  }
}
