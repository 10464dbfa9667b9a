CREATE TABLE session_state (
    session_id TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    updated_at REAL NOT NULL,
    PRIMARY KEY (session_id, key)
) WITHOUT ROWID;

-- What the hook events said, for when the transcript is late or missing.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    position INTEGER NOT NULL,
    at REAL NOT NULL
);

CREATE INDEX journal_by_session ON journal (session_id, id);
