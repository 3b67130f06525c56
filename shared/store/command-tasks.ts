/** The command that a task belongs to, if any. No host has its processor, since that is made from the arguments. */
export function commandOf(recordType: string): string | undefined {
  return /^(Backfill|Purge|Import|Export|Sync|Compare):[\da-f]{16}$/.exec(recordType)?.[1]?.toLowerCase();
}
