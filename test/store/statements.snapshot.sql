-- The queue's T-SQL, as statements.test.ts records it. A blank line separates one request from the next.

-- ==== lockThenRun (sqlserver/locks.ts) ====

DECLARE @taskResult int, @slotResult int = 0, @slotName nvarchar(255);
EXEC @taskResult = sp_getapplock @Resource = @taskLock, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = 0, @DbPrincipal = 'public';
  IF @taskResult >= 0 AND @slotResult >= 0
BEGIN
  SELECT 'the statements';
END;
SELECT @taskResult AS Result, @slotResult AS SlotResult, @slotName AS SlotName;

DECLARE @taskResult int, @slotResult int = 0, @slotName nvarchar(255);
EXEC @taskResult = sp_getapplock @Resource = @taskLock, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = 0, @DbPrincipal = 'public';
DECLARE @slot int = 0, @released int;
  IF @taskResult >= 0 SET @slotResult = -1;
WHILE @slotResult = -1 AND @slot < @slots
BEGIN
  SET @slotName = @pool + CAST(@slot AS nvarchar(10));
  EXEC @slotResult = sp_getapplock @Resource = @slotName, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = 0, @DbPrincipal = 'public';
  SET @slot = @slot + 1;
END;
  IF @slotResult = -1 EXEC @released = sp_releaseapplock @Resource = @taskLock, @LockOwner = 'Session', @DbPrincipal = 'public';
  IF @taskResult >= 0 AND @slotResult >= 0
BEGIN
  SELECT 'the statements';
END;
SELECT @taskResult AS Result, @slotResult AS SlotResult, @slotName AS SlotName;

-- ==== runThenUnlock (sqlserver/locks.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
SELECT 'the statements';
COMMIT TRANSACTION;
DECLARE @released0 int, @released1 int;
EXEC @released0 = sp_releaseapplock @Resource = @held0, @LockOwner = 'Session', @DbPrincipal = 'public';
EXEC @released1 = sp_releaseapplock @Resource = @held1, @LockOwner = 'Session', @DbPrincipal = 'public';
SELECT @released0 + @released1 AS Result;

-- ==== tryLock (sqlserver/locks.ts) ====

DECLARE @result int;
EXEC @result = sp_getapplock @Resource = @name, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = 0, @DbPrincipal = 'public';
SELECT @result AS Result;

-- ==== claimedRecordTypes (statements/census.ts) ====

SELECT r.RecordType FROM [DataProcessor].[DataTaskRequests] r WITH (READUNCOMMITTED)
WHERE CASE WHEN r.Owner IS NULL THEN 0 WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(r.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 END = 1
  AND r.Owner IS NOT NULL;

-- ==== countTasks (statements/census.ts) ====

WITH claimed AS (
  SELECT r.DataTaskId, COALESCE(r.PartitionOf, r.DataTaskId) AS WholeId FROM [DataProcessor].[DataTaskRequests] r WITH (READUNCOMMITTED)
  WHERE CASE WHEN r.Owner IS NULL THEN 0 WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(r.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 END = 1
    AND r.Owner IS NOT NULL)
SELECT Standing, 0 AS Running, COUNT(*) AS Tasks FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED) GROUP BY Standing
UNION ALL
SELECT Standing, 1, COUNT(*) FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED)
WHERE DataTaskId IN (SELECT DataTaskId FROM claimed UNION ALL SELECT WholeId FROM claimed) GROUP BY Standing
UNION ALL
SELECT 'completed', 0, COUNT(*) FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (READUNCOMMITTED);

-- ==== readBacklog (statements/census.ts) ====

SELECT RecordType, SUM(CASE WHEN DueAt <= SYSDATETIMEOFFSET() AND Owner IS NULL THEN 1 ELSE 0 END) AS Due,
  MIN(CASE WHEN DueAt <= SYSDATETIMEOFFSET() AND Owner IS NULL THEN DueAt END) AS Oldest, SYSDATETIMEOFFSET() AS ReadAt
FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED) WHERE Standing = 'queued' AND Parked = 0 GROUP BY RecordType;

-- ==== blockAgain (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET Blocked = 1 WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

-- ==== changeWithCheckpoint (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRY
BEGIN TRANSACTION;
UPDATE TheTable SET x = 1
  ;SET @spillway_claim_completedCount = @@ROWCOUNT;
  IF @spillway_claim_completedCount <> @spillway_claim_readCount SET @spillway_claim_readCount = (SELECT 1);
SET @spillway_claim_droppedCount = CASE WHEN @spillway_claim_readCount > @spillway_claim_completedCount THEN @spillway_claim_readCount - @spillway_claim_completedCount ELSE 0 END;
UPDATE [DataProcessor].[DataTaskRequests] SET ProcessedCursor = @spillway_claim_cursor, FetchCursor = @spillway_claim_cursor, SourceExhausted = @spillway_claim_last, Basis = @spillway_claim_bookkeeping, Positions = @spillway_claim_positions,
  ReadCount = ReadCount + @spillway_claim_readCount, CompletedCount = CompletedCount + @spillway_claim_completedCount,
  RejectedCount = RejectedCount + @spillway_claim_rejectedCount, DroppedCount = DroppedCount + @spillway_claim_droppedCount,
  TotalCount = COALESCE(CAST(@spillway_claim_totalCount AS bigint), TotalCount), PageLimit = CAST(@spillway_claim_pageLimit AS int),
  Attempts = CASE WHEN @spillway_claim_resetAttempts = 1 THEN 0 ELSE Attempts END, Crashes = 0, CheckpointAt = SYSDATETIMEOFFSET(),
  Result = COALESCE(@spillway_claim_result, Result), Counted = COALESCE(@spillway_claim_counted, Counted), Writes = COALESCE(@spillway_claim_writes, Writes)
WHERE DataTaskId = CAST(@spillway_claim_id AS uniqueidentifier) AND Owner = @spillway_claim_owner AND APPLOCK_MODE('public', @spillway_claim_lock, 'Session') = 'Exclusive';
  IF @@ROWCOUNT = 1 BEGIN COMMIT TRANSACTION; END ELSE ROLLBACK TRANSACTION;
  END TRY
BEGIN CATCH
  IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
  THROW;
  END CATCH;
SELECT @spillway_claim_readCount AS ReadCount, @spillway_claim_completedCount AS CompletedCount;
SELECT CASE WHEN APPLOCK_MODE('public', @spillway_claim_lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@spillway_claim_id AS uniqueidentifier);

-- ==== clearMarker (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET Owner = NULL, DueAt = SYSDATETIMEOFFSET(), HeldBecause = @reason, Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET Owner = NULL, DueAt = DueAt, HeldBecause = @reason, Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET Owner = NULL, DueAt = CAST(@dueAt AS datetimeoffset), HeldBecause = @reason, Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

-- ==== readStatus (statements/claim.ts) ====

SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);

-- ==== readStatusFromOutside (statements/claim.ts) ====

SELECT CASE WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(CAST(@id AS uniqueidentifier) AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);

-- ==== saveCheckpoint (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET ProcessedCursor = @cursor, FetchCursor = @cursor, SourceExhausted = @last, Basis = @bookkeeping, Positions = @positions,
  ReadCount = ReadCount + @readCount, CompletedCount = CompletedCount + @completedCount,
  RejectedCount = RejectedCount + @rejectedCount, DroppedCount = DroppedCount + @droppedCount,
  TotalCount = COALESCE(CAST(@totalCount AS bigint), TotalCount), PageLimit = CAST(@pageLimit AS int),
  Attempts = CASE WHEN @resetAttempts = 1 THEN 0 ELSE Attempts END, Crashes = 0, CheckpointAt = SYSDATETIMEOFFSET(),
  Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes)
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

-- ==== saveCompletion (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes),
  NotNeeded = @notNeeded
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority, (SELECT DependsOnId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (READUNCOMMITTED) WHERE DependsOnId >= CAST(@id AS uniqueidentifier)
  ORDER BY DependsOnId OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY) AS NextParent
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
INSERT INTO [DataProcessor].[DataTaskRequestsOutcomes] (DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
    ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
    ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, CreatedAt, ScheduledFor, StartedAt, CheckpointAt, FinishedAt)
SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, CreatedAt, ScheduledFor, StartedAt, CheckpointAt, SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
DELETE FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
UPDATE [DataProcessor].[DataTaskRequests] SET Owner = NULL WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET ReadCount = COALESCE((SELECT SUM(p.ReadCount) FROM [DataProcessor].[DataTaskRequestsOutcomes] p WHERE p.PartitionOf = CAST(@id AS uniqueidentifier) AND p.PartitionOf IS NOT NULL), 0), CompletedCount = COALESCE((SELECT SUM(p.CompletedCount) FROM [DataProcessor].[DataTaskRequestsOutcomes] p WHERE p.PartitionOf = CAST(@id AS uniqueidentifier) AND p.PartitionOf IS NOT NULL), 0), DroppedCount = COALESCE((SELECT SUM(p.DroppedCount) FROM [DataProcessor].[DataTaskRequestsOutcomes] p WHERE p.PartitionOf = CAST(@id AS uniqueidentifier) AND p.PartitionOf IS NOT NULL), 0), TotalCount = (SELECT SUM(p.TotalCount) FROM [DataProcessor].[DataTaskRequestsOutcomes] p WHERE p.PartitionOf = CAST(@id AS uniqueidentifier) AND p.PartitionOf IS NOT NULL), Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes),
  NotNeeded = @notNeeded
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority, (SELECT DependsOnId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (READUNCOMMITTED) WHERE DependsOnId >= CAST(@id AS uniqueidentifier)
  ORDER BY DependsOnId OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY) AS NextParent
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
INSERT INTO [DataProcessor].[DataTaskRequestsOutcomes] (DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
    ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
    ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, CreatedAt, ScheduledFor, StartedAt, CheckpointAt, FinishedAt)
SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, CreatedAt, ScheduledFor, StartedAt, CheckpointAt, SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
INSERT INTO [DataProcessor].[DataTaskRequestsReceipts] (DataTaskId, RecordType, Parameters, ReadCount, CompletedCount, RejectedCount, DroppedCount, FinishedAt)
SELECT DataTaskId, RecordType, Parameters, ReadCount, CompletedCount, RejectedCount, DroppedCount, SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
DELETE FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
UPDATE [DataProcessor].[DataTaskRequests] SET Owner = NULL WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET ProcessedCursor = @cursor, FetchCursor = @cursor, SourceExhausted = @last, Basis = @bookkeeping, Positions = @positions,
  ReadCount = ReadCount + @readCount, CompletedCount = CompletedCount + @completedCount,
  RejectedCount = RejectedCount + @rejectedCount, DroppedCount = DroppedCount + @droppedCount,
  TotalCount = COALESCE(CAST(@totalCount AS bigint), TotalCount), PageLimit = CAST(@pageLimit AS int),
  Attempts = CASE WHEN @resetAttempts = 1 THEN 0 ELSE Attempts END, Crashes = 0, CheckpointAt = SYSDATETIMEOFFSET(),
  Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes),
  NotNeeded = @notNeeded
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority, (SELECT DependsOnId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (READUNCOMMITTED) WHERE DependsOnId >= CAST(@id AS uniqueidentifier)
  ORDER BY DependsOnId OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY) AS NextParent
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
INSERT INTO [DataProcessor].[DataTaskRequestsOutcomes] (DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
    ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
    ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, CreatedAt, ScheduledFor, StartedAt, CheckpointAt, FinishedAt)
SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, CreatedAt, ScheduledFor, StartedAt, CheckpointAt, SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
DELETE FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Wish IS NULL;
UPDATE [DataProcessor].[DataTaskRequests] SET Owner = NULL WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

-- ==== saveFailure (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET
  Attempts = Attempts + CASE WHEN @costsAttempt = 1 THEN 1 ELSE 0 END,
  Crashes = CASE WHEN @costsAttempt = 1 THEN 0 ELSE Crashes END,
  PageLimit = COALESCE(CAST(@pageLimit AS int), PageLimit), Basis = COALESCE(@bookkeeping, Basis),
  Halted = @halt, DueAt = DATEADD(millisecond, @delayMilliseconds, SYSDATETIMEOFFSET()),
  LastError = @message, LastErrorPhase = @phase, LastErrorDetail = @detail, LastErrorAt = SYSDATETIMEOFFSET()
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId)
SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Standing = 'failed';
INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), 'failure', @event
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET
  Attempts = Attempts + CASE WHEN @costsAttempt = 1 THEN 1 ELSE 0 END,
  Crashes = CASE WHEN @costsAttempt = 1 THEN 0 ELSE Crashes END,
  PageLimit = COALESCE(CAST(@pageLimit AS int), PageLimit), Basis = COALESCE(@bookkeeping, Basis),
  Halted = @halt, DueAt = DATEADD(millisecond, @delayMilliseconds, SYSDATETIMEOFFSET()),
  LastError = @message, LastErrorPhase = @phase, LastErrorDetail = @detail, LastErrorAt = SYSDATETIMEOFFSET()
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId)
SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Standing = 'failed';
INSERT INTO [DataProcessor].[DataTaskRequestsFailures] (GroupId, DataTaskId, RecordType, Name, Title, Kind, Message, FailedAt)
SELECT COALESCE(WorkflowId, (SELECT w.WorkflowId FROM [DataProcessor].[DataTaskRequests] w WITH (READUNCOMMITTED) WHERE w.DataTaskId = t.PartitionOf), PartitionOf, DataTaskId), DataTaskId, RecordType,
  COALESCE(Name, (SELECT w.Name FROM [DataProcessor].[DataTaskRequests] w WITH (READUNCOMMITTED) WHERE w.DataTaskId = t.PartitionOf)), Title, @kind, LastError, LastErrorAt
FROM [DataProcessor].[DataTaskRequests] t WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' AND Standing = 'failed';
INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), 'failure', @event
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

-- ==== saveParameters (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET Parameters = @to
WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier) AND (Parameters IS NULL OR Parameters = @from) AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive');
UPDATE [DataProcessor].[DataTaskRequests] SET Parameters = COALESCE((SELECT Parameters FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier)), @to)
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
SELECT Parameters FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

-- ==== saveTitle (statements/claim.ts) ====

UPDATE [DataProcessor].[DataTaskRequests] SET Title = @title WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';

-- ==== startClaim (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), CASE WHEN Owner IS NULL THEN 'start' ELSE 'crash' END, CASE WHEN Owner IS NULL THEN @started ELSE @crashed END
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Standing = 'queued' AND Parked = 0 AND DueAt <= SYSDATETIMEOFFSET() AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive'
  AND (Owner IS NOT NULL OR (StartedAt IS NULL AND PartitionOf IS NULL));
UPDATE [DataProcessor].[DataTaskRequests] SET Crashes = Crashes + CASE WHEN Owner IS NULL THEN 0 ELSE 1 END, Owner = @owner,
  StartedAt = COALESCE(StartedAt, SYSDATETIMEOFFSET())
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Standing = 'queued' AND Parked = 0 AND DueAt <= SYSDATETIMEOFFSET() AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, Standing, SourceExhausted, PageLimit, LastError, LastErrorPhase, LastErrorDetail, Owner, TraceParent,
  SkippedBy, Wish, Basis, Positions, Tuning, HeldBecause, TurnHash, Parked,
  CreatedAt AS CreatedAt, StartedAt AS StartedAt, ScheduledFor AS ScheduledFor, DueAt AS DueAt, CheckpointAt AS CheckpointAt, LastErrorAt AS LastErrorAt, WishAt AS WishAt, SYSDATETIMEOFFSET() AS ReadAt, CASE WHEN EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READUNCOMMITTED) WHERE d.DataTaskId = COALESCE(t.PartitionOf, t.DataTaskId))
  THEN 1 ELSE 0 END AS HasParents
FROM [DataProcessor].[DataTaskRequests] t WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
COMMIT TRANSACTION;

-- ==== waitForPartitions (statements/claim.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests] SET SourceExhausted = 1, Blocked = 1, Crashes = 0 WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Owner = @owner AND APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive';
SELECT CASE WHEN APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive' THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority
FROM (SELECT 1 AS One) one LEFT JOIN [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) ON t.DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

-- ==== applyControl (statements/control.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), 'control', @message
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND (Standing IN ('waiting', 'queued', 'split', 'paused') OR (Standing = 'failed' AND SkippedBy IS NOT NULL));
UPDATE t SET Wish = 'pause', WishAt = SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND (Standing IN ('waiting', 'queued', 'split', 'paused') OR (Standing = 'failed' AND SkippedBy IS NOT NULL));
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Wish = 'pause', WishAt = SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL AND (Standing IN ('waiting', 'queued', 'split', 'paused') OR (Standing = 'failed' AND SkippedBy IS NOT NULL));
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId)
SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier))
UNION ALL SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), 'control', @message
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Wish = 'pause';
UPDATE t SET Wish = NULL FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Wish = 'pause';
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Wish = NULL FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL AND Wish = 'pause';
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId)
SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier))
UNION ALL SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), 'control', @message
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Standing IN ('waiting', 'queued', 'split', 'paused', 'failed', 'skipped', 'cancelled');
UPDATE t SET Wish = 'cancel', WishAt = SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Standing IN ('waiting', 'queued', 'split', 'paused', 'failed', 'skipped', 'cancelled');
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Wish = 'cancel', WishAt = SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL AND Standing IN ('waiting', 'queued', 'split', 'paused', 'failed', 'skipped', 'cancelled');
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId)
SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier))
UNION ALL SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), 'control', @message
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Standing IN ('failed', 'cancelled');
UPDATE t SET Attempts = 0, Crashes = 0, Halted = 0,
  Wish = (SELECT w.Wish FROM [DataProcessor].[DataTaskRequests] w WITH (READUNCOMMITTED) WHERE w.DataTaskId = t.PartitionOf AND w.Wish = 'pause'),
  DueAt = CASE WHEN DueAt > SYSDATETIMEOFFSET() AND Attempts = 0 AND Halted = 0 THEN DueAt ELSE SYSDATETIMEOFFSET() END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Standing IN ('failed', 'cancelled');
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Attempts = 0, Crashes = 0, Halted = 0,
  Wish = (SELECT w.Wish FROM [DataProcessor].[DataTaskRequests] w WITH (READUNCOMMITTED) WHERE w.DataTaskId = t.PartitionOf AND w.Wish = 'pause'),
  DueAt = CASE WHEN DueAt > SYSDATETIMEOFFSET() AND Attempts = 0 AND Halted = 0 THEN DueAt ELSE SYSDATETIMEOFFSET() END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL AND Standing IN ('failed', 'cancelled');
UPDATE t SET Wish = NULL FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL AND Wish = 'pause'
  AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] w WITH (FORCESEEK) WHERE w.DataTaskId = t.PartitionOf AND w.Wish IS NULL);
INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId)
SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier))
UNION ALL SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL;
COMMIT TRANSACTION;

-- ==== cancelPartitions (statements/control.ts) ====

UPDATE t SET Wish = 'cancel' FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL;

-- ==== clearProgress (statements/control.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequests]
SET RejectedCount = RejectedCount - (SELECT p.RejectedCount FROM [DataProcessor].[DataTaskRequests] p WHERE p.DataTaskId = CAST(@id AS uniqueidentifier))
WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier);
UPDATE [DataProcessor].[DataTaskRequests] SET ReadCount = 0, CompletedCount = 0, RejectedCount = 0, DroppedCount = 0,
  TotalCount = NULL, PageLimit = NULL, Positions = NULL, CheckpointAt = NULL, StartedAt = NULL, Result = NULL,
  Counted = NULL, Writes = NULL
WHERE DataTaskId = CAST(@id AS uniqueidentifier);
DELETE FROM [DataProcessor].[DataTaskRequestsDependencies] WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND DependsOnId IN (
  SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK) WHERE PartitionOf = CAST(@id AS uniqueidentifier) AND PartitionOf IS NOT NULL
  UNION ALL SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsOutcomes] WHERE PartitionOf = CAST(@id AS uniqueidentifier) AND PartitionOf IS NOT NULL);
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE FROM [DataProcessor].[DataTaskRequestsRejections] WHERE RejectionId IN (
  SELECT RejectionId FROM [DataProcessor].[DataTaskRequestsRejections] WITH (FORCESEEK)
  WHERE WholeId = CAST(@wholeId AS uniqueidentifier) AND CAST(@id AS uniqueidentifier) IN (WholeId, DataTaskId)
  ORDER BY RejectionId OFFSET 0 ROWS FETCH NEXT 2000 ROWS ONLY);
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== makeDue (statements/control.ts) ====

UPDATE [DataProcessor].[DataTaskRequests] SET DueAt = SYSDATETIMEOFFSET()
WHERE CAST(@id AS uniqueidentifier) IN (DataTaskId, PartitionOf) AND DueAt > SYSDATETIMEOFFSET();

-- ==== retryFrom (statements/control.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Attempts = 0, Crashes = 0, Halted = 0,
  Wish = (SELECT w.Wish FROM [DataProcessor].[DataTaskRequests] w WITH (READUNCOMMITTED) WHERE w.DataTaskId = t.PartitionOf AND w.Wish = 'pause'),
  DueAt = CASE WHEN DueAt > SYSDATETIMEOFFSET() AND Attempts = 0 AND Halted = 0 THEN DueAt ELSE SYSDATETIMEOFFSET() END,
  ProcessedCursor = @cursor, FetchCursor = @cursor, Basis = @bookkeeping, SourceExhausted = 0,
  Blocked = CASE WHEN SourceExhausted = 1 THEN 0 ELSE Blocked END,
  SkippedBy = CASE WHEN SourceExhausted = 1 THEN NULL ELSE SkippedBy END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK)
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Standing IN ('failed', 'cancelled') AND NOT (APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(CAST(@id AS uniqueidentifier) AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0);
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) VALUES (CAST(@id AS uniqueidentifier));

-- ==== saveBookkeeping (statements/control.ts) ====

UPDATE t SET Basis = @bookkeeping FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);

-- ==== findMissingRights (statements/diagnosis.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequests] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequests] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequests] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsOutcomes] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsOutcomes] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsOutcomes] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsOutcomes] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsDependencies] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsDependencies] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsDependencies] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsDependencies] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsChanges] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsChanges] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsChanges] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsRejections] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsRejections] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsRejections] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsRejections] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsHistory] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsHistory] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsHistory] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsReceipts] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsReceipts] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsReceipts] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsReceipts] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsUndos] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsUndos] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsUndos] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsUndos] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsKeptEntries] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsKeptEntries] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsKeptEntries] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsKeptEntries] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsFailures] (DataTaskId) SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsFailures] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsFailures] SET DataTaskId = DataTaskId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsFailures] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsKeptRows] (EntryId) SELECT EntryId FROM [DataProcessor].[DataTaskRequestsKeptRows] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsKeptRows] SET EntryId = EntryId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsKeptRows] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsKeys] (KeyHash) SELECT KeyHash FROM [DataProcessor].[DataTaskRequestsKeys] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsKeys] SET KeyHash = KeyHash WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsKeys] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsLedger] (KeyHash) SELECT KeyHash FROM [DataProcessor].[DataTaskRequestsLedger] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsLedger] SET KeyHash = KeyHash WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsLedger] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsTurns] (TurnHash) SELECT TurnHash FROM [DataProcessor].[DataTaskRequestsTurns] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsTurns] SET TurnHash = TurnHash WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsTurns] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsWorkflows] (WorkflowId) SELECT WorkflowId FROM [DataProcessor].[DataTaskRequestsWorkflows] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsWorkflows] SET WorkflowId = WorkflowId WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsWorkflows] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsMarks] (Name) SELECT Name FROM [DataProcessor].[DataTaskRequestsMarks] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsMarks] SET Name = Name WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsMarks] WHERE 1 = 0;

INSERT INTO [DataProcessor].[DataTaskRequestsHeartbeat] (FailedCycles) SELECT FailedCycles FROM [DataProcessor].[DataTaskRequestsHeartbeat] WHERE 1 = 0;

UPDATE [DataProcessor].[DataTaskRequestsHeartbeat] SET FailedCycles = FailedCycles WHERE 1 = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsHeartbeat] WHERE 1 = 0;

-- ==== readServerOptions (statements/diagnosis.ts) ====

SELECT is_read_committed_snapshot_on AS Snapshots, HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') AS Sees
FROM sys.databases WHERE name = DB_NAME();

SELECT OBJECT_NAME(object_id) AS Name FROM sys.sql_modules
WHERE (uses_quoted_identifier = 0 OR uses_ansi_nulls = 0) AND CHARINDEX(@table, definition) > 0;

-- ==== selectDue (statements/due.ts) ====

DECLARE @type nvarchar(256), @priority int, @left int, @walked int, @now datetimeoffset = SYSDATETIMEOFFSET();
SET @type = (SELECT TOP (1) RecordType FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED) WHERE Standing = 'queued' AND Parked = 0 ORDER BY RecordType);
WHILE @type IS NOT NULL
BEGIN
  SET @left = CASE WHEN LOWER(@type) IN (LOWER(@known0)) THEN @limit ELSE 0 END;
  SET @priority = (SELECT TOP (1) Priority FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED) WHERE Standing = 'queued' AND Parked = 0 AND RecordType = @type ORDER BY Priority DESC);
  SET @walked = 0;
  WHILE @priority IS NOT NULL AND @left > 0 AND @walked < 16
  BEGIN
    SET @walked = @walked + 1;
    SELECT TOP (@left) DataTaskId, RecordType, Priority, DueAt, Crashes, Owner
    FROM [DataProcessor].[DataTaskRequests] t WITH (READCOMMITTEDLOCK, READPAST)
    WHERE Standing = 'queued' AND Parked = 0 AND RecordType = @type AND DueAt <= @now AND NOT (APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(t.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0) AND Priority = @priority ORDER BY DueAt;
    SET @left = @left - @@ROWCOUNT;
    SET @priority = (SELECT TOP (1) Priority FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED) WHERE Standing = 'queued' AND Parked = 0 AND RecordType = @type AND Priority < @priority ORDER BY Priority DESC);
  END;
    IF @priority IS NOT NULL AND @left > 0
  SELECT TOP (@left) DataTaskId, RecordType, Priority, DueAt, Crashes, Owner
  FROM [DataProcessor].[DataTaskRequests] t WITH (READCOMMITTEDLOCK, READPAST)
  WHERE Standing = 'queued' AND Parked = 0 AND RecordType = @type AND DueAt <= @now AND NOT (APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(t.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0) AND Priority <= @priority ORDER BY Priority DESC, DueAt;
  SET @type = (SELECT TOP (1) RecordType FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED) WHERE Standing = 'queued' AND Parked = 0 AND RecordType > @type ORDER BY RecordType);
END;

-- ==== assignFailures (statements/failures.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequestsFailures] SET AlertId = CAST(@alertId AS uniqueidentifier)
WHERE AlertId IS NULL AND FailureId <= @lastId AND GroupId IN (CAST(@id0 AS uniqueidentifier));
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== moveAlertTimes (statements/failures.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequestsHeartbeat] SET AlertedAt = @to WHERE COALESCE(AlertedAt, '[]') = @from;
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== readAlertTimes (statements/failures.ts) ====

SELECT AlertedAt, SYSDATETIMEOFFSET() AS ReadAt FROM [DataProcessor].[DataTaskRequestsHeartbeat] WITH (READUNCOMMITTED)
WHERE EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsFailures] WITH (READUNCOMMITTED) WHERE AlertId IS NULL);

-- ==== readFailures (statements/failures.ts) ====

SELECT DataTaskId, RecordType, Name, Title, Kind, Message FROM [DataProcessor].[DataTaskRequestsFailures] WITH (FORCESEEK)
WHERE AlertId = CAST(@alertId AS uniqueidentifier) ORDER BY FailureId;

-- ==== readUntold (statements/failures.ts) ====

SELECT GroupId, Failures, LastId, FirstAt, SYSDATETIMEOFFSET() AS ReadAt,
  CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED)
  WHERE t.WorkflowId = g.GroupId AND t.WorkflowId IS NOT NULL AND (t.Standing NOT IN ('failed', 'skipped', 'cancelled') OR EXISTS (
      SELECT 1 FROM [DataProcessor].[DataTaskRequests] part WITH (READUNCOMMITTED)
      WHERE part.PartitionOf = t.DataTaskId AND part.PartitionOf IS NOT NULL AND part.Standing IN ('queued', 'paused')))) OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED)
  WHERE t.PartitionOf = g.GroupId AND t.PartitionOf IS NOT NULL AND (t.Standing NOT IN ('failed', 'skipped', 'cancelled') OR EXISTS (
      SELECT 1 FROM [DataProcessor].[DataTaskRequests] part WITH (READUNCOMMITTED)
      WHERE part.PartitionOf = t.DataTaskId AND part.PartitionOf IS NOT NULL AND part.Standing IN ('queued', 'paused')))) THEN 1 ELSE 0 END AS HasWorkLeft
FROM (SELECT GroupId, COUNT(*) AS Failures, MAX(FailureId) AS LastId, MIN(FailedAt) AS FirstAt
  FROM [DataProcessor].[DataTaskRequestsFailures] WITH (READCOMMITTEDLOCK, READPAST) WHERE AlertId IS NULL GROUP BY GroupId) g
ORDER BY LastId OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

-- ==== forgetTasks (statements/forget.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE t FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));
UPDATE t SET Satisfied = 1 FROM [DataProcessor].[DataTaskRequestsDependencies] t WITH (FORCESEEK)
WHERE DependsOnId IN (CAST(@id0 AS uniqueidentifier)) AND Satisfied = 0
  AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WHERE o.DataTaskId = t.DependsOnId);
UPDATE t SET ParentName = (SELECT o.Name FROM [DataProcessor].[DataTaskRequestsOutcomes] o WHERE o.DataTaskId = t.DependsOnId), ParentResult = (SELECT o.Result FROM [DataProcessor].[DataTaskRequestsOutcomes] o WHERE o.DataTaskId = t.DependsOnId), ParentNotNeeded = (SELECT o.NotNeeded FROM [DataProcessor].[DataTaskRequestsOutcomes] o WHERE o.DataTaskId = t.DependsOnId) FROM [DataProcessor].[DataTaskRequestsDependencies] t WITH (FORCESEEK)
WHERE DependsOnId IN (CAST(@id0 AS uniqueidentifier))
  AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WHERE o.DataTaskId = t.DependsOnId AND (o.Result IS NOT NULL OR o.NotNeeded = 1))
  AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] c WITH (READUNCOMMITTED) WHERE c.DataTaskId = t.DataTaskId);
DELETE t FROM [DataProcessor].[DataTaskRequestsKeys] t WITH (FORCESEEK) WHERE TargetId IN (CAST(@id0 AS uniqueidentifier));
DELETE t FROM [DataProcessor].[DataTaskRequestsKeys] t WITH (FORCESEEK)
WHERE TargetId IN (SELECT WorkflowId FROM [DataProcessor].[DataTaskRequestsOutcomes] WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)))
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] w WITH (FORCESEEK) WHERE w.WorkflowId = t.TargetId AND w.WorkflowId IS NOT NULL)
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WHERE o.WorkflowId = t.TargetId AND o.WorkflowId IS NOT NULL AND o.DataTaskId NOT IN (CAST(@id0 AS uniqueidentifier)));
DELETE t FROM [DataProcessor].[DataTaskRequestsOutcomes] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));
DELETE t FROM [DataProcessor].[DataTaskRequestsDependencies] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));
DELETE t FROM [DataProcessor].[DataTaskRequestsRejections] t WITH (FORCESEEK) WHERE WholeId IN (CAST(@id0 AS uniqueidentifier));
DELETE t FROM [DataProcessor].[DataTaskRequestsHistory] t WITH (FORCESEEK) WHERE WholeId IN (CAST(@id0 AS uniqueidentifier));
DELETE t FROM [DataProcessor].[DataTaskRequestsFailures] t WITH (FORCESEEK) WHERE AlertId IN (CAST(@id0 AS uniqueidentifier));
DELETE t FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));
UPDATE t SET DataTaskId = CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));
COMMIT TRANSACTION;

-- ==== selectExpired (statements/forget.ts) ====

SELECT o.DataTaskId, o.RejectedCount, o.WorkflowId FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (READCOMMITTEDLOCK, READPAST)
WHERE o.FinishedAt <= DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET())
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) WHERE t.DataTaskId = o.PartitionOf)
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) WHERE t.WorkflowId = o.WorkflowId AND t.WorkflowId IS NOT NULL)
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] w
  WHERE w.WorkflowId = o.WorkflowId AND w.WorkflowId IS NOT NULL AND w.FinishedAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET()))
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsUndos] u WITH (READUNCOMMITTED) WHERE u.DataTaskId = o.DataTaskId AND u.Expired = 0 AND u.Standing IN ('kept', 'undoing'))
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] w JOIN [DataProcessor].[DataTaskRequestsUndos] u WITH (READUNCOMMITTED) ON u.DataTaskId = w.DataTaskId
  WHERE w.WorkflowId = o.WorkflowId AND w.WorkflowId IS NOT NULL AND u.Expired = 0 AND u.Standing IN ('kept', 'undoing'))
ORDER BY o.FinishedAt OFFSET 0 ROWS FETCH NEXT 500 ROWS ONLY;

SELECT CASE WHEN APPLOCK_TEST('public', N'spillway.enqueuewithparents.dataprocessor.datataskrequests', 'Exclusive', 'Session') = 1 THEN 1 ELSE 0 END AS Free;

SELECT DataTaskId, RejectedCount FROM [DataProcessor].[DataTaskRequestsOutcomes] WHERE WorkflowId IN (CAST(@id0 AS uniqueidentifier)) AND WorkflowId IS NOT NULL;

-- ==== beat (statements/heartbeat.ts) ====

UPDATE [DataProcessor].[DataTaskRequestsHeartbeat] SET BeatAt = SYSDATETIMEOFFSET(), HeldBy = CAST(@heldBy AS uniqueidentifier),
  FailedCycles = CASE WHEN @finished = 1 THEN 0 ELSE FailedCycles END,
  ExpectedBy = CASE WHEN @repeats = 0 AND ExpectedBy > DATEADD(millisecond, @nextInMilliseconds, SYSDATETIMEOFFSET()) THEN ExpectedBy ELSE DATEADD(millisecond, @nextInMilliseconds, SYSDATETIMEOFFSET()) END;

-- ==== countFailedCycle (statements/heartbeat.ts) ====

UPDATE [DataProcessor].[DataTaskRequestsHeartbeat] SET FailedCycles = FailedCycles + 1;

-- ==== readHeartbeat (statements/heartbeat.ts) ====

SELECT BeatAt, ExpectedBy, FailedCycles, SYSDATETIMEOFFSET() AS ReadAt,
  CASE WHEN HeldBy IS NULL THEN NULL WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(HeldBy AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN HeldBy END AS HeldBy
FROM [DataProcessor].[DataTaskRequestsHeartbeat] WITH (READUNCOMMITTED);

-- ==== settleRetention (statements/heartbeat.ts) ====

SELECT RetentionDays, UndoRetentionDays FROM [DataProcessor].[DataTaskRequestsHeartbeat] WITH (READUNCOMMITTED);

UPDATE [DataProcessor].[DataTaskRequestsHeartbeat] SET RetentionDays = @given;

UPDATE [DataProcessor].[DataTaskRequestsHeartbeat] SET UndoRetentionDays = @given;

-- ==== listEvents (statements/history.ts) ====

SELECT EventId, DataTaskId, HappenedAt, Kind, Message FROM [DataProcessor].[DataTaskRequestsHistory] WITH (READCOMMITTEDLOCK, READPAST)
WHERE WholeId = CAST(@wholeId AS uniqueidentifier) AND EventId < @before AND CAST(@id AS uniqueidentifier) IN (WholeId, DataTaskId)
ORDER BY EventId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

-- ==== recordEvent (statements/history.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsHistory] (WholeId, DataTaskId, HappenedAt, Kind, Message)
SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, SYSDATETIMEOFFSET(), @kind, @message
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);

-- ==== trimHistory (statements/history.ts) ====

DELETE FROM [DataProcessor].[DataTaskRequestsHistory] WITH (READCOMMITTEDLOCK, READPAST) WHERE WholeId = CAST(@wholeId AS uniqueidentifier) AND EventId < (
  SELECT MIN(EventId) FROM (
    SELECT EventId FROM [DataProcessor].[DataTaskRequestsHistory] WITH (READUNCOMMITTED) WHERE WholeId = CAST(@wholeId AS uniqueidentifier)
    ORDER BY EventId DESC OFFSET 0 ROWS FETCH NEXT 500 ROWS ONLY) kept);

-- ==== bridgeOver (statements/insert.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsDependencies] (DataTaskId, DependsOnId, Satisfied, OnlyOrders)
SELECT below.DataTaskId, above.DependsOnId, 1, 1 FROM [DataProcessor].[DataTaskRequestsDependencies] below WITH (FORCESEEK)
  CROSS JOIN (SELECT DependsOnId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier)
  ORDER BY DependsOnId DESC OFFSET 0 ROWS FETCH NEXT 10 ROWS ONLY) above
WHERE below.DependsOnId = CAST(@id AS uniqueidentifier) AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (FORCESEEK) WHERE d.DataTaskId = below.DataTaskId AND d.DependsOnId = above.DependsOnId);

-- ==== holdOffPruning (statements/insert.ts) ====

EXEC sp_getapplock N'spillway.enqueuewithparents.dataprocessor.datataskrequests', 'Shared', 'Transaction';

-- ==== insertDependencies (statements/insert.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsDependencies] (DataTaskId, DependsOnId, Satisfied) VALUES (CAST(@v0 AS uniqueidentifier), CAST(@v1 AS uniqueidentifier), 0);

-- ==== insertTasks (statements/insert.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequests] (DataTaskId, CreatedAt, RecordType, Parameters, Priority, MaxAttempts, DueAt, Blocked) VALUES (CAST(@v0 AS uniqueidentifier), SYSDATETIMEOFFSET(), @v1, @v2, @v3, @v4, SYSDATETIMEOFFSET(), 0);

-- ==== recordChanges (statements/insert.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) VALUES (CAST(@v0 AS uniqueidentifier));

-- ==== replaceDependencies (statements/insert.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Blocked = @blocked, SkippedBy = NULL FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
DELETE t FROM [DataProcessor].[DataTaskRequestsDependencies] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

INSERT INTO [DataProcessor].[DataTaskRequestsDependencies] (DataTaskId, DependsOnId, Satisfied) VALUES (CAST(@v0 AS uniqueidentifier), CAST(@v1 AS uniqueidentifier), 0);

INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId) VALUES (CAST(@v0 AS uniqueidentifier));

-- ==== deleteSomeDiscarded (statements/kept-rows.ts) ====

SELECT EntryId FROM [DataProcessor].[DataTaskRequestsKeptEntries] WITH (READCOMMITTEDLOCK, READPAST) WHERE DataTaskId = CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier)
ORDER BY Purpose, EntryId OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY;

DELETE FROM [DataProcessor].[DataTaskRequestsKeptRows] WHERE EntryId = @entry AND Number IN (
  SELECT Number FROM [DataProcessor].[DataTaskRequestsKeptRows] WITH (FORCESEEK) WHERE EntryId = @entry
  ORDER BY Number OFFSET 0 ROWS FETCH NEXT 2000 ROWS ONLY);

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Bytes = CASE WHEN KeptRows > @rows THEN Bytes * (KeptRows - @rows) / KeptRows ELSE 0 END, KeptRows = KeptRows - @rows FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE EntryId = @entry;
DELETE t FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK)
WHERE EntryId = @entry AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsKeptRows] r WITH (FORCESEEK) WHERE r.EntryId = @entry);
COMMIT TRANSACTION;

-- ==== discardKeptEntries (statements/kept-rows.ts) ====

UPDATE t SET DataTaskId = CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Purpose = @purpose;

-- ==== findKeptEntry (statements/kept-rows.ts) ====

SELECT EntryId, Shape, KeptRows FROM [DataProcessor].[DataTaskRequestsKeptEntries] WITH (FORCESEEK)
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Purpose = @purpose
ORDER BY EntryId DESC OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY;

SELECT EntryId, Shape, KeptRows FROM [DataProcessor].[DataTaskRequestsKeptEntries] WITH (FORCESEEK)
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Purpose = @purpose AND EntryId >= @from
ORDER BY EntryId ASC OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY;

-- ==== insertKeptEntry (statements/kept-rows.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsKeptEntries] (DataTaskId, Purpose, Shape)
SELECT CASE WHEN @purpose = 'undo' AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsUndos] WITH (READUNCOMMITTED) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Expired = 1) THEN CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier) ELSE CAST(@id AS uniqueidentifier) END, @purpose, @shape;
SELECT SCOPE_IDENTITY() AS EntryId;
COMMIT TRANSACTION;

-- ==== readKeptShapes (statements/kept-rows.ts) ====

SELECT Shape, SUM(CAST(KeptRows AS bigint)) AS Total FROM [DataProcessor].[DataTaskRequestsKeptEntries] WITH (FORCESEEK)
WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Purpose = @purpose GROUP BY Shape ORDER BY MAX(EntryId) DESC;

-- ==== releaseKeptRows (statements/kept-rows.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Bytes = CASE WHEN KeptRows > @rows THEN Bytes * (KeptRows - @rows) / KeptRows ELSE 0 END, KeptRows = KeptRows - @rows FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE EntryId = @entry;
DELETE t FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK)
WHERE EntryId = @entry AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsKeptRows] r WITH (FORCESEEK) WHERE r.EntryId = @entry);
COMMIT TRANSACTION;

-- ==== saveKeptSize (statements/kept-rows.ts) ====

UPDATE t SET KeptRows = @rows, Bytes = @bytes FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE EntryId = @entry;

-- ==== insertKeys (statements/keys.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsKeys] (KeyHash, Fingerprint, GivenFingerprint, TargetId) VALUES (@v0, @v1, @v2, CAST(@v3 AS uniqueidentifier));

-- ==== readKeys (statements/keys.ts) ====

SELECT KeyHash, Fingerprint, GivenFingerprint, TargetId, CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] x WITH (FORCESEEK) WHERE x.DataTaskId = t.TargetId AND x.DataTaskId IS NOT NULL) OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] x WITH (FORCESEEK) WHERE x.WorkflowId = t.TargetId AND x.WorkflowId IS NOT NULL) OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] x WITH (FORCESEEK) WHERE x.DataTaskId = t.TargetId AND x.DataTaskId IS NOT NULL) OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] x WITH (FORCESEEK) WHERE x.WorkflowId = t.TargetId AND x.WorkflowId IS NOT NULL) THEN 1 ELSE 0 END AS Lives
FROM [DataProcessor].[DataTaskRequestsKeys] t WITH (FORCESEEK) WHERE KeyHash IN (@v0);

DELETE t FROM [DataProcessor].[DataTaskRequestsKeys] t WITH (FORCESEEK) WHERE TargetId IN (CAST(@id0 AS uniqueidentifier)) AND NOT (EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] x WITH (FORCESEEK) WHERE x.DataTaskId = t.TargetId AND x.DataTaskId IS NOT NULL) OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] x WITH (FORCESEEK) WHERE x.WorkflowId = t.TargetId AND x.WorkflowId IS NOT NULL) OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] x WITH (FORCESEEK) WHERE x.DataTaskId = t.TargetId AND x.DataTaskId IS NOT NULL) OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] x WITH (FORCESEEK) WHERE x.WorkflowId = t.TargetId AND x.WorkflowId IS NOT NULL));

-- ==== deleteEntry (statements/ledger.ts) ====

DELETE t FROM [DataProcessor].[DataTaskRequestsLedger] t WITH (FORCESEEK) WHERE KeyHash = @hash;

-- ==== insertEntry (statements/ledger.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsLedger] (KeyHash, Ledger, EntryKey, Content, WrittenAt)
SELECT @hash, @ledger, @key, @content, SYSDATETIMEOFFSET()
WHERE NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsLedger] t WITH (FORCESEEK) WHERE KeyHash = @hash);
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== readEntries (statements/ledger.ts) ====

SELECT KeyHash, Content FROM [DataProcessor].[DataTaskRequestsLedger] t WITH (FORCESEEK) WHERE KeyHash IN (@v0);

-- ==== updateEntry (statements/ledger.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Content = @content, WrittenAt = SYSDATETIMEOFFSET() FROM [DataProcessor].[DataTaskRequestsLedger] t WITH (FORCESEEK) WHERE KeyHash = @hash;
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== listTasks (statements/list.ts) ====

SELECT CAST(CreatedAt AS nvarchar(40)) AS CreatedText, DataTaskId FROM (
  SELECT CreatedAt, DataTaskId FROM (
    SELECT CreatedAt, DataTaskId FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED)
    WHERE CreatedAt <= CAST(@createdAt AS datetimeoffset) AND (CreatedAt < CAST(@createdAt AS datetimeoffset) OR DataTaskId < CAST(@id AS uniqueidentifier))
      AND 1 = 1 AND (t.StartedAt IS NOT NULL OR t.Parked = 1 OR t.WishAt IS NOT NULL OR t.Tuning IS NOT NULL
        OR (t.DueAt > t.CreatedAt AND t.DueAt <= SYSDATETIMEOFFSET())
        OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] c WITH (READCOMMITTEDLOCK, READPAST) WHERE c.DataTaskId = t.DataTaskId))
    ORDER BY CreatedAt DESC, DataTaskId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY) live
  UNION
  SELECT CreatedAt, DataTaskId FROM (
    SELECT CreatedAt, DataTaskId FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (READUNCOMMITTED)
    WHERE CreatedAt <= CAST(@createdAt AS datetimeoffset) AND (CreatedAt < CAST(@createdAt AS datetimeoffset) OR DataTaskId < CAST(@id AS uniqueidentifier))
      AND 1 = 1
    ORDER BY CreatedAt DESC, DataTaskId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY) completed) listed
ORDER BY CreatedAt DESC, DataTaskId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

SELECT CAST(CreatedAt AS nvarchar(40)) AS CreatedText, DataTaskId FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (READUNCOMMITTED)
WHERE CreatedAt <= CAST(@createdAt AS datetimeoffset) AND (CreatedAt < CAST(@createdAt AS datetimeoffset) OR DataTaskId < CAST(@id AS uniqueidentifier))
  AND (CHARINDEX(LOWER(@search), LOWER(Title)) > 0 OR CHARINDEX(LOWER(@search), LOWER(RecordType)) > 0 OR CHARINDEX(LOWER(@search), LOWER(Name)) > 0 OR CHARINDEX(LOWER(@search), LOWER(CAST(DataTaskId AS nvarchar(36)))) > 0 OR CHARINDEX(LOWER(@search), LOWER(CAST(WorkflowId AS nvarchar(36)))) > 0)
ORDER BY CreatedAt DESC, DataTaskId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

WITH claimed AS (
  SELECT r.DataTaskId, COALESCE(r.PartitionOf, r.DataTaskId) AS WholeId FROM [DataProcessor].[DataTaskRequests] r WITH (READUNCOMMITTED)
  WHERE CASE WHEN r.Owner IS NULL THEN 0 WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(r.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 END = 1
    AND r.Owner IS NOT NULL)
SELECT CAST(CreatedAt AS nvarchar(40)) AS CreatedText, DataTaskId FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED)
WHERE DataTaskId IN (SELECT DataTaskId FROM claimed UNION ALL SELECT WholeId FROM claimed)
  AND CreatedAt <= CAST(@createdAt AS datetimeoffset) AND (CreatedAt < CAST(@createdAt AS datetimeoffset) OR DataTaskId < CAST(@id AS uniqueidentifier))
  AND 1 = 1 AND (t.StartedAt IS NOT NULL OR t.Parked = 1 OR t.WishAt IS NOT NULL OR t.Tuning IS NOT NULL
    OR (t.DueAt > t.CreatedAt AND t.DueAt <= SYSDATETIMEOFFSET())
    OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] c WITH (READCOMMITTEDLOCK, READPAST) WHERE c.DataTaskId = t.DataTaskId))
ORDER BY CreatedAt DESC, DataTaskId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

WITH claimed AS (
  SELECT r.DataTaskId, COALESCE(r.PartitionOf, r.DataTaskId) AS WholeId FROM [DataProcessor].[DataTaskRequests] r WITH (READUNCOMMITTED)
  WHERE CASE WHEN r.Owner IS NULL THEN 0 WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(r.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 END = 1
    AND r.Owner IS NOT NULL)
SELECT CAST(CreatedAt AS nvarchar(40)) AS CreatedText, DataTaskId FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED)
WHERE Standing IN ('queued', 'split')
  AND DataTaskId NOT IN (SELECT DataTaskId FROM claimed UNION ALL SELECT WholeId FROM claimed)
  AND CreatedAt <= CAST(@createdAt AS datetimeoffset) AND (CreatedAt < CAST(@createdAt AS datetimeoffset) OR DataTaskId < CAST(@id AS uniqueidentifier))
  AND 1 = 1 AND (t.StartedAt IS NOT NULL OR t.Parked = 1 OR t.WishAt IS NOT NULL OR t.Tuning IS NOT NULL
    OR (t.DueAt > t.CreatedAt AND t.DueAt <= SYSDATETIMEOFFSET())
    OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] c WITH (READCOMMITTEDLOCK, READPAST) WHERE c.DataTaskId = t.DataTaskId))
ORDER BY CreatedAt DESC, DataTaskId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

-- ==== lockMigrations (statements/migrations.ts) ====

UPDATE t SET Stage = Stage FROM [DataProcessor].[DataTaskRequestsMigrations] t WITH (FORCESEEK) WHERE NameKey = '*';

-- ==== readMigrations (statements/migrations.ts) ====

SELECT m.NameKey, m.Name, m.Stage, m.DataTaskId, m.Follows, m.Code, m.WorkedAt, m.Undone, u.Standing, u.UndoTaskId,
  r.RejectedCount, COALESCE(m.SkippedAt, r.FinishedAt) AS FinishedAt
FROM [DataProcessor].[DataTaskRequestsMigrations] m LEFT JOIN [DataProcessor].[DataTaskRequestsReceipts] r WITH (FORCESEEK) ON r.DataTaskId = m.DataTaskId
  LEFT JOIN [DataProcessor].[DataTaskRequestsUndos] u WITH (READUNCOMMITTED)
  ON u.DataTaskId = m.DataTaskId AND u.Expired = 0 AND u.Standing IN ('kept', 'undoing')
WHERE m.NameKey > '*' ORDER BY m.NameKey;

-- ==== readVerified (statements/migrations.ts) ====

SELECT Verified FROM [DataProcessor].[DataTaskRequestsMigrations] WITH (FORCESEEK) WHERE NameKey = @key AND DataTaskId = CAST(@taskId AS uniqueidentifier) AND Stage <> 'skipped';

-- ==== replaceMigration (statements/migrations.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE t FROM [DataProcessor].[DataTaskRequestsMigrations] t WITH (FORCESEEK) WHERE NameKey = @key;
INSERT INTO [DataProcessor].[DataTaskRequestsMigrations] (NameKey, Name, Stage, DataTaskId, Follows, Code, WorkedAt, SkippedAt)
  VALUES (@key, @name, @stage, CAST(@taskId AS uniqueidentifier), @follows, @code, @workedAt, NULL);
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE t FROM [DataProcessor].[DataTaskRequestsMigrations] t WITH (FORCESEEK) WHERE NameKey = @key;
INSERT INTO [DataProcessor].[DataTaskRequestsMigrations] (NameKey, Name, Stage, DataTaskId, Follows, Code, WorkedAt, SkippedAt)
  VALUES (@key, @name, @stage, CAST(@taskId AS uniqueidentifier), @follows, @code, @workedAt, SYSDATETIMEOFFSET());
COMMIT TRANSACTION;

-- ==== saveFollows (statements/migrations.ts) ====

UPDATE t SET Follows = @follows FROM [DataProcessor].[DataTaskRequestsMigrations] t WITH (FORCESEEK) WHERE NameKey = @key;

-- ==== saveNotWorked (statements/migrations.ts) ====

UPDATE [DataProcessor].[DataTaskRequestsMigrations] SET Stage = 'enqueued', WorkedAt = NULL
WHERE DataTaskId = CAST(@taskId AS uniqueidentifier) AND Stage = 'working' AND WorkedAt = @startedAt;

-- ==== saveStage (statements/migrations.ts) ====

UPDATE t SET Stage = @stage, Verified = @verified FROM [DataProcessor].[DataTaskRequestsMigrations] t WITH (FORCESEEK) WHERE NameKey = @key AND DataTaskId = CAST(@taskId AS uniqueidentifier) AND Stage <> 'skipped';

-- ==== saveUndone (statements/migrations.ts) ====

SELECT NameKey, Uncovered FROM [DataProcessor].[DataTaskRequestsMigrations] WITH (READUNCOMMITTED) WHERE DataTaskId = CAST(@taskId AS uniqueidentifier);

UPDATE t SET Undone = 'partly' FROM [DataProcessor].[DataTaskRequestsMigrations] t WITH (FORCESEEK) WHERE NameKey = @key AND DataTaskId = CAST(@taskId AS uniqueidentifier);

-- ==== saveWorking (statements/migrations.ts) ====

UPDATE t SET Stage = 'working', Code = @code, WorkedAt = @workedAt, Undone = NULL, Uncovered = 1 FROM [DataProcessor].[DataTaskRequestsMigrations] t WITH (FORCESEEK) WHERE NameKey = @key AND DataTaskId = CAST(@taskId AS uniqueidentifier) AND Stage <> 'skipped';

-- ==== readParentResults (statements/parents.ts) ====

SELECT d.DependsOnId, COALESCE(o.Result, d.ParentResult) AS Result FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (FORCESEEK)
  LEFT JOIN [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) ON o.DataTaskId = d.DependsOnId
WHERE d.DataTaskId = CAST(@id AS uniqueidentifier) AND COALESCE(o.Result, d.ParentResult) IS NOT NULL;

-- ==== readParents (statements/parents.ts) ====

SELECT d.DependsOnId, CASE WHEN c.WorkflowId IS NOT NULL THEN COALESCE(p.Name, o.Name, d.ParentName) END AS Name,
  p.Standing, COALESCE(o.NotNeeded, d.ParentNotNeeded) AS NotNeeded,
  CASE WHEN (p.Standing NOT IN ('failed', 'skipped', 'cancelled') OR EXISTS (
    SELECT 1 FROM [DataProcessor].[DataTaskRequests] part WITH (READUNCOMMITTED)
    WHERE part.PartitionOf = p.DataTaskId AND part.PartitionOf IS NOT NULL AND part.Standing IN ('queued', 'paused'))) THEN 1 ELSE 0 END AS HasWorkLeft,
  CASE WHEN p.DataTaskId IS NULL THEN 0 WHEN (APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(p.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 OR EXISTS (
    SELECT 1 FROM [DataProcessor].[DataTaskRequests] part WITH (READUNCOMMITTED)
    WHERE part.PartitionOf = p.DataTaskId AND part.PartitionOf IS NOT NULL AND APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(part.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0)) THEN 1 ELSE 0 END AS Locked,
  LEN(COALESCE(o.Result, d.ParentResult)) AS ResultLength, p.SkippedBy
FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (FORCESEEK)
  LEFT JOIN [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) ON o.DataTaskId = d.DependsOnId
  JOIN [DataProcessor].[DataTaskRequests] c WITH (READUNCOMMITTED) ON c.DataTaskId = d.DataTaskId
  LEFT JOIN [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED) ON p.DataTaskId = d.DependsOnId
WHERE d.DataTaskId = CAST(@id AS uniqueidentifier) AND d.OnlyOrders IS NULL AND (d.Satisfied = 0 OR p.DataTaskId IS NULL)
  AND COALESCE(p.PartitionOf, o.PartitionOf, d.DependsOnId) <> CAST(@id AS uniqueidentifier);

-- ==== readChangedBySiblings (statements/read.ts) ====

SELECT DataTaskId, CompletedCount FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK)
WHERE PartitionOf = CAST(@wholeId AS uniqueidentifier) AND PartitionOf IS NOT NULL;

SELECT DataTaskId, CompletedCount FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (FORCESEEK)
WHERE PartitionOf = CAST(@wholeId AS uniqueidentifier) AND PartitionOf IS NOT NULL;

-- ==== readDependencies (statements/read.ts) ====

SELECT DataTaskId, DependsOnId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (FORCESEEK)
WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));

SELECT DataTaskId, DependsOnId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (FORCESEEK)
WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Satisfied = 0;

-- ==== readTasks (statements/read.ts) ====

SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, Standing, SourceExhausted, PageLimit, LastError, LastErrorPhase, LastErrorDetail, Owner, TraceParent,
  SkippedBy, Wish, Basis, Positions, Tuning, HeldBecause, TurnHash, Parked,
  CreatedAt AS CreatedAt, StartedAt AS StartedAt, ScheduledFor AS ScheduledFor, DueAt AS DueAt, CheckpointAt AS CheckpointAt, LastErrorAt AS LastErrorAt, WishAt AS WishAt, SYSDATETIMEOFFSET() AS ReadAt, CASE WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(t.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END AS Locked
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND DataTaskId IS NOT NULL;

SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, 'completed' AS Standing, CreatedAt AS CreatedAt, StartedAt AS StartedAt, CheckpointAt AS CheckpointAt, FinishedAt AS FinishedAt, SYSDATETIMEOFFSET() AS ReadAt FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND DataTaskId IS NOT NULL;

SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, Standing, SourceExhausted, PageLimit, LastError, LastErrorPhase, LastErrorDetail, Owner, TraceParent,
  SkippedBy, Wish, Basis, Positions, Tuning, HeldBecause, TurnHash, Parked,
  CreatedAt AS CreatedAt, StartedAt AS StartedAt, ScheduledFor AS ScheduledFor, DueAt AS DueAt, CheckpointAt AS CheckpointAt, LastErrorAt AS LastErrorAt, WishAt AS WishAt, SYSDATETIMEOFFSET() AS ReadAt, CASE WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(t.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END AS Locked
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE WorkflowId IN (CAST(@id0 AS uniqueidentifier)) AND WorkflowId IS NOT NULL;

SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, 'completed' AS Standing, CreatedAt AS CreatedAt, StartedAt AS StartedAt, CheckpointAt AS CheckpointAt, FinishedAt AS FinishedAt, SYSDATETIMEOFFSET() AS ReadAt FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (FORCESEEK) WHERE WorkflowId IN (CAST(@id0 AS uniqueidentifier)) AND WorkflowId IS NOT NULL;

SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, Standing, SourceExhausted, PageLimit, LastError, LastErrorPhase, LastErrorDetail, Owner, TraceParent,
  SkippedBy, Wish, Basis, Positions, Tuning, HeldBecause, TurnHash, Parked,
  CreatedAt AS CreatedAt, StartedAt AS StartedAt, ScheduledFor AS ScheduledFor, DueAt AS DueAt, CheckpointAt AS CheckpointAt, LastErrorAt AS LastErrorAt, WishAt AS WishAt, SYSDATETIMEOFFSET() AS ReadAt, CASE WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(t.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END AS Locked
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL;

SELECT DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result, 'completed' AS Standing, CreatedAt AS CreatedAt, StartedAt AS StartedAt, CheckpointAt AS CheckpointAt, FinishedAt AS FinishedAt, SYSDATETIMEOFFSET() AS ReadAt FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (FORCESEEK) WHERE PartitionOf IN (CAST(@id0 AS uniqueidentifier)) AND PartitionOf IS NOT NULL;

-- ==== readReceipts (statements/receipts.ts) ====

SELECT DataTaskId, RecordType, Parameters, ReadCount, CompletedCount, RejectedCount, DroppedCount, FinishedAt FROM [DataProcessor].[DataTaskRequestsReceipts] WITH (FORCESEEK)
WHERE RecordType = @recordType ORDER BY FinishedAt DESC;

-- ==== readRunsWith (statements/receipts.ts) ====

SELECT RecordType, Parameters, FinishedAt FROM [DataProcessor].[DataTaskRequestsReceipts] WHERE RecordType LIKE @pattern AND CHARINDEX(@text, Parameters) > 0
UNION ALL SELECT RecordType, Parameters, NULL FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED) WHERE RecordType LIKE @pattern AND CHARINDEX(@text, Parameters) > 0;

-- ==== readTime (statements/receipts.ts) ====

SELECT SYSDATETIMEOFFSET() AS ReadAt;

-- ==== countOnWhole (statements/rejections.ts) ====

UPDATE [DataProcessor].[DataTaskRequests] SET RejectedCount = RejectedCount + @added WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier);

-- ==== deleteSomeRejections (statements/rejections.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE FROM [DataProcessor].[DataTaskRequestsRejections] WHERE RejectionId IN (
  SELECT RejectionId FROM [DataProcessor].[DataTaskRequestsRejections] WITH (FORCESEEK)
  WHERE WholeId = CAST(@wholeId AS uniqueidentifier) AND CAST(@id AS uniqueidentifier) IN (WholeId, DataTaskId)
  ORDER BY RejectionId OFFSET 0 ROWS FETCH NEXT 2000 ROWS ONLY);
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== insertRejections (statements/rejections.ts) ====

DELETE t FROM [DataProcessor].[DataTaskRequestsRejections] t WITH (FORCESEEK) WHERE RejectionId IN (@v0);

INSERT INTO [DataProcessor].[DataTaskRequestsRejections] (WholeId, DataTaskId, Position, Record, Error) VALUES (CAST(@v0 AS uniqueidentifier), CAST(@v0 AS uniqueidentifier), @v1, @v2, @v3);

SELECT RejectedCount FROM [DataProcessor].[DataTaskRequests] WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier);

INSERT INTO [DataProcessor].[DataTaskRequestsRejections] (WholeId, DataTaskId, Position, Record, Error) VALUES (CAST(@v0 AS uniqueidentifier), CAST(@v1 AS uniqueidentifier), @v2, @v3, @v4);

-- ==== listRejections (statements/rejections.ts) ====

SELECT RejectionId, Position, Record, Error FROM [DataProcessor].[DataTaskRequestsRejections] WITH (READCOMMITTEDLOCK, READPAST)
WHERE WholeId = CAST(@wholeId AS uniqueidentifier) AND RejectionId > @after
ORDER BY RejectionId OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

SELECT RejectionId, Position, Record, Error FROM [DataProcessor].[DataTaskRequestsRejections] WITH (READCOMMITTEDLOCK, READPAST)
WHERE WholeId = CAST(@wholeId AS uniqueidentifier) AND RejectionId > @after
  AND DataTaskId = CAST(@id AS uniqueidentifier)
ORDER BY RejectionId OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

-- ==== readLastRejectionId (statements/rejections.ts) ====

SELECT MAX(RejectionId) AS LastId FROM [DataProcessor].[DataTaskRequestsRejections] WITH (FORCESEEK) WHERE WholeId = CAST(@wholeId AS uniqueidentifier);

-- ==== releaseHandlers (statements/release.ts) ====

SELECT h.DataTaskId FROM [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED)
WHERE h.RunsWhen IS NOT NULL AND h.Blocked = 1 AND h.SourceExhausted = 0
  AND h.WorkflowId IN (
  SELECT c.WorkflowId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
    JOIN [DataProcessor].[DataTaskRequests] c WITH (READUNCOMMITTED) ON c.DataTaskId = d.DataTaskId WHERE d.DependsOnId IN (@changed)
  UNION
  SELECT c.WorkflowId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
    JOIN [DataProcessor].[DataTaskRequests] c WITH (READUNCOMMITTED) ON c.DataTaskId = d.DataTaskId WHERE d.DataTaskId IN (@changed))
  AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] u WITH (READUNCOMMITTED) JOIN [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED) ON p.DataTaskId = u.DependsOnId
  WHERE u.DataTaskId = h.DataTaskId AND u.Satisfied = 0 AND (p.Standing NOT IN ('failed', 'skipped', 'cancelled') OR EXISTS (
      SELECT 1 FROM [DataProcessor].[DataTaskRequests] part WITH (READUNCOMMITTED)
      WHERE part.PartitionOf = p.DataTaskId AND part.PartitionOf IS NOT NULL AND part.Standing IN ('queued', 'paused'))));

UPDATE t SET Blocked = 0, SkippedBy = NULL, DueAt = CASE WHEN DueAt > SYSDATETIMEOFFSET() THEN DueAt ELSE SYSDATETIMEOFFSET() END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Blocked = 1 AND SourceExhausted = 0;

-- ==== releaseReady (statements/release.ts) ====

SELECT DataTaskId, SourceExhausted FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Blocked = 1 AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] u WITH (FORCESEEK) WHERE u.DataTaskId = t.DataTaskId AND u.Satisfied = 0);

UPDATE t SET Blocked = 0, SkippedBy = NULL, DueAt = CASE WHEN DueAt > SYSDATETIMEOFFSET() THEN DueAt ELSE SYSDATETIMEOFFSET() END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK)
WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND SourceExhausted = 0 AND Blocked = 1 AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] u WITH (FORCESEEK) WHERE u.DataTaskId = t.DataTaskId AND u.Satisfied = 0);

-- ==== satisfy (statements/release.ts) ====

UPDATE t SET Satisfied = 1 FROM [DataProcessor].[DataTaskRequestsDependencies] t WITH (FORCESEEK) WHERE DependsOnId = CAST(@parent AS uniqueidentifier) AND DataTaskId IN (CAST(@id0 AS uniqueidentifier));

-- ==== listStates (statements/saved-states.ts) ====

SELECT u.TurnHash, u.RecordType, u.ExclusiveKey, u.SavedState, u.SavedAt, u.SavedBy, u.HolderId, CASE WHEN h.Standing = 'failed' THEN 'failing' WHEN h.Standing = 'paused' THEN 'held'
  WHEN h.Standing = 'queued' AND h.DueAt > SYSDATETIMEOFFSET() THEN 'held' END AS Trouble
FROM [DataProcessor].[DataTaskRequestsTurns] u LEFT JOIN [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED) ON h.DataTaskId = u.HolderId
WHERE u.SavedState IS NOT NULL
ORDER BY u.RecordType, u.ExclusiveKey, u.TurnHash OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

SELECT u.TurnHash, u.RecordType, u.ExclusiveKey, u.SavedState, u.SavedAt, u.SavedBy, u.HolderId, CASE WHEN h.Standing = 'failed' THEN 'failing' WHEN h.Standing = 'paused' THEN 'held'
  WHEN h.Standing = 'queued' AND h.DueAt > SYSDATETIMEOFFSET() THEN 'held' END AS Trouble
FROM [DataProcessor].[DataTaskRequestsTurns] u LEFT JOIN [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED) ON h.DataTaskId = u.HolderId
WHERE CASE WHEN h.Standing = 'failed' THEN 'failing' WHEN h.Standing = 'paused' THEN 'held'
  WHEN h.Standing = 'queued' AND h.DueAt > SYSDATETIMEOFFSET() THEN 'held' END = @state AND LOWER(u.RecordType) = LOWER(@recordType) AND (CHARINDEX(LOWER(@search), LOWER(u.RecordType)) > 0 OR CHARINDEX(LOWER(@search), LOWER(u.ExclusiveKey)) > 0) AND u.SavedAt < CAST(@savedBefore AS datetimeoffset) AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsTurns] a WITH (READUNCOMMITTED) WHERE a.TurnHash = @after AND (a.RecordType < u.RecordType
      OR (a.RecordType = u.RecordType AND (a.ExclusiveKey < u.ExclusiveKey
          OR (a.ExclusiveKey = u.ExclusiveKey AND a.TurnHash < u.TurnHash)))))
ORDER BY u.RecordType, u.ExclusiveKey, u.TurnHash OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

-- ==== readState (statements/saved-states.ts) ====

SELECT SavedState FROM [DataProcessor].[DataTaskRequestsTurns] WITH (FORCESEEK) WHERE TurnHash = @hash AND SavedState IS NOT NULL;

-- ==== replaceState (statements/saved-states.ts) ====

UPDATE t SET SavedState = @state, StateVersion = StateVersion + 1, SavedBy = NULL, SavedAt = SYSDATETIMEOFFSET(), HolderId = NULL FROM [DataProcessor].[DataTaskRequestsTurns] t WITH (FORCESEEK) WHERE TurnHash = @hash;

-- ==== readLastSuccess (statements/scheduled-runs.ts) ====

SELECT DataTaskId AS Id, 'completed' AS Outcome, CreatedAt FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (READUNCOMMITTED) WHERE RecordType = @name AND ScheduledFor IS NOT NULL AND PartitionOf IS NULL AND WorkflowId IS NULL ORDER BY CreatedAt DESC OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY;

SELECT WorkflowId AS Id, 'completed' AS Outcome, CreatedAt FROM [DataProcessor].[DataTaskRequestsWorkflows] w WITH (READUNCOMMITTED)
WHERE Name = @name AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] m WITH (READUNCOMMITTED)
  WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL AND 1 = 1) AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] m WITH (READUNCOMMITTED)
  WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL AND 1 = 1) ORDER BY CreatedAt DESC OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY;

-- ==== readStoppedRuns (statements/scheduled-runs.ts) ====

SELECT DataTaskId AS Id, Standing AS Outcome, CreatedAt FROM [DataProcessor].[DataTaskRequests] WITH (READUNCOMMITTED)
WHERE RecordType = @name AND ScheduledFor IS NOT NULL AND PartitionOf IS NULL AND WorkflowId IS NULL AND CreatedAt > CAST(@since AS datetimeoffset) AND Standing IN ('failed', 'cancelled') ORDER BY CreatedAt DESC OFFSET 0 ROWS FETCH NEXT 1000 ROWS ONLY;

SELECT WorkflowId AS Id, CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] m WITH (READUNCOMMITTED)
  WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL AND m.Standing = 'failed') THEN 'failed' ELSE 'cancelled' END AS Outcome, CreatedAt
FROM [DataProcessor].[DataTaskRequestsWorkflows] w WITH (READUNCOMMITTED)
WHERE Name = @name AND CreatedAt > CAST(@since AS datetimeoffset) AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] m WITH (READUNCOMMITTED)
  WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL AND 1 = 1)
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] m WITH (READUNCOMMITTED)
  WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL AND (m.Standing NOT IN ('failed', 'skipped', 'cancelled') OR EXISTS (
      SELECT 1 FROM [DataProcessor].[DataTaskRequests] part WITH (READUNCOMMITTED)
      WHERE part.PartitionOf = m.DataTaskId AND part.PartitionOf IS NOT NULL AND part.Standing IN ('queued', 'paused')))) ORDER BY CreatedAt DESC OFFSET 0 ROWS FETCH NEXT 1000 ROWS ONLY;

-- ==== rememberSuccesses (statements/scheduled-runs.ts) ====

SELECT o.RecordType, w.Name, MAX(COALESCE(w.CreatedAt, o.CreatedAt)) AS CreatedAt FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK)
  LEFT JOIN [DataProcessor].[DataTaskRequestsWorkflows] w WITH (READUNCOMMITTED) ON w.WorkflowId = o.WorkflowId
WHERE o.DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND o.PartitionOf IS NULL
  AND (w.Name IS NOT NULL OR (o.WorkflowId IS NULL AND o.ScheduledFor IS NOT NULL))
GROUP BY o.RecordType, w.Name;

UPDATE [DataProcessor].[DataTaskRequestsMarks] SET SucceededAt = CAST(@at AS datetimeoffset) WHERE Name = @name AND (SucceededAt IS NULL OR SucceededAt < CAST(@at AS datetimeoffset));

-- ==== recheckBlocked (statements/settle.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsChanges] (DataTaskId)
SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (READCOMMITTEDLOCK, READPAST) WHERE Blocked = 1;

-- ==== settleChanges (statements/settle.ts) ====

SELECT ChangeId FROM [DataProcessor].[DataTaskRequestsChanges] WITH (READCOMMITTEDLOCK, READPAST) ORDER BY ChangeId OFFSET 0 ROWS FETCH NEXT 1000 ROWS ONLY;

SELECT d.DataTaskId, d.DependsOnId, CASE WHEN d.Satisfied = 0 AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (READCOMMITTEDLOCK, READPAST) WHERE o.DataTaskId = d.DependsOnId) THEN 1 ELSE 0 END AS NewlyMet
FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST) WHERE d.DependsOnId IN (SELECT x.DataTaskId FROM [DataProcessor].[DataTaskRequestsChanges] x WITH (READCOMMITTEDLOCK, READPAST) WHERE x.ChangeId BETWEEN @first AND @last) UNION
SELECT d.DataTaskId, d.DependsOnId, CASE WHEN d.Satisfied = 0 AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (READCOMMITTEDLOCK, READPAST) WHERE o.DataTaskId = d.DependsOnId) THEN 1 ELSE 0 END AS NewlyMet
FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST) WHERE d.DataTaskId IN (SELECT x.DataTaskId FROM [DataProcessor].[DataTaskRequestsChanges] x WITH (READCOMMITTEDLOCK, READPAST) WHERE x.ChangeId BETWEEN @first AND @last);

UPDATE t SET Satisfied = 1 FROM [DataProcessor].[DataTaskRequestsDependencies] t WITH (FORCESEEK) WHERE DependsOnId = CAST(@parent AS uniqueidentifier) AND DataTaskId IN (CAST(@id0 AS uniqueidentifier));

SELECT DataTaskId, SourceExhausted FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Blocked = 1 AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] u WITH (FORCESEEK) WHERE u.DataTaskId = t.DataTaskId AND u.Satisfied = 0);

UPDATE t SET Blocked = 0, SkippedBy = NULL, DueAt = CASE WHEN DueAt > SYSDATETIMEOFFSET() THEN DueAt ELSE SYSDATETIMEOFFSET() END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK)
WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND SourceExhausted = 0 AND Blocked = 1 AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] u WITH (FORCESEEK) WHERE u.DataTaskId = t.DataTaskId AND u.Satisfied = 0);

SELECT d.DataTaskId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
  JOIN [DataProcessor].[DataTaskRequests] child WITH (FORCESEEK) ON child.DataTaskId = d.DataTaskId AND child.RunsWhen IS NULL
  LEFT JOIN [DataProcessor].[DataTaskRequests] parent WITH (FORCESEEK) ON parent.DataTaskId = d.DependsOnId
  LEFT JOIN [DataProcessor].[DataTaskRequests] cause WITH (FORCESEEK) ON cause.DataTaskId = child.SkippedBy
WHERE d.DependsOnId IN (SELECT x.DataTaskId FROM [DataProcessor].[DataTaskRequestsChanges] x WITH (READCOMMITTEDLOCK, READPAST) WHERE x.ChangeId BETWEEN @first AND @last) AND (
    (child.SkippedBy IS NULL AND d.Satisfied = 0
      AND (parent.SkippedBy IS NOT NULL OR CASE
        WHEN parent.DataTaskId IS NULL THEN
        CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = d.DependsOnId) THEN 0 ELSE 1 END
        WHEN parent.Wish = 'cancel' OR parent.Attempts >= parent.MaxAttempts OR parent.Halted = 1 THEN 1
        ELSE 0 END = 1))
    OR (child.SkippedBy IS NOT NULL AND CASE
      WHEN cause.DataTaskId IS NULL THEN
      CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = child.SkippedBy) THEN 0 ELSE 1 END
      WHEN cause.Wish = 'cancel' OR cause.Attempts >= cause.MaxAttempts OR cause.Halted = 1 THEN 1
      ELSE 0 END = 0)
    OR (child.SkippedBy <> d.DependsOnId AND d.Satisfied = 0
      AND (parent.DataTaskId IS NULL OR (cause.DataTaskId IS NULL AND parent.SkippedBy IS NULL))))
UNION
SELECT d.DataTaskId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
  JOIN [DataProcessor].[DataTaskRequests] child WITH (FORCESEEK) ON child.DataTaskId = d.DataTaskId AND child.RunsWhen IS NULL
  LEFT JOIN [DataProcessor].[DataTaskRequests] parent WITH (FORCESEEK) ON parent.DataTaskId = d.DependsOnId
  LEFT JOIN [DataProcessor].[DataTaskRequests] cause WITH (FORCESEEK) ON cause.DataTaskId = child.SkippedBy
WHERE d.DataTaskId IN (SELECT x.DataTaskId FROM [DataProcessor].[DataTaskRequestsChanges] x WITH (READCOMMITTEDLOCK, READPAST) WHERE x.ChangeId BETWEEN @first AND @last) AND (
    (child.SkippedBy IS NULL AND d.Satisfied = 0
      AND (parent.SkippedBy IS NOT NULL OR CASE
        WHEN parent.DataTaskId IS NULL THEN
        CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = d.DependsOnId) THEN 0 ELSE 1 END
        WHEN parent.Wish = 'cancel' OR parent.Attempts >= parent.MaxAttempts OR parent.Halted = 1 THEN 1
        ELSE 0 END = 1))
    OR (child.SkippedBy IS NOT NULL AND CASE
      WHEN cause.DataTaskId IS NULL THEN
      CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = child.SkippedBy) THEN 0 ELSE 1 END
      WHEN cause.Wish = 'cancel' OR cause.Attempts >= cause.MaxAttempts OR cause.Halted = 1 THEN 1
      ELSE 0 END = 0)
    OR (child.SkippedBy <> d.DependsOnId AND d.Satisfied = 0
      AND (parent.DataTaskId IS NULL OR (cause.DataTaskId IS NULL AND parent.SkippedBy IS NULL))));

SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (READCOMMITTEDLOCK, READPAST) WHERE DependsOnId IN (CAST(@id0 AS uniqueidentifier)) AND Satisfied = 0;

SELECT d.DataTaskId, d.DependsOnId, child.SkippedBy, parent.SkippedBy AS ParentSkippedBy,
  CASE
  WHEN parent.DataTaskId IS NULL THEN
  CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = d.DependsOnId) THEN 0 ELSE 1 END
  WHEN parent.Wish = 'cancel' OR parent.Attempts >= parent.MaxAttempts OR parent.Halted = 1 THEN 1
  ELSE 0 END AS ParentBroken
FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
  JOIN [DataProcessor].[DataTaskRequests] child WITH (FORCESEEK) ON child.DataTaskId = d.DataTaskId AND child.RunsWhen IS NULL
  LEFT JOIN [DataProcessor].[DataTaskRequests] parent WITH (FORCESEEK) ON parent.DataTaskId = d.DependsOnId WHERE d.DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND d.Satisfied = 0 AND child.Blocked = 1;

UPDATE t SET SkippedBy = CAST(@cause AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Blocked = 1;

SELECT h.DataTaskId FROM [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED)
WHERE h.RunsWhen IS NOT NULL AND h.Blocked = 1 AND h.SourceExhausted = 0
  AND h.WorkflowId IN (
  SELECT c.WorkflowId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
    JOIN [DataProcessor].[DataTaskRequests] c WITH (READUNCOMMITTED) ON c.DataTaskId = d.DataTaskId WHERE d.DependsOnId IN (SELECT x.DataTaskId FROM [DataProcessor].[DataTaskRequestsChanges] x WITH (READCOMMITTEDLOCK, READPAST) WHERE x.ChangeId BETWEEN @first AND @last)
  UNION
  SELECT c.WorkflowId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
    JOIN [DataProcessor].[DataTaskRequests] c WITH (READUNCOMMITTED) ON c.DataTaskId = d.DataTaskId WHERE d.DataTaskId IN (SELECT x.DataTaskId FROM [DataProcessor].[DataTaskRequestsChanges] x WITH (READCOMMITTEDLOCK, READPAST) WHERE x.ChangeId BETWEEN @first AND @last))
  AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequestsDependencies] u WITH (READUNCOMMITTED) JOIN [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED) ON p.DataTaskId = u.DependsOnId
  WHERE u.DataTaskId = h.DataTaskId AND u.Satisfied = 0 AND (p.Standing NOT IN ('failed', 'skipped', 'cancelled') OR EXISTS (
      SELECT 1 FROM [DataProcessor].[DataTaskRequests] part WITH (READUNCOMMITTED)
      WHERE part.PartitionOf = p.DataTaskId AND part.PartitionOf IS NOT NULL AND part.Standing IN ('queued', 'paused'))));

UPDATE t SET Blocked = 0, SkippedBy = NULL, DueAt = CASE WHEN DueAt > SYSDATETIMEOFFSET() THEN DueAt ELSE SYSDATETIMEOFFSET() END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Blocked = 1 AND SourceExhausted = 0;

DELETE FROM [DataProcessor].[DataTaskRequestsChanges] WITH (READCOMMITTEDLOCK, READPAST) WHERE ChangeId BETWEEN @first AND @last;

-- ==== rewriteSkips (statements/skips.ts) ====

SELECT DataTaskId FROM [DataProcessor].[DataTaskRequestsDependencies] WITH (READCOMMITTEDLOCK, READPAST) WHERE DependsOnId IN (CAST(@id0 AS uniqueidentifier)) AND Satisfied = 0;

SELECT d.DataTaskId, d.DependsOnId, child.SkippedBy, parent.SkippedBy AS ParentSkippedBy,
  CASE
  WHEN parent.DataTaskId IS NULL THEN
  CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = d.DependsOnId) THEN 0 ELSE 1 END
  WHEN parent.Wish = 'cancel' OR parent.Attempts >= parent.MaxAttempts OR parent.Halted = 1 THEN 1
  ELSE 0 END AS ParentBroken
FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
  JOIN [DataProcessor].[DataTaskRequests] child WITH (FORCESEEK) ON child.DataTaskId = d.DataTaskId AND child.RunsWhen IS NULL
  LEFT JOIN [DataProcessor].[DataTaskRequests] parent WITH (FORCESEEK) ON parent.DataTaskId = d.DependsOnId WHERE d.DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND d.Satisfied = 0 AND child.Blocked = 1;

UPDATE t SET SkippedBy = CAST(@cause AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND Blocked = 1;

-- ==== selectStaleSkips (statements/skips.ts) ====

SELECT d.DataTaskId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
  JOIN [DataProcessor].[DataTaskRequests] child WITH (FORCESEEK) ON child.DataTaskId = d.DataTaskId AND child.RunsWhen IS NULL
  LEFT JOIN [DataProcessor].[DataTaskRequests] parent WITH (FORCESEEK) ON parent.DataTaskId = d.DependsOnId
  LEFT JOIN [DataProcessor].[DataTaskRequests] cause WITH (FORCESEEK) ON cause.DataTaskId = child.SkippedBy
WHERE d.DependsOnId IN (@changed) AND (
    (child.SkippedBy IS NULL AND d.Satisfied = 0
      AND (parent.SkippedBy IS NOT NULL OR CASE
        WHEN parent.DataTaskId IS NULL THEN
        CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = d.DependsOnId) THEN 0 ELSE 1 END
        WHEN parent.Wish = 'cancel' OR parent.Attempts >= parent.MaxAttempts OR parent.Halted = 1 THEN 1
        ELSE 0 END = 1))
    OR (child.SkippedBy IS NOT NULL AND CASE
      WHEN cause.DataTaskId IS NULL THEN
      CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = child.SkippedBy) THEN 0 ELSE 1 END
      WHEN cause.Wish = 'cancel' OR cause.Attempts >= cause.MaxAttempts OR cause.Halted = 1 THEN 1
      ELSE 0 END = 0)
    OR (child.SkippedBy <> d.DependsOnId AND d.Satisfied = 0
      AND (parent.DataTaskId IS NULL OR (cause.DataTaskId IS NULL AND parent.SkippedBy IS NULL))))
UNION
SELECT d.DataTaskId FROM [DataProcessor].[DataTaskRequestsDependencies] d WITH (READCOMMITTEDLOCK, READPAST)
  JOIN [DataProcessor].[DataTaskRequests] child WITH (FORCESEEK) ON child.DataTaskId = d.DataTaskId AND child.RunsWhen IS NULL
  LEFT JOIN [DataProcessor].[DataTaskRequests] parent WITH (FORCESEEK) ON parent.DataTaskId = d.DependsOnId
  LEFT JOIN [DataProcessor].[DataTaskRequests] cause WITH (FORCESEEK) ON cause.DataTaskId = child.SkippedBy
WHERE d.DataTaskId IN (@changed) AND (
    (child.SkippedBy IS NULL AND d.Satisfied = 0
      AND (parent.SkippedBy IS NOT NULL OR CASE
        WHEN parent.DataTaskId IS NULL THEN
        CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = d.DependsOnId) THEN 0 ELSE 1 END
        WHEN parent.Wish = 'cancel' OR parent.Attempts >= parent.MaxAttempts OR parent.Halted = 1 THEN 1
        ELSE 0 END = 1))
    OR (child.SkippedBy IS NOT NULL AND CASE
      WHEN cause.DataTaskId IS NULL THEN
      CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (FORCESEEK) WHERE o.DataTaskId = child.SkippedBy) THEN 0 ELSE 1 END
      WHEN cause.Wish = 'cancel' OR cause.Attempts >= cause.MaxAttempts OR cause.Halted = 1 THEN 1
      ELSE 0 END = 0)
    OR (child.SkippedBy <> d.DependsOnId AND d.Satisfied = 0
      AND (parent.DataTaskId IS NULL OR (cause.DataTaskId IS NULL AND parent.SkippedBy IS NULL))));

-- ==== moveTick (statements/ticks.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsMarks] (Name, MarkedAt, Schedules)
SELECT @name, @at, @schedules WHERE NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsMarks] WHERE Name = @name);
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE [DataProcessor].[DataTaskRequestsMarks] SET MarkedAt = @at, Schedules = @schedules WHERE Name = @name AND MarkedAt = @from;
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== noteLastId (statements/ticks.ts) ====

UPDATE [DataProcessor].[DataTaskRequestsMarks] SET LastId = CAST(@id AS uniqueidentifier), Missed = NULL WHERE Name = @name;

-- ==== noteMissed (statements/ticks.ts) ====

UPDATE [DataProcessor].[DataTaskRequestsMarks] SET Missed = @why WHERE Name = @name;

-- ==== pauseTicks (statements/ticks.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsMarks] (Name, MarkedAt) SELECT @name, @now WHERE NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsMarks] WHERE Name = @name);
UPDATE [DataProcessor].[DataTaskRequestsMarks] SET MarkedAt = CASE WHEN Paused = 1 THEN @now ELSE MarkedAt END, Paused = @paused WHERE Name = @name;
COMMIT TRANSACTION;

-- ==== readTicks (statements/ticks.ts) ====

SELECT Name, MarkedAt, Schedules, Paused, LastId, Missed, SucceededAt FROM [DataProcessor].[DataTaskRequestsMarks] WITH (READUNCOMMITTED);

-- ==== lockTuning (statements/tuning.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET PacedUntil = NULL FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
SELECT Tuning, Priority FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

-- ==== saveTuning (statements/tuning.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Tuning = @tuning, Priority = @priority FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
UPDATE t SET Tuning = @tuning, Priority = @priority FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf = CAST(@id AS uniqueidentifier) AND PartitionOf IS NOT NULL;
COMMIT TRANSACTION;

-- ==== takePace (statements/tuning.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET PacedUntil = DATEADD(millisecond, @milliseconds, CASE WHEN PacedUntil > DATEADD(millisecond, -100, SYSDATETIMEOFFSET()) THEN PacedUntil ELSE SYSDATETIMEOFFSET() END) FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK)
WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier) AND Tuning = @tuning AND (PacedUntil IS NULL OR PacedUntil <= SYSDATETIMEOFFSET());
SELECT @@ROWCOUNT AS Taken, PacedUntil, SYSDATETIMEOFFSET() AS ReadAt
FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier);
COMMIT TRANSACTION;

-- ==== forgetTurns (statements/turns.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE FROM [DataProcessor].[DataTaskRequestsTurns] WITH (READCOMMITTEDLOCK, READPAST) WHERE HolderId IN (CAST(@id0 AS uniqueidentifier)) AND StateVersion = 0;
UPDATE [DataProcessor].[DataTaskRequests] SET Parked = 0 WHERE DataTaskId IN (
  SELECT k.DataTaskId FROM [DataProcessor].[DataTaskRequests] k WITH (READUNCOMMITTED)
  WHERE k.TurnHash IN (@hash0) AND k.TurnHash IS NOT NULL AND k.Parked = 1
    AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsTurns] u WITH (READUNCOMMITTED) WHERE u.TurnHash = k.TurnHash));
SELECT @@ROWCOUNT AS Unparked;
COMMIT TRANSACTION;

-- ==== lockTurn (statements/turns.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
INSERT INTO [DataProcessor].[DataTaskRequestsTurns] (TurnHash, RecordType, ExclusiveKey)
SELECT @hash, @recordType, @key WHERE NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsTurns] WITH (FORCESEEK) WHERE TurnHash = @hash);
UPDATE t SET RecordType = @recordType FROM [DataProcessor].[DataTaskRequestsTurns] t WITH (FORCESEEK) WHERE TurnHash = @hash;
SELECT HolderId, SavedState, StateVersion, SavedBy, @@ROWCOUNT AS Locked, CASE WHEN u.HolderId IS NULL THEN 0
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED)
  WHERE h.DataTaskId = u.HolderId AND h.Standing IN ('queued', 'split', 'paused')) THEN 1
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED)
  WHERE p.PartitionOf = u.HolderId AND p.PartitionOf IS NOT NULL
    AND (p.Standing IN ('queued', 'paused') OR APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(p.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0)) THEN 1
  WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(u.HolderId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END AS Held
FROM [DataProcessor].[DataTaskRequestsTurns] u WITH (FORCESEEK) WHERE TurnHash = @hash;
COMMIT TRANSACTION;

-- ==== parkBehind (statements/turns.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Parked = 1, StartedAt = CASE WHEN CheckpointAt IS NULL AND LastErrorAt IS NULL AND Crashes = 0 THEN NULL ELSE StartedAt END FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK)
WHERE DataTaskId = CAST(@id AS uniqueidentifier);
UPDATE [DataProcessor].[DataTaskRequests] SET Parked = 1 WHERE DataTaskId IN (
  SELECT DataTaskId FROM [DataProcessor].[DataTaskRequests] WITH (READCOMMITTEDLOCK, READPAST)
  WHERE TurnHash = @hash AND TurnHash IS NOT NULL AND Standing = 'queued' AND Parked = 0 AND Owner IS NULL AND DueAt <= SYSDATETIMEOFFSET()
    AND COALESCE(PartitionOf, DataTaskId) <> CAST(@firstId AS uniqueidentifier)
  ORDER BY Parked OFFSET 0 ROWS FETCH NEXT 2000 ROWS ONLY);
DELETE t FROM [DataProcessor].[DataTaskRequestsHistory] t WITH (FORCESEEK) WHERE WholeId = CAST(@id AS uniqueidentifier) AND Kind = 'start'
  AND EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] c WHERE c.DataTaskId = CAST(@id AS uniqueidentifier) AND c.StartedAt IS NULL);
COMMIT TRANSACTION;

-- ==== passTurns (statements/turns.ts) ====

SELECT TurnHash, HolderId, CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] k WITH (READUNCOMMITTED) WHERE k.TurnHash = u.TurnHash AND k.TurnHash IS NOT NULL AND k.Standing = 'queued' AND k.Parked = 1) THEN 1 ELSE 0 END AS HasParked FROM [DataProcessor].[DataTaskRequestsTurns] u WITH (READUNCOMMITTED)
WHERE CASE WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] k WITH (READUNCOMMITTED) WHERE k.TurnHash = u.TurnHash AND k.TurnHash IS NOT NULL AND k.Standing = 'queued' AND k.Parked = 1) OR (StateVersion = 0 AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] k WITH (READUNCOMMITTED) WHERE k.TurnHash = u.TurnHash AND k.TurnHash IS NOT NULL)) THEN CASE WHEN u.HolderId IS NULL THEN 0
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED)
  WHERE h.DataTaskId = u.HolderId AND h.Standing IN ('queued', 'split', 'paused')) THEN 1
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED)
  WHERE p.PartitionOf = u.HolderId AND p.PartitionOf IS NOT NULL
    AND (p.Standing IN ('queued', 'paused') OR APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(p.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0)) THEN 1
  WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(u.HolderId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END ELSE 1 END = 0;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE FROM [DataProcessor].[DataTaskRequestsTurns] WITH (READCOMMITTEDLOCK, READPAST) WHERE HolderId IN (CAST(@id0 AS uniqueidentifier)) AND StateVersion = 0;
UPDATE [DataProcessor].[DataTaskRequests] SET Parked = 0 WHERE DataTaskId IN (
  SELECT k.DataTaskId FROM [DataProcessor].[DataTaskRequests] k WITH (READUNCOMMITTED)
  WHERE k.TurnHash IN (@hash0) AND k.TurnHash IS NOT NULL AND k.Parked = 1
    AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsTurns] u WITH (READUNCOMMITTED) WHERE u.TurnHash = k.TurnHash));
SELECT @@ROWCOUNT AS Unparked;
COMMIT TRANSACTION;

-- ==== readHolders (statements/turns.ts) ====

SELECT TurnHash, HolderId FROM [DataProcessor].[DataTaskRequestsTurns] u WITH (READUNCOMMITTED) WHERE TurnHash IN (@v0) AND CASE WHEN u.HolderId IS NULL THEN 0
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED)
  WHERE h.DataTaskId = u.HolderId AND h.Standing IN ('queued', 'split', 'paused')) THEN 1
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED)
  WHERE p.PartitionOf = u.HolderId AND p.PartitionOf IS NOT NULL
    AND (p.Standing IN ('queued', 'paused') OR APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(p.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0)) THEN 1
  WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(u.HolderId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END = 1;

-- ==== readNextInLine (statements/turns.ts) ====

SELECT DataTaskId, PartitionOf FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED)
WHERE TurnHash = @hash AND TurnHash IS NOT NULL AND Standing = 'queued' AND DueAt <= SYSDATETIMEOFFSET()
  AND (t.StartedAt IS NOT NULL OR t.Parked = 1 OR t.WishAt IS NOT NULL OR t.Tuning IS NOT NULL
    OR (t.DueAt > t.CreatedAt AND t.DueAt <= SYSDATETIMEOFFSET())
    OR EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] c WITH (READCOMMITTEDLOCK, READPAST) WHERE c.DataTaskId = t.DataTaskId))
ORDER BY Priority DESC, DueAt, DataTaskId OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY;

-- ==== readOtherHolders (statements/turns.ts) ====

SELECT t.DataTaskId, t.Parameters FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED)
  JOIN [DataProcessor].[DataTaskRequestsTurns] u WITH (READUNCOMMITTED) ON u.TurnHash = t.TurnHash AND u.HolderId = t.DataTaskId
WHERE t.RecordType = @recordType AND t.StateSeenVersion IS NOT NULL AND t.TurnHash <> @turnHash AND CASE WHEN u.HolderId IS NULL THEN 0
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] h WITH (READUNCOMMITTED)
  WHERE h.DataTaskId = u.HolderId AND h.Standing IN ('queued', 'split', 'paused')) THEN 1
  WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED)
  WHERE p.PartitionOf = u.HolderId AND p.PartitionOf IS NOT NULL
    AND (p.Standing IN ('queued', 'paused') OR APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(p.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0)) THEN 1
  WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(u.HolderId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1 ELSE 0 END = 1
  AND (APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(t.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0
    OR ((t.CheckpointAt IS NOT NULL OR t.SourceExhausted = 1) AND COALESCE(t.HeldBecause, '') <> @waiting));

-- ==== readStateSeen (statements/turns.ts) ====

SELECT StateSeen, StateSeenVersion FROM [DataProcessor].[DataTaskRequests] WITH (FORCESEEK)
WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier) AND StateSeenVersion IS NOT NULL;

-- ==== readStateVersion (statements/turns.ts) ====

SELECT StateVersion, SavedBy FROM [DataProcessor].[DataTaskRequestsTurns] WITH (FORCESEEK) WHERE TurnHash = @hash;

-- ==== saveStateSeen (statements/turns.ts) ====

UPDATE t SET StateSeen = @state, StateSeenVersion = @version FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@wholeId AS uniqueidentifier);

-- ==== setHolder (statements/turns.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET HolderId = CAST(@wholeId AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsTurns] t WITH (FORCESEEK) WHERE TurnHash = @hash;
UPDATE t SET Parked = 0 FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE PartitionOf = CAST(@wholeId AS uniqueidentifier) AND PartitionOf IS NOT NULL AND Parked = 1;
COMMIT TRANSACTION;

-- ==== storeKey (statements/turns.ts) ====

UPDATE t SET ExclusiveKey = @key, TurnHash = @hash FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier)) AND TurnHash IS NULL;

-- ==== unpark (statements/turns.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Parked = 0 FROM [DataProcessor].[DataTaskRequests] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Parked = 1;
SELECT @@ROWCOUNT AS Changed;
COMMIT TRANSACTION;

-- ==== beginUndoing (statements/undos.ts) ====

UPDATE t SET Standing = 'undoing', UndoTaskId = CAST(@undoTaskId AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);

-- ==== countUndone (statements/undos.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Restored = Restored + @restored, Conflicts = Conflicts + @conflicts FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND UndoTaskId = CAST(@undoTaskId AS uniqueidentifier) AND Expired = 0;
SELECT Restored, Conflicts FROM [DataProcessor].[DataTaskRequestsUndos] WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND UndoTaskId = CAST(@undoTaskId AS uniqueidentifier) AND Expired = 0;
COMMIT TRANSACTION;

-- ==== endUndoing (statements/undos.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Standing = @standing FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
UPDATE t SET DataTaskId = CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
DELETE t FROM [DataProcessor].[DataTaskRequestsReceipts] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Standing = @standing FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
UPDATE t SET DataTaskId = CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
COMMIT TRANSACTION;

-- ==== expireUndo (statements/undos.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE t SET Expired = 1 FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier);
UPDATE t SET DataTaskId = CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE DataTaskId = CAST(@id AS uniqueidentifier) AND Purpose <> 'record';
COMMIT TRANSACTION;

-- ==== forgetUndos (statements/undos.ts) ====

SET XACT_ABORT ON;
BEGIN TRANSACTION;
DELETE t FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));
UPDATE t SET DataTaskId = CAST('00000000-0000-0000-0000-000000000000' AS uniqueidentifier) FROM [DataProcessor].[DataTaskRequestsKeptEntries] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));
COMMIT TRANSACTION;

-- ==== insertUndo (statements/undos.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsUndos] (DataTaskId, Salt) VALUES (CAST(@id AS uniqueidentifier), @salt);

-- ==== lockUndos (statements/undos.ts) ====

UPDATE t SET Expired = Expired FROM [DataProcessor].[DataTaskRequestsUndos] t WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));

-- ==== readUndo (statements/undos.ts) ====

SELECT DataTaskId, Salt, Standing, Expired, UndoTaskId, (SELECT SUM(CAST(e.KeptRows AS bigint)) FROM [DataProcessor].[DataTaskRequestsKeptEntries] e WITH (READUNCOMMITTED)
  WHERE e.DataTaskId = u.DataTaskId AND e.Purpose = 'undo') AS KeptRows, (SELECT SUM(CAST(e.Bytes AS bigint)) FROM [DataProcessor].[DataTaskRequestsKeptEntries] e WITH (READUNCOMMITTED)
  WHERE e.DataTaskId = u.DataTaskId AND e.Purpose = 'undo') AS Bytes,
  (SELECT UndoRetentionDays FROM [DataProcessor].[DataTaskRequestsHeartbeat] WITH (READUNCOMMITTED)) AS RetentionDays
FROM [DataProcessor].[DataTaskRequestsUndos] u WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));

-- ==== readUndos (statements/undos.ts) ====

SELECT DataTaskId, Salt, Standing, Expired, UndoTaskId, (SELECT SUM(CAST(e.KeptRows AS bigint)) FROM [DataProcessor].[DataTaskRequestsKeptEntries] e WITH (READUNCOMMITTED)
  WHERE e.DataTaskId = u.DataTaskId AND e.Purpose = 'undo') AS KeptRows, (SELECT SUM(CAST(e.Bytes AS bigint)) FROM [DataProcessor].[DataTaskRequestsKeptEntries] e WITH (READUNCOMMITTED)
  WHERE e.DataTaskId = u.DataTaskId AND e.Purpose = 'undo') AS Bytes,
  (SELECT UndoRetentionDays FROM [DataProcessor].[DataTaskRequestsHeartbeat] WITH (READUNCOMMITTED)) AS RetentionDays
FROM [DataProcessor].[DataTaskRequestsUndos] u WITH (FORCESEEK) WHERE DataTaskId IN (CAST(@id0 AS uniqueidentifier));

-- ==== selectExpiredUndos (statements/undos.ts) ====

SELECT u.DataTaskId, u.UndoTaskId FROM [DataProcessor].[DataTaskRequestsUndos] u WITH (READCOMMITTEDLOCK, READPAST)
WHERE u.Expired = 0 AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) WHERE t.DataTaskId = u.DataTaskId
    AND (t.Standing NOT IN ('failed', 'cancelled', 'skipped') OR t.LastErrorAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET()) OR t.WishAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET()))) AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) WHERE t.DataTaskId = u.UndoTaskId
    AND (t.Standing NOT IN ('failed', 'cancelled', 'skipped') OR t.LastErrorAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET()) OR t.WishAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET())))
  AND NOT EXISTS (
  SELECT 1 FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) WHERE t.PartitionOf = u.DataTaskId AND t.PartitionOf IS NOT NULL
    AND (t.Standing NOT IN ('failed', 'cancelled', 'skipped') OR t.LastErrorAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET()) OR t.WishAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET())))
  AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] o WITH (READUNCOMMITTED) WHERE o.DataTaskId = u.DataTaskId AND o.FinishedAt > DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET()))
ORDER BY u.DataTaskId OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

-- ==== countMembers (statements/workflows.ts) ====

SELECT WorkflowId, Standing, Running, COUNT(*) AS Tasks FROM (
  SELECT t.WorkflowId, t.Standing, CASE WHEN t.Owner IS NULL AND t.Partitions IS NULL THEN 0
    WHEN APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(t.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0 THEN 1
    WHEN EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] p WITH (READUNCOMMITTED)
    WHERE p.PartitionOf = t.DataTaskId AND p.PartitionOf IS NOT NULL AND p.Owner IS NOT NULL AND APPLOCK_TEST('public', N'Excalibur.DataTask.' + LOWER(REPLACE(CAST(p.DataTaskId AS nvarchar(36)), N'-', N'')), 'Shared', 'Session') = 0) THEN 1
    ELSE 0 END AS Running
  FROM [DataProcessor].[DataTaskRequests] t WITH (READUNCOMMITTED) WHERE t.WorkflowId IN (CAST(@id0 AS uniqueidentifier)) AND t.WorkflowId IS NOT NULL
  UNION ALL
  SELECT WorkflowId, 'completed', 0 FROM [DataProcessor].[DataTaskRequestsOutcomes] WITH (READUNCOMMITTED)
  WHERE WorkflowId IN (CAST(@id0 AS uniqueidentifier)) AND WorkflowId IS NOT NULL) members
GROUP BY WorkflowId, Standing, Running;

-- ==== forgetEmptyWorkflows (statements/workflows.ts) ====

SELECT w.WorkflowId FROM [DataProcessor].[DataTaskRequestsWorkflows] w WITH (READCOMMITTEDLOCK, READPAST)
WHERE w.CreatedAt <= DATEADD(day, -@retentionDays, SYSDATETIMEOFFSET()) AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] m WITH (READUNCOMMITTED) WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL) AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] m WITH (READUNCOMMITTED) WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL)
ORDER BY w.CreatedAt OFFSET 0 ROWS FETCH NEXT 2000 ROWS ONLY;

DELETE t FROM [DataProcessor].[DataTaskRequestsWorkflows] t WITH (FORCESEEK) WHERE WorkflowId IN (
  SELECT w.WorkflowId FROM [DataProcessor].[DataTaskRequestsWorkflows] w WITH (READCOMMITTEDLOCK, READPAST)
  WHERE w.WorkflowId IN (CAST(@id0 AS uniqueidentifier)) AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequests] m WITH (READUNCOMMITTED) WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL) AND NOT EXISTS (SELECT 1 FROM [DataProcessor].[DataTaskRequestsOutcomes] m WITH (READUNCOMMITTED) WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL));

-- ==== insertWorkflows (statements/workflows.ts) ====

INSERT INTO [DataProcessor].[DataTaskRequestsWorkflows] (WorkflowId, Name, CreatedAt) VALUES (CAST(@v0 AS uniqueidentifier), @v1, SYSDATETIMEOFFSET());

-- ==== listWorkflowRows (statements/workflows.ts) ====

SELECT WorkflowId, Name, CreatedAt AS CreatedTime, CAST(CreatedAt AS nvarchar(40)) AS CreatedText
FROM [DataProcessor].[DataTaskRequestsWorkflows] WITH (READCOMMITTEDLOCK, READPAST)
WHERE CreatedAt <= CAST(@createdAt AS datetimeoffset) AND (CreatedAt < CAST(@createdAt AS datetimeoffset) OR WorkflowId < CAST(@id AS uniqueidentifier))
  AND (@name IS NULL OR LOWER(Name) = LOWER(@name))
ORDER BY CreatedAt DESC, WorkflowId DESC OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY;

-- ==== readWorkflowName (statements/workflows.ts) ====

SELECT Name FROM [DataProcessor].[DataTaskRequestsWorkflows] WITH (FORCESEEK) WHERE WorkflowId = CAST(@id AS uniqueidentifier);
