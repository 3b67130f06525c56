-- What lets a retry be refused, and finished work be known for good. It applies whole or not at all, and does nothing the second time.

SET ANSI_NULLS ON;
SET QUOTED_IDENTIFIER ON;
GO

IF NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsScripts] WHERE Script = N'008_AddSafeRetries.sql')
BEGIN
    SET XACT_ABORT ON;
    BEGIN TRANSACTION;

    -- How safe it is to repeat what the task has written. NULL is unknown.
    ALTER TABLE [DataProcessor].[DataTaskRequests] ADD Writes          varchar(12)   NULL;
    -- JSON: the last error's code, and the options and changes that it names.
    ALTER TABLE [DataProcessor].[DataTaskRequests] ADD LastErrorDetail nvarchar(max) NULL;

    ALTER TABLE [DataProcessor].[DataTaskRequestsOutcomes] ADD Writes   varchar(12) NULL;
    ALTER TABLE [DataProcessor].[DataTaskRequestsOutcomes] ADD RunsWhen varchar(8)  NULL;

    -- The OutcomeRetentionDays of the last host that was given one.
    ALTER TABLE [DataProcessor].[DataTaskRequestsHeartbeat] ADD RetentionDays int NULL;

    -- The exclusive tasks that have had their turn.
    CREATE INDEX IX_HadTurn ON [DataProcessor].[DataTaskRequests] (RecordType, Standing) WHERE StateSeenVersion IS NOT NULL;

    -- That a command's task has completed. Never pruned.
    CREATE TABLE [DataProcessor].[DataTaskRequestsReceipts] (
        DataTaskId     uniqueidentifier NOT NULL PRIMARY KEY,
        RecordType     nvarchar(256)    NOT NULL,
        Parameters     nvarchar(max)    NULL,
        ReadCount      bigint           NOT NULL,
        CompletedCount bigint           NOT NULL,
        RejectedCount  bigint           NOT NULL,
        DroppedCount   bigint           NOT NULL,
        FinishedAt     datetimeoffset   NOT NULL
    );
    CREATE INDEX IX_Type ON [DataProcessor].[DataTaskRequestsReceipts] (RecordType, FinishedAt);
    INSERT INTO [DataProcessor].[DataTaskRequestsReceipts]
    SELECT DataTaskId, RecordType, Parameters, ReadCount, CompletedCount, RejectedCount, DroppedCount, FinishedAt
    FROM [DataProcessor].[DataTaskRequestsOutcomes] WHERE RecordType LIKE N'Backfill:%' OR RecordType LIKE N'Import:%';

    INSERT INTO [DataProcessor].[DataTaskRequestsScripts] (Script) VALUES (N'008_AddSafeRetries.sql');

    COMMIT TRANSACTION;
END
GO
