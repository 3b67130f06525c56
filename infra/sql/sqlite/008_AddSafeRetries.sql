-- What lets a retry be refused, and finished work be known for good. The SQL Server script of this name, one folder up,
-- explains it. A second run fails at the INSERT and changes nothing.

SAVEPOINT AddSafeRetries;

INSERT OR ROLLBACK INTO [DataTaskRequestsScripts] (Script) VALUES ('008_AddSafeRetries.sql');

ALTER TABLE [DataTaskRequests] ADD COLUMN Writes          TEXT;
ALTER TABLE [DataTaskRequests] ADD COLUMN LastErrorDetail TEXT;

ALTER TABLE [DataTaskRequestsOutcomes] ADD COLUMN Writes   TEXT;
ALTER TABLE [DataTaskRequestsOutcomes] ADD COLUMN RunsWhen TEXT;

ALTER TABLE [DataTaskRequestsHeartbeat] ADD COLUMN RetentionDays INTEGER;

CREATE INDEX [DataTaskRequests_HadTurn] ON [DataTaskRequests] (RecordType, Standing) WHERE StateSeenVersion IS NOT NULL;

CREATE TABLE [DataTaskRequestsReceipts] (
    DataTaskId     TEXT    NOT NULL COLLATE NOCASE PRIMARY KEY,
    RecordType     TEXT    NOT NULL,
    Parameters     TEXT,
    ReadCount      INTEGER NOT NULL,
    CompletedCount INTEGER NOT NULL,
    RejectedCount  INTEGER NOT NULL,
    DroppedCount   INTEGER NOT NULL,
    FinishedAt     TEXT    NOT NULL
) WITHOUT ROWID;
CREATE INDEX [DataTaskRequestsReceipts_Type] ON [DataTaskRequestsReceipts] (RecordType, FinishedAt);
INSERT INTO [DataTaskRequestsReceipts]
SELECT DataTaskId, RecordType, Parameters, ReadCount, CompletedCount, RejectedCount, DroppedCount, FinishedAt
FROM [DataTaskRequestsOutcomes] WHERE RecordType LIKE 'Backfill:%' OR RecordType LIKE 'Import:%';

RELEASE AddSafeRetries;
