-- The record of data migrations. It applies whole or not at all, and does nothing the second time.

SET ANSI_NULLS ON;
SET QUOTED_IDENTIFIER ON;
GO

IF NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsScripts] WHERE Script = N'010_AddMigrations.sql')
BEGIN
    SET XACT_ABORT ON;
    BEGIN TRANSACTION;

    -- One row for each migration that has been started or skipped. It is done once its task has a receipt.
    CREATE TABLE [DataProcessor].[DataTaskRequestsMigrations] (
        -- The name in lower case.
        NameKey    nvarchar(200)    NOT NULL PRIMARY KEY,
        Name       nvarchar(200)    NOT NULL,
        -- enqueued, working, verifying, unverified or skipped.
        Stage      varchar(10)      NOT NULL,
        DataTaskId uniqueidentifier NULL,
        -- The last NameKey before it in the list that was still to do, for a host whose own list lacks that one.
        Follows    nvarchar(200)    NULL,
        -- A digest of the code that did the work.
        Code       varchar(32)      NULL,
        -- The StartedAt of the earliest run whose writes may still be there.
        WorkedAt   varchar(30)      NULL,
        -- Its task's undo does not have the writes of an earlier run.
        Uncovered  bit              NOT NULL DEFAULT 0,
        -- partly or wholly. It outlasts the undo.
        Undone     varchar(6)       NULL,
        -- JSON: how far verifying has got.
        Verified   nvarchar(max)    NULL,
        SkippedAt  datetimeoffset   NULL
    );
    -- Whoever changes which migration may run first updates this row, so that they take turns.
    INSERT INTO [DataProcessor].[DataTaskRequestsMigrations] (NameKey, Name, Stage) VALUES (N'*', N'*', 'lock');

    INSERT INTO [DataProcessor].[DataTaskRequestsScripts] (Script) VALUES (N'010_AddMigrations.sql');

    COMMIT TRANSACTION;
END
GO
