-- The rows that tasks keep, to apply later or to be undone. It applies whole or not at all, and does nothing the second time.

SET ANSI_NULLS ON;
SET QUOTED_IDENTIFIER ON;
GO

IF NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsScripts] WHERE Script = N'009_AddKeptRows.sql')
BEGIN
    SET XACT_ABORT ON;
    BEGIN TRANSACTION;

    -- The UndoRetentionDays of the last host that was given one.
    ALTER TABLE [DataProcessor].[DataTaskRequestsHeartbeat] ADD UndoRetentionDays int NULL;

    -- Each task that keeps an undo. Standing is kept, undoing, undone or conflicted.
    CREATE TABLE [DataProcessor].[DataTaskRequestsUndos] (
        DataTaskId uniqueidentifier NOT NULL PRIMARY KEY,
        -- New each time that the task starts over, since rows that were given up may not have been deleted yet.
        Salt       varchar(36)      NOT NULL,
        Standing   varchar(10)      NOT NULL DEFAULT 'kept',
        Expired    bit              NOT NULL DEFAULT 0,
        UndoTaskId uniqueidentifier NULL,
        Restored   bigint           NOT NULL DEFAULT 0,
        Conflicts  bigint           NOT NULL DEFAULT 0
    );

    -- The rows of one table that one statement kept. Shape is JSON: that table, and the columns in the order of their slots.
    -- An entry whose DataTaskId is all zeros is waiting to be deleted.
    CREATE TABLE [DataProcessor].[DataTaskRequestsKeptEntries] (
        EntryId    bigint           NOT NULL IDENTITY PRIMARY KEY,
        DataTaskId uniqueidentifier NOT NULL,
        Purpose    varchar(8)       NOT NULL,
        Shape      nvarchar(max)    NOT NULL,
        KeptRows   int              NOT NULL DEFAULT 0,
        Bytes      bigint           NOT NULL DEFAULT 0
    );
    CREATE INDEX IX_Task ON [DataProcessor].[DataTaskRequestsKeptEntries] (DataTaskId, Purpose, EntryId) INCLUDE (KeptRows, Bytes);

    -- Values keep their own types. Integers, long texts and bytes have slots of their own, and a wide row takes several parts.
    CREATE TABLE [DataProcessor].[DataTaskRequestsKeptRows] (
        EntryId     bigint        NOT NULL,
        Number      int           NOT NULL,
        Part        smallint      NOT NULL,
        Fingerprint varbinary(32) NULL,
        I1          bigint        NULL,
        I2          bigint        NULL,
        I3          bigint        NULL,
        V1          sql_variant   NULL,
        V2          sql_variant   NULL,
        V3          sql_variant   NULL,
        V4          sql_variant   NULL,
        V5          sql_variant   NULL,
        V6          sql_variant   NULL,
        V7          sql_variant   NULL,
        V8          sql_variant   NULL,
        V9          sql_variant   NULL,
        V10         sql_variant   NULL,
        V11         sql_variant   NULL,
        V12         sql_variant   NULL,
        T1          nvarchar(max) NULL,
        T2          nvarchar(max) NULL,
        B1          varbinary(max) NULL,
        B2          varbinary(max) NULL,
        PRIMARY KEY (EntryId, Number, Part)
    );
    CREATE INDEX IX_Fingerprint ON [DataProcessor].[DataTaskRequestsKeptRows] (Fingerprint) WHERE Fingerprint IS NOT NULL;

    INSERT INTO [DataProcessor].[DataTaskRequestsScripts] (Script) VALUES (N'009_AddKeptRows.sql');

    COMMIT TRANSACTION;
END
GO
