-- What an operator is told: titles, counts, alerts and how schedules fare. The SQL Server script of this name, one
-- folder up, explains it. A second run fails at the INSERT and changes nothing.

SAVEPOINT AddAlerts;

INSERT OR ROLLBACK INTO [DataTaskRequestsScripts] (Script) VALUES ('011_AddAlerts.sql');

ALTER TABLE [DataTaskRequests] ADD COLUMN Title   TEXT;
ALTER TABLE [DataTaskRequests] ADD COLUMN Counted TEXT;

ALTER TABLE [DataTaskRequestsOutcomes] ADD COLUMN Title        TEXT;
ALTER TABLE [DataTaskRequestsOutcomes] ADD COLUMN Counted      TEXT;
ALTER TABLE [DataTaskRequestsOutcomes] ADD COLUMN ScheduledFor TEXT;

ALTER TABLE [DataTaskRequestsMarks] ADD COLUMN SucceededAt TEXT;
ALTER TABLE [DataTaskRequestsMarks] ADD COLUMN Missed      TEXT;

ALTER TABLE [DataTaskRequestsHeartbeat] ADD COLUMN AlertedAt TEXT;

DROP INDEX [DataTaskRequests_Created];
DROP INDEX [DataTaskRequestsOutcomes_Created];
CREATE INDEX [DataTaskRequests_Created] ON [DataTaskRequests] (CreatedAt, DataTaskId, RecordType, Name, Title, WorkflowId);
CREATE INDEX [DataTaskRequestsOutcomes_Created] ON [DataTaskRequestsOutcomes] (CreatedAt, DataTaskId, RecordType, Name, Title, WorkflowId);
CREATE INDEX [DataTaskRequests_Scheduled] ON [DataTaskRequests] (RecordType, CreatedAt) WHERE ScheduledFor IS NOT NULL;
CREATE INDEX [DataTaskRequestsOutcomes_Scheduled] ON [DataTaskRequestsOutcomes] (RecordType, CreatedAt) WHERE ScheduledFor IS NOT NULL;
CREATE INDEX [DataTaskRequestsWorkflows_Name] ON [DataTaskRequestsWorkflows] (Name, CreatedAt);

UPDATE [DataTaskRequestsMarks] AS m SET SucceededAt = (
    SELECT MAX(o.CreatedAt) FROM [DataTaskRequestsOutcomes] o
    WHERE 'schedule:' || lower(o.RecordType) = m.Name AND o.PartitionOf IS NULL);

UPDATE [DataTaskRequests] AS t SET Parked = 0
WHERE t.Parked = 1 AND NOT EXISTS (SELECT 1 FROM [DataTaskRequestsTurns] u WHERE u.TurnHash = t.TurnHash);

CREATE TABLE [DataTaskRequestsFailures] (
    FailureId  INTEGER PRIMARY KEY AUTOINCREMENT,
    GroupId    TEXT NOT NULL COLLATE NOCASE,
    DataTaskId TEXT NOT NULL COLLATE NOCASE,
    RecordType TEXT NOT NULL,
    Name       TEXT,
    Title      TEXT,
    Kind       TEXT NOT NULL,
    Message    TEXT NOT NULL,
    FailedAt   TEXT NOT NULL,
    AlertId    TEXT COLLATE NOCASE
);
CREATE INDEX [DataTaskRequestsFailures_Alert] ON [DataTaskRequestsFailures] (AlertId, FailureId);

RELEASE AddAlerts;
