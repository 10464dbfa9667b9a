-- Every check, one row each. All else in this file is derived from this table by triggers.
CREATE TABLE checks (
    id INTEGER PRIMARY KEY,  -- whole seconds of `at` times a million, plus a counter: time order
    source TEXT NOT NULL,  -- live or replay
    key TEXT NOT NULL,
    at REAL NOT NULL,  -- Unix time
    day TEXT NOT NULL,  -- the local date of `at`, as YYYY-MM-DD
    kept_since REAL NOT NULL,  -- retention counts from here: `at`, or when a replay was saved
    project TEXT NOT NULL,
    session_id TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    resolution TEXT,
    resolved_by TEXT,
    mark TEXT,
    intervention_id TEXT,
    score REAL,
    stddev REAL,
    score_step INTEGER,  -- hundredths, rounded down; null unless the thresholds decided the check
    stddev_step INTEGER,  -- hundredths, rounded up; likewise
    backend TEXT,
    spared TEXT,
    tokens INTEGER NOT NULL,
    latency_ms REAL NOT NULL,
    tool_use_id TEXT NOT NULL,
    tool_name TEXT NOT NULL,
    operation TEXT NOT NULL,
    concern TEXT NOT NULL,
    target TEXT NOT NULL,
    command TEXT NOT NULL,
    request TEXT NOT NULL,
    rationale TEXT NOT NULL,
    word_parts TEXT NOT NULL,  -- for search: words inside other words, as Service in UserService
    readings TEXT NOT NULL,  -- JSON list of strings
    facts TEXT NOT NULL,  -- JSON list of strings
    samples TEXT NOT NULL,  -- JSON list of {score, concern, rationale, reading}
    sent TEXT NOT NULL,
    UNIQUE (source, key)
);
CREATE INDEX checks_by_age ON checks (kept_since);

-- Filters are indexed as words that start with §filter§, so one index answers any mix of filters
-- and search, in time order. The shared start keeps them from swelling the index of prefixes.
CREATE VIEW check_text AS
SELECT
    id,
    tool_name || ' ' || operation || ' ' || target || ' ' || command || ' ' || request
    || ' ' || rationale || ' ' || reason || ' ' || coalesce(intervention_id, '') || ' ' || word_parts
    || ' §filter§source' || hex(source)
    || ' §filter§project' || hex(project)
    || ' §filter§session' || hex(session_id)
    || ' §filter§outcome' || hex(outcome)
    || ' §filter§reason' || hex(reason)
    || iif(resolution IS NULL, '', ' §filter§resolution' || hex(resolution))
    || iif(mark IS NULL, '', ' §filter§mark' || hex(mark))
    || ' §filter§cell' || hex(score_step || ',' || stddev_step || ',' || (outcome = 'hold')) AS words
FROM checks;

CREATE VIRTUAL TABLE check_index USING fts5(
    words,
    content = check_text,
    content_rowid = id,
    detail = none,
    columnsize = 0,
    prefix = '1 2 3 4 5 6 7 8',
    tokenize = "unicode61 tokenchars '§'"
);
-- Small pages keep each of the index's merges short, and a hook may be waiting for one.
INSERT INTO check_index (check_index, rank) VALUES ('pgsz', 1000);
CREATE VIRTUAL TABLE check_words USING fts5vocab(check_index, instance);

CREATE TABLE check_days (
    source TEXT NOT NULL,
    day TEXT NOT NULL,
    project TEXT NOT NULL,
    checks INTEGER NOT NULL,
    holds INTEGER NOT NULL,
    answered INTEGER NOT NULL,  -- by a person
    overridden INTEGER NOT NULL,
    latency_ms REAL NOT NULL,
    model_checks INTEGER NOT NULL,
    model_latency_ms REAL NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (source, day, project)
) WITHOUT ROWID;

CREATE TABLE check_reasons (
    source TEXT NOT NULL,
    project TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    checks INTEGER NOT NULL,
    PRIMARY KEY (source, project, outcome, reason)
) WITHOUT ROWID;

CREATE TABLE check_scores (
    source TEXT NOT NULL,
    project TEXT NOT NULL,  -- each check counts under its project, and again under '*'
    score_step INTEGER NOT NULL,
    stddev_step INTEGER NOT NULL,
    held INTEGER NOT NULL,
    checks INTEGER NOT NULL,
    overridden INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    PRIMARY KEY (source, project, score_step, stddev_step, held)
) WITHOUT ROWID;

-- Inserting (id, 1) here adds that check to the index and the sums, and (id, -1) takes it out.
CREATE VIEW check_tally (id, sign) AS SELECT NULL, NULL WHERE FALSE;

CREATE TRIGGER check_tallied INSTEAD OF INSERT ON check_tally BEGIN
    INSERT INTO check_index (check_index, rowid, words)
    SELECT iif(new.sign < 0, 'delete', NULL), id, words FROM check_text WHERE id = new.id;

    INSERT INTO check_days
    SELECT
        source, day, project,
        new.sign,
        new.sign * (outcome = 'hold'),
        new.sign * (coalesce(resolution, '') IN ('proceed', 'clarify', 'redirect', 'cancel')),
        new.sign * (resolution IS 'proceed'),
        new.sign * latency_ms,
        new.sign * (sent != ''),
        new.sign * (sent != '') * latency_ms,
        new.sign * tokens
    FROM checks WHERE id = new.id
    ON CONFLICT (source, day, project) DO UPDATE SET
        checks = checks + excluded.checks,
        holds = holds + excluded.holds,
        answered = answered + excluded.answered,
        overridden = overridden + excluded.overridden,
        latency_ms = latency_ms + excluded.latency_ms,
        model_checks = model_checks + excluded.model_checks,
        model_latency_ms = model_latency_ms + excluded.model_latency_ms,
        tokens = tokens + excluded.tokens;

    INSERT INTO check_reasons
    SELECT source, project, outcome, reason, new.sign FROM checks WHERE id = new.id
    ON CONFLICT (source, project, outcome, reason) DO UPDATE SET checks = checks + excluded.checks;

    INSERT INTO check_scores
    SELECT
        source, iif(everywhere, '*', project), score_step, stddev_step, outcome = 'hold',
        new.sign,
        new.sign * (resolution IS 'proceed'),
        new.sign * (resolution IS 'cancel')
    FROM checks, (SELECT TRUE AS everywhere UNION ALL SELECT FALSE)
    WHERE id = new.id AND score_step IS NOT NULL
    ON CONFLICT (source, project, score_step, stddev_step, held) DO UPDATE SET
        checks = checks + excluded.checks,
        overridden = overridden + excluded.overridden,
        cancelled = cancelled + excluded.cancelled;
END;

CREATE TRIGGER check_added AFTER INSERT ON checks BEGIN
    INSERT INTO check_tally VALUES (new.id, 1);
END;

CREATE TRIGGER check_changing BEFORE UPDATE ON checks BEGIN
    INSERT INTO check_tally VALUES (old.id, -1);
END;

CREATE TRIGGER check_changed AFTER UPDATE ON checks BEGIN
    INSERT INTO check_tally VALUES (new.id, 1);
END;

CREATE TRIGGER check_removing BEFORE DELETE ON checks BEGIN
    INSERT INTO check_tally VALUES (old.id, -1);
END;
