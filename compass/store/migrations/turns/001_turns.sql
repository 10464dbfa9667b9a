-- An undo is stored as a turn too, so that it can be taken back in the same way.
CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    started REAL NOT NULL,
    last_at REAL NOT NULL,                -- its latest event
    ended REAL,
    kind TEXT NOT NULL DEFAULT 'turn',    -- or 'undo', or 'redo'
    agent TEXT NOT NULL DEFAULT '',
    session TEXT NOT NULL DEFAULT '',
    pid INTEGER,                          -- of the agent
    request TEXT NOT NULL DEFAULT '',     -- of an undo: JSON, with its id, paths and force
    prompt TEXT NOT NULL DEFAULT '',      -- the agent's own id for it
    background_until REAL NOT NULL DEFAULT 0,  -- a task of it may run until then
    bytes INTEGER NOT NULL DEFAULT 0,
    reverts TEXT NOT NULL DEFAULT '',     -- of an undo: the turn that it takes back
    interrupted INTEGER NOT NULL DEFAULT 0,
    told INTEGER NOT NULL DEFAULT 0       -- the user of a turn's losses, or the agent of an undo
);
CREATE INDEX turns_by_project ON turns (project, started);
CREATE INDEX turns_by_session ON turns (session, kind, started);

CREATE TABLE writes (
    id TEXT PRIMARY KEY,
    turn TEXT NOT NULL REFERENCES turns ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    summary TEXT NOT NULL,
    began REAL NOT NULL,
    ended REAL,
    reported INTEGER NOT NULL DEFAULT 0,  -- the agent said that it ran
    open_ended INTEGER NOT NULL,          -- it may change more than its known targets
    discards INTEGER NOT NULL,            -- it drops uncommitted work
    watched TEXT NOT NULL,                -- JSON: paths under which new files count
    acts TEXT NOT NULL                    -- JSON
);
CREATE INDEX writes_by_turn ON writes (turn, began);
CREATE INDEX writes_by_end ON writes (ended, call_id);

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    turn TEXT NOT NULL REFERENCES turns ON DELETE CASCADE,
    write TEXT NOT NULL,                  -- empty where no call explains it
    path TEXT NOT NULL,
    before TEXT NOT NULL,                 -- octal mode, size, object
    after TEXT NOT NULL,
    at REAL NOT NULL,
    cause TEXT NOT NULL DEFAULT 'call',
    targeted INTEGER NOT NULL DEFAULT 1,  -- saved around its call, and not found by a record
    undone TEXT NOT NULL DEFAULT ''       -- the undo that took it back
);
CREATE INDEX changes_by_turn ON changes (turn, at);
CREATE INDEX changes_by_write ON changes (write);
CREATE INDEX changes_by_path ON changes (path, at);

-- What a turn could not save.
CREATE TABLE notes (
    turn TEXT NOT NULL REFERENCES turns ON DELETE CASCADE,
    write TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (turn, write, text)
);

-- Each project's latest record: one row here, and one listing for each of its folders.
CREATE TABLE projects (
    project TEXT PRIMARY KEY,
    began REAL NOT NULL DEFAULT 0,
    ended REAL NOT NULL DEFAULT 0,
    heads TEXT NOT NULL DEFAULT '{}',     -- JSON: the commits that hold what wasn't copied
    files INTEGER NOT NULL DEFAULT 0,
    failure TEXT NOT NULL DEFAULT '',     -- of a later attempt
    retry_at REAL NOT NULL DEFAULT 0
);
CREATE TABLE listings (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    folder TEXT NOT NULL,
    stamp TEXT NOT NULL,
    borrows INTEGER NOT NULL,
    entries BLOB NOT NULL,
    UNIQUE (project, folder)
);

CREATE TABLE totals (revision INTEGER NOT NULL, bytes INTEGER NOT NULL, swept_at REAL NOT NULL);
INSERT INTO totals VALUES (0, 0, 0);
