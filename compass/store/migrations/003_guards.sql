-- What guards remember. `scope` is "session:ID", "project:PATH" or "user"; `value` is JSON.
CREATE TABLE guard_state (
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    project TEXT NOT NULL,
    value TEXT NOT NULL,
    updated_at REAL NOT NULL,
    PRIMARY KEY (scope, key)
) WITHOUT ROWID;

CREATE TABLE guard_firings (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    project TEXT NOT NULL,
    session_id TEXT NOT NULL,
    guard TEXT NOT NULL,
    event TEXT NOT NULL,
    level TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL
);

CREATE INDEX guard_firings_by_guard ON guard_firings (project, guard, id);
