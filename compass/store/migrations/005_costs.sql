-- In dollars, where the service's own figures give it. Any other check's cost is estimated.
ALTER TABLE checks ADD COLUMN cost REAL;

-- The sums of the checks that have a cost. Their tokens are left out of a day's estimate.
CREATE TABLE check_costs (
    source TEXT NOT NULL,
    day TEXT NOT NULL,
    project TEXT NOT NULL,
    billed REAL NOT NULL,
    billed_tokens INTEGER NOT NULL,
    billed_output_tokens INTEGER NOT NULL,
    PRIMARY KEY (source, day, project)
) WITHOUT ROWID;

CREATE TRIGGER cost_tallied INSTEAD OF INSERT ON check_tally BEGIN
    INSERT INTO check_costs
    SELECT source, day, project, new.sign * cost, new.sign * tokens, new.sign * output_tokens
    FROM checks WHERE id = new.id AND cost IS NOT NULL
    ON CONFLICT (source, day, project) DO UPDATE SET
        billed = round(billed + excluded.billed, 9),
        billed_tokens = billed_tokens + excluded.billed_tokens,
        billed_output_tokens = billed_output_tokens + excluded.billed_output_tokens;
END;

-- The house rules that open a prompt are long and the same in many checks, so they are kept once.
-- A check's `sent` is the rest of its prompt.
CREATE TABLE prefixes (
    hash TEXT PRIMARY KEY,
    kept_until_day INTEGER NOT NULL,  -- days since 1970; none of its checks is `kept_since` later
    text TEXT NOT NULL
);
ALTER TABLE checks ADD COLUMN prefix_hash TEXT;
