-- The rows that tasks keep, to apply later or to be undone. The SQL Server script of this name, one folder up, explains
-- it. A second run fails at the INSERT and changes nothing.

SAVEPOINT AddKeptRows;

INSERT OR ROLLBACK INTO [DataTaskRequestsScripts] (Script) VALUES ('009_AddKeptRows.sql');

ALTER TABLE [DataTaskRequestsHeartbeat] ADD COLUMN UndoRetentionDays INTEGER;

CREATE TABLE [DataTaskRequestsUndos] (
    DataTaskId TEXT    NOT NULL COLLATE NOCASE PRIMARY KEY,
    Salt       TEXT    NOT NULL,
    Standing   TEXT    NOT NULL DEFAULT 'kept',
    Expired    INTEGER NOT NULL DEFAULT 0,
    UndoTaskId TEXT    COLLATE NOCASE,
    Restored   INTEGER NOT NULL DEFAULT 0,
    Conflicts  INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE [DataTaskRequestsKeptEntries] (
    EntryId    INTEGER PRIMARY KEY AUTOINCREMENT,
    DataTaskId TEXT    NOT NULL COLLATE NOCASE,
    Purpose    TEXT    NOT NULL,
    Shape      TEXT    NOT NULL,
    KeptRows   INTEGER NOT NULL DEFAULT 0,
    Bytes      INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX [DataTaskRequestsKeptEntries_Task] ON [DataTaskRequestsKeptEntries] (DataTaskId, Purpose, EntryId);

-- A column with no type keeps any value as it is.
CREATE TABLE [DataTaskRequestsKeptRows] (
    EntryId     INTEGER NOT NULL,
    Number      INTEGER NOT NULL,
    Part        INTEGER NOT NULL,
    Fingerprint TEXT,
    V1, V2, V3, V4, V5, V6, V7, V8, V9, V10, V11, V12,
    PRIMARY KEY (EntryId, Number, Part)
) WITHOUT ROWID;
CREATE INDEX [DataTaskRequestsKeptRows_Fingerprint] ON [DataTaskRequestsKeptRows] (Fingerprint) WHERE Fingerprint IS NOT NULL;

RELEASE AddKeptRows;
