-- The record of data migrations. The SQL Server script of this name, one folder up, explains it. A second run fails at
-- the INSERT and changes nothing.

SAVEPOINT AddMigrations;

INSERT OR ROLLBACK INTO [DataTaskRequestsScripts] (Script) VALUES ('010_AddMigrations.sql');

CREATE TABLE [DataTaskRequestsMigrations] (
    NameKey    TEXT NOT NULL PRIMARY KEY,
    Name       TEXT NOT NULL,
    Stage      TEXT NOT NULL,
    DataTaskId TEXT COLLATE NOCASE,
    Follows    TEXT,
    Code       TEXT,
    WorkedAt   TEXT,
    Uncovered  INTEGER NOT NULL DEFAULT 0,
    Undone     TEXT,
    Verified   TEXT,
    SkippedAt  TEXT
) WITHOUT ROWID;
INSERT INTO [DataTaskRequestsMigrations] (NameKey, Name, Stage) VALUES ('*', '*', 'lock');

RELEASE AddMigrations;
