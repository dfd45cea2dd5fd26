CREATE TABLE runs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    folder TEXT,
    search TEXT NOT NULL,
    request_id TEXT,
    digest TEXT NOT NULL,
    ended_at INTEGER,
    -- When a landing began that has not succeeded.
    unlanded_at INTEGER,
    brief TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_end ON runs (ended_at);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_folder ON runs (folder) WHERE folder IS NOT NULL;
CREATE INDEX runs_by_request ON runs (request_id) WHERE request_id IS NOT NULL;
CREATE INDEX runs_by_digest ON runs (digest);
CREATE INDEX runs_unlanded ON runs (unlanded_at) WHERE unlanded_at IS NOT NULL;

-- Apart from `runs`, so that lists scan little, and apart from each other, so that a step does not rewrite the plan.
CREATE TABLE specs (run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE, spec TEXT NOT NULL) STRICT;
CREATE TABLE states (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    view TEXT NOT NULL,
    state TEXT NOT NULL
) STRICT;

CREATE TABLE cycles (
    seq INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX cycles_by_run ON cycles (run);

CREATE TABLE sessions (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    -- Whether a row of `cycles` has counted its cost.
    counted INTEGER NOT NULL DEFAULT 0,
    body TEXT NOT NULL,
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    sender TEXT NOT NULL,
    kind TEXT NOT NULL,
    run TEXT REFERENCES runs (id) ON DELETE CASCADE,
    item INTEGER,
    reply_to INTEGER,
    -- A question that has no answer.
    open INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_run ON messages (run) WHERE run IS NOT NULL;
CREATE INDEX messages_by_kind ON messages (kind);
CREATE INDEX messages_open ON messages (seq) WHERE open;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    run TEXT REFERENCES runs (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_run ON events (run);

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
