// A module as a user would name it in --processors. Each migration adds its digit to the balances of the table ACCOUNTS.
import { defineMigration, defineProcessor, updateRows } from "../../dist/shared/index.js";

const table = process.env.ACCOUNTS;

export default [defineProcessor({ recordType: "Other", schedule: "* * * * * *", run() {} })];

export const migrations = [1, 2].map((digit) =>
  defineMigration({
    name: `m${digit}`,
    steps: updateRows({ table, set: `Balance = Balance * 10 + ${digit}` }),
    verify: { table, none: "Balance < 0" },
    maxRecordsPerSecond: Number(process.env.RATE) || undefined,
  }),
);
