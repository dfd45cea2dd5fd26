-- When a landing began that has not succeeded.
ALTER TABLE runs ADD COLUMN unlanded_at INTEGER;
CREATE INDEX runs_unlanded ON runs (unlanded_at) WHERE unlanded_at IS NOT NULL;
