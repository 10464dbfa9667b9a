-- Which folder and repository the turn ran in, whatever their path is now. Empty where unknown.
ALTER TABLE turns ADD COLUMN folder_id TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN repository_born INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN head TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN has_copies INTEGER NOT NULL DEFAULT 1;  -- undo was on
ALTER TABLE turns ADD COLUMN session_ended INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN about TEXT NOT NULL DEFAULT '';  -- what a short request refers to
ALTER TABLE turns ADD COLUMN question TEXT NOT NULL DEFAULT '';  -- that the agent ended it with
CREATE INDEX turns_by_activity ON turns (last_at);
CREATE INDEX turns_by_original ON turns (reverts) WHERE reverts != '';

ALTER TABLE writes ADD COLUMN key TEXT NOT NULL DEFAULT '';  -- the call's, as in the history
ALTER TABLE writes ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE writes ADD COLUMN in_background INTEGER NOT NULL DEFAULT 0;  -- and may still run
ALTER TABLE writes ADD COLUMN detached INTEGER NOT NULL DEFAULT 0;  -- and nothing will tell its end
ALTER TABLE writes ADD COLUMN brings TEXT NOT NULL DEFAULT '';  -- files from a 'stash' or 'commits'
ALTER TABLE writes ADD COLUMN branches TEXT NOT NULL DEFAULT '';  -- JSON, while it runs
ALTER TABLE writes ADD COLUMN left_branch TEXT NOT NULL DEFAULT '';  -- for one with other files
ALTER TABLE writes ADD COLUMN lost_work INTEGER NOT NULL DEFAULT 0;  -- of which there is no copy
ALTER TABLE writes ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 0;  -- the gate is to see its files
ALTER TABLE writes ADD COLUMN reach TEXT NOT NULL DEFAULT '';  -- JSON: all it can change, if known
ALTER TABLE writes ADD COLUMN runs_checks INTEGER NOT NULL DEFAULT 0;  -- which should change no file
ALTER TABLE writes ADD COLUMN takes_others_work INTEGER NOT NULL DEFAULT 0;  -- as the gate knew
ALTER TABLE writes ADD COLUMN head_moves INTEGER DEFAULT 0;  -- in the reflog before it, or NULL if unknown
ALTER TABLE writes ADD COLUMN stashes INTEGER DEFAULT 0;  -- likewise
ALTER TABLE writes ADD COLUMN sources TEXT NOT NULL DEFAULT '[]';  -- JSON: what it may copy from
ALTER TABLE writes ADD COLUMN named_commits TEXT NOT NULL DEFAULT '';  -- their ids, with spaces
ALTER TABLE writes ADD COLUMN made_commits TEXT NOT NULL DEFAULT '';  -- their marks; stashes too
CREATE INDEX writes_with_commits ON writes (began) WHERE made_commits != '';
CREATE INDEX writes_by_key ON writes (key);
CREATE INDEX writes_unchecked ON writes (turn) WHERE unchecked;

ALTER TABLE changes ADD COLUMN brought INTEGER NOT NULL DEFAULT 0;  -- its content predates its call

ALTER TABLE projects ADD COLUMN has_copies INTEGER NOT NULL DEFAULT 1;
ALTER TABLE projects ADD COLUMN unlisted TEXT NOT NULL DEFAULT '[]';  -- JSON: folders too large

-- Turns that went before their time, to keep the store within its size.
CREATE TABLE evictions (project TEXT NOT NULL, started REAL NOT NULL);
