-- The console's history. All of it comes from the ledger and the archive, so a file of another
-- format is deleted and built again.

CREATE TABLE parts (
    id INTEGER PRIMARY KEY,  -- the decide time in microseconds, or the next free one
    line TEXT NOT NULL,
    part_id TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    cursor TEXT NOT NULL,
    review TEXT NOT NULL,    -- the mark of the one that stands, or ''
    label TEXT NOT NULL,     -- and its name for the defect
    plain INTEGER NOT NULL,  -- an OK with no frames and no review: most parts are
    verdict BLOB NOT NULL
);
CREATE INDEX parts_by_name ON parts (line, part_id, attempt);
CREATE INDEX parts_by_plain ON parts (plain);

-- An inverted index: terms.py says what a part is filed under.
CREATE TABLE terms (
    id INTEGER PRIMARY KEY,
    facet TEXT NOT NULL,
    value NOT NULL,
    key TEXT NOT NULL,
    line TEXT NOT NULL,
    state TEXT NOT NULL,
    review TEXT NOT NULL,
    parts INTEGER NOT NULL DEFAULT 0,
    UNIQUE (facet, value, key, line, state, review)
);
CREATE INDEX scores_by_check ON terms (line, key) WHERE facet = 'score';
CREATE TABLE postings (
    term INTEGER NOT NULL,
    part INTEGER NOT NULL,
    part_id TEXT,  -- under the facet 'part' alone, so that a search reads no verdicts
    PRIMARY KEY (term, part)
) WITHOUT ROWID;

-- Counts by time, of which tallies.py keeps only what the charts show.
CREATE TABLE tallies (
    step INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    line TEXT NOT NULL,
    facet TEXT NOT NULL,
    value NOT NULL,
    parts INTEGER NOT NULL,
    PRIMARY KEY (step, slot, line, facet, value)
) WITHOUT ROWID;

-- The reviews that stand. One may be read before its verdict.
CREATE TABLE reviews (
    line TEXT NOT NULL,
    part_id TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    decided INTEGER NOT NULL,  -- the verdict's time, in microseconds
    number INTEGER NOT NULL,
    mark TEXT NOT NULL,
    label TEXT NOT NULL,
    PRIMARY KEY (line, part_id, attempt, decided)
) WITHOUT ROWID;

-- What each line did last.
CREATE TABLE lines (
    line TEXT PRIMARY KEY,
    time REAL NOT NULL,
    recipe TEXT NOT NULL,
    version TEXT NOT NULL
);

-- Those that have cleared. The monitor has the ones that stand.
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY,
    line TEXT NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL NOT NULL
);

-- Stretches of the ledger that were gone before the console read them, between two cursors.
CREATE TABLE gaps (after TEXT NOT NULL, before TEXT NOT NULL, since REAL NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, text TEXT NOT NULL);
