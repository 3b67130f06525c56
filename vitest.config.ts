import { defineConfig } from "vitest/config";

/** Files named `*.engines.test.ts` are the conformance suite: the same tests, on SQLite and on SQL Server. */
export default defineConfig(({ mode }) => {
  const onSqlServer = mode === "sqlserver";
  return {
    test: {
      include: onSqlServer ? ["test/**/*.engines.test.ts", "test/**/*.sqlserver.test.ts"] : ["test/**/*.test.ts"],
      exclude: onSqlServer ? [] : ["test/**/*.sqlserver.test.ts"],
      env: {
        SPILLWAY_TEST_ENGINE: onSqlServer ? "sqlserver" : "sqlite",
        // The driver makes Node warn of TLS to an IP address, and tests check that a command's stderr is empty.
        NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} --disable-warning=DEP0123`,
      },
      globalSetup: onSqlServer ? "test/support/require-sqlserver.ts" : "test/support/announce-skipped.ts",
      maxWorkers: 3,
      // Only a guard against a hang. Some tests log in dozens of times, and a small server takes seconds to warm each session.
      testTimeout: onSqlServer ? 600_000 : 120_000,
      hookTimeout: 120_000,
      expect: { poll: { timeout: 60_000, interval: 20 } },
    },
  };
});
