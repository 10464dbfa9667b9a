-- A hook may be waiting, so nothing here reads a row: added columns cost nothing, and turns and
-- agents are found through the full-text index, not through new ones.
ALTER TABLE checks ADD COLUMN flagged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE checks ADD COLUMN behind INTEGER NOT NULL DEFAULT 0;  -- checked behind the agent
ALTER TABLE checks ADD COLUMN undone INTEGER NOT NULL DEFAULT 0;
ALTER TABLE checks ADD COLUMN output_tokens INTEGER NOT NULL DEFAULT 0;  -- `tokens` includes them
ALTER TABLE checks ADD COLUMN requests INTEGER NOT NULL DEFAULT 0;
ALTER TABLE checks ADD COLUMN agent TEXT NOT NULL DEFAULT 'claude';
ALTER TABLE checks ADD COLUMN turn TEXT NOT NULL DEFAULT '';
ALTER TABLE checks ADD COLUMN paths TEXT NOT NULL DEFAULT '[]';  -- JSON list of strings

ALTER TABLE check_days ADD COLUMN flags INTEGER NOT NULL DEFAULT 0;
ALTER TABLE check_days ADD COLUMN behind INTEGER NOT NULL DEFAULT 0;
ALTER TABLE check_days ADD COLUMN output_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE check_days ADD COLUMN requests INTEGER NOT NULL DEFAULT 0;
ALTER TABLE check_scores ADD COLUMN flags INTEGER NOT NULL DEFAULT 0;

-- The index keeps no text, so a row can only be taken out by giving the words that it went in with.
-- With the defaults above, this view must therefore give exactly the words of version 3. That is
-- why Claude Code's rows have no word for their agent, and are found as "not another agent's".
DROP VIEW check_text;
CREATE VIEW check_text AS
SELECT
    id,
    tool_name || ' ' || operation || ' ' || target || ' ' || command || ' ' || request
    || ' ' || rationale || ' ' || reason || ' ' || coalesce(intervention_id, '') || ' ' || word_parts
    || ' ' || paths
    || ' §filter§source' || hex(source)
    || ' §filter§project' || hex(project)
    || ' §filter§session' || hex(session_id)
    || ' §filter§outcome' || hex(outcome)
    || ' §filter§reason' || hex(reason)
    || iif(resolution IS NULL, '', ' §filter§resolution' || hex(resolution))
    || iif(mark IS NULL, '', ' §filter§mark' || hex(mark))
    || iif(flagged, ' §filter§flagged', '')
    || iif(undone, ' §filter§undone', '')
    || iif(turn = '', '', ' §filter§turn' || hex(turn))
    || iif(agent = 'claude', '', ' §filter§otheragent §filter§agent' || hex(agent))
    || ' §filter§cell' || hex(score_step || ',' || stddev_step || ',' || (outcome = 'hold')) AS words
FROM checks;

DROP TRIGGER check_tallied;
CREATE TRIGGER check_tallied INSTEAD OF INSERT ON check_tally BEGIN
    INSERT INTO check_index (check_index, rowid, words)
    SELECT iif(new.sign < 0, 'delete', NULL), id, words FROM check_text WHERE id = new.id;

    -- `model_checks` are those that the agent waited for, since they go with a latency.
    -- A hold behind the agent is counted by the row of the next write, which waits for it.
    INSERT INTO check_days
    SELECT
        source, day, project,
        new.sign,
        new.sign * (outcome = 'hold' AND NOT behind),
        new.sign * (
            coalesce(resolution, '') IN ('proceed', 'always', 'clarify', 'redirect', 'cancel', 'never')
        ),
        new.sign * (coalesce(resolution, '') IN ('proceed', 'always')),
        new.sign * latency_ms,
        new.sign * (sent != '' AND NOT behind),
        new.sign * (sent != '' AND NOT behind) * latency_ms,
        new.sign * tokens,
        new.sign * flagged,
        new.sign * (sent != '' AND behind),
        new.sign * output_tokens,
        new.sign * requests
    FROM checks WHERE id = new.id
    ON CONFLICT (source, day, project) DO UPDATE SET
        checks = checks + excluded.checks,
        holds = holds + excluded.holds,
        answered = answered + excluded.answered,
        overridden = overridden + excluded.overridden,
        latency_ms = latency_ms + excluded.latency_ms,
        model_checks = model_checks + excluded.model_checks,
        model_latency_ms = model_latency_ms + excluded.model_latency_ms,
        tokens = tokens + excluded.tokens,
        flags = flags + excluded.flags,
        behind = behind + excluded.behind,
        output_tokens = output_tokens + excluded.output_tokens,
        requests = requests + excluded.requests;

    INSERT INTO check_reasons
    SELECT source, project, outcome, reason, new.sign FROM checks WHERE id = new.id
    ON CONFLICT (source, project, outcome, reason) DO UPDATE SET checks = checks + excluded.checks;

    INSERT INTO check_scores
    SELECT
        source, iif(everywhere, '*', project), score_step, stddev_step, outcome = 'hold',
        new.sign,
        new.sign * (coalesce(resolution, '') IN ('proceed', 'always')),
        new.sign * (coalesce(resolution, '') IN ('cancel', 'never')),
        new.sign * flagged
    FROM checks, (SELECT TRUE AS everywhere UNION ALL SELECT FALSE)
    WHERE id = new.id AND score_step IS NOT NULL
    ON CONFLICT (source, project, score_step, stddev_step, held) DO UPDATE SET
        checks = checks + excluded.checks,
        overridden = overridden + excluded.overridden,
        cancelled = cancelled + excluded.cancelled,
        flags = flags + excluded.flags;
END;
