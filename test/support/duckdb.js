import { DuckDBInstance } from "@duckdb/node-api";

/** A reader and writer of Parquet that shares no code with ours. It gives rows as arrays, and downloads no extension. */
export async function duckdb(sql) {
  const instance = await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false", threads: "1" });
  const connection = await instance.connect();
  try {
    await connection.run("SET enable_progress_bar = false");
    return (await connection.runAndReadAll(sql)).getRowsJson();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
