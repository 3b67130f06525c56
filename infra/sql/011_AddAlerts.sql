-- What an operator is told: titles, counts, alerts and how schedules fare. It applies whole or not at all, and does
-- nothing the second time.

SET ANSI_NULLS ON;
SET QUOTED_IDENTIFIER ON;
GO

IF NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsScripts] WHERE Script = N'011_AddAlerts.sql')
BEGIN
    SET XACT_ABORT ON;
    BEGIN TRANSACTION;

    ALTER TABLE [DataProcessor].[DataTaskRequests] ADD Title   nvarchar(200) NULL;
    -- JSON: the words for its counts, and what it has counted beside them.
    ALTER TABLE [DataProcessor].[DataTaskRequests] ADD Counted nvarchar(max) NULL;

    ALTER TABLE [DataProcessor].[DataTaskRequestsOutcomes] ADD Title        nvarchar(200)  NULL;
    ALTER TABLE [DataProcessor].[DataTaskRequestsOutcomes] ADD Counted      nvarchar(max)  NULL;
    ALTER TABLE [DataProcessor].[DataTaskRequestsOutcomes] ADD ScheduledFor datetimeoffset NULL;

    -- When the schedule's last completed run was enqueued, among those that their outcomes no longer show.
    ALTER TABLE [DataProcessor].[DataTaskRequestsMarks] ADD SucceededAt datetimeoffset NULL;
    -- Why its last tick enqueued nothing.
    ALTER TABLE [DataProcessor].[DataTaskRequestsMarks] ADD Missed      nvarchar(1000) NULL;

    -- JSON: when the latest alerts were enqueued.
    ALTER TABLE [DataProcessor].[DataTaskRequestsHeartbeat] ADD AlertedAt nvarchar(200) NULL;

    -- With all that a search looks at, so that it reads no row.
    DROP INDEX IX_Created ON [DataProcessor].[DataTaskRequests];
    DROP INDEX IX_Created ON [DataProcessor].[DataTaskRequestsOutcomes];
    EXEC (N'
    CREATE INDEX IX_Created ON [DataProcessor].[DataTaskRequests] (CreatedAt, DataTaskId)
        INCLUDE (RecordType, Standing, Name, Title, WorkflowId);
    CREATE INDEX IX_Created ON [DataProcessor].[DataTaskRequestsOutcomes] (CreatedAt, DataTaskId)
        INCLUDE (RecordType, Name, Title, WorkflowId);
    CREATE INDEX IX_Scheduled ON [DataProcessor].[DataTaskRequests] (RecordType, CreatedAt) WHERE ScheduledFor IS NOT NULL;
    CREATE INDEX IX_Scheduled ON [DataProcessor].[DataTaskRequestsOutcomes] (RecordType, CreatedAt) WHERE ScheduledFor IS NOT NULL;
    CREATE INDEX IX_Name ON [DataProcessor].[DataTaskRequestsWorkflows] (Name, CreatedAt);
    UPDATE m SET SucceededAt = (
        SELECT MAX(o.CreatedAt) FROM [DataProcessor].[DataTaskRequestsOutcomes] o
        WHERE N''schedule:'' + LOWER(o.RecordType) = m.Name AND o.PartitionOf IS NULL)
    FROM [DataProcessor].[DataTaskRequestsMarks] m;');

    -- Earlier code could forget a turn just as a task began to wait for it, and that task would never run.
    UPDATE t SET Parked = 0 FROM [DataProcessor].[DataTaskRequests] t
    WHERE t.Parked = 1
      AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsTurns] u WHERE u.TurnHash = t.TurnHash);

    -- Each time that a task has failed for good on a host with onFailure. It goes with its alert's task.
    CREATE TABLE [DataProcessor].[DataTaskRequestsFailures] (
        FailureId  bigint IDENTITY  NOT NULL PRIMARY KEY,
        -- The task's workflow, or else its whole, or else itself.
        GroupId    uniqueidentifier NOT NULL,
        DataTaskId uniqueidentifier NOT NULL,
        RecordType nvarchar(256)    NOT NULL,
        Name       nvarchar(128)    NULL,
        Title      nvarchar(200)    NULL,
        Kind       varchar(10)      NOT NULL,
        Message    nvarchar(4000)   NOT NULL,
        FailedAt   datetimeoffset   NOT NULL,
        -- The task that tells of it, once there is one.
        AlertId    uniqueidentifier NULL
    );
    CREATE INDEX IX_Alert ON [DataProcessor].[DataTaskRequestsFailures] (AlertId, FailureId);

    INSERT INTO [DataProcessor].[DataTaskRequestsScripts] (Script) VALUES (N'011_AddAlerts.sql');

    COMMIT TRANSACTION;
END
GO
