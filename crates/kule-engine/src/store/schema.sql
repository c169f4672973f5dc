-- Times are seconds since 1970. A column marked "packed" holds a value in postcard's encoding.

CREATE TABLE tasks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT,
    workspace BLOB NOT NULL,
    created INTEGER NOT NULL,
    spec BLOB NOT NULL,              -- packed: the copy's backend, generations and settings
    allow_git INTEGER NOT NULL DEFAULT 0,
    allow_ci INTEGER NOT NULL DEFAULT 0,
    base INTEGER,                    -- NULL is the snapshot itself
    boot TEXT NOT NULL,              -- the boot in which the copy was last checked
    rewinding INTEGER,               -- the step to which the copy is being restored
    delivered TEXT,                  -- the digest of work that went to a branch
    UNIQUE (workspace, name)
);
CREATE INDEX tasks_by_name ON tasks (name);

-- What a task had pending when it was last looked at. A run or a write removes its row.
CREATE TABLE pending (
    task TEXT PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    files INTEGER NOT NULL,
    git INTEGER NOT NULL,
    paths BLOB NOT NULL              -- packed
);

CREATE TABLE bases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    home TEXT,                       -- NULL is of the copy; each of a task's homes has one
    base BLOB NOT NULL               -- packed
);
CREATE INDEX bases_by_task ON bases (task);

CREATE TABLE steps (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    time INTEGER NOT NULL,
    label TEXT NOT NULL,
    git INTEGER NOT NULL,
    base INTEGER,
    changes BLOB NOT NULL,           -- packed: from the step before
    PRIMARY KEY (task, number)
);

-- The sum of a task's steps, so that a new one need not read them all.
CREATE TABLE stepped (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    path BLOB NOT NULL,
    node BLOB NOT NULL,              -- packed
    PRIMARY KEY (task, path)
) WITHOUT ROWID;

-- Hashes of what holds for a task: effects that were shown, and index files that mean the same.
CREATE TABLE marks (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    mark BLOB NOT NULL,
    PRIMARY KEY (task, mark)
) WITHOUT ROWID;

CREATE TABLE timeline (
    number INTEGER PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    time INTEGER NOT NULL,
    happening TEXT NOT NULL          -- JSON
);
CREATE INDEX timeline_by_task ON timeline (task);

-- The sums of the connections in a timeline, so that a report need not read them all.
CREATE TABLE tallies (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,              -- JSON: what they have in common
    tally TEXT NOT NULL,             -- JSON
    PRIMARY KEY (task, kind)
) WITHOUT ROWID;

-- A task's conversation, from its first prompt on.
CREATE TABLE threads (
    task TEXT PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
    agent TEXT NOT NULL,
    title TEXT NOT NULL,
    updated INTEGER NOT NULL,
    turn INTEGER NOT NULL,           -- the number of its last prompt's event
    state TEXT NOT NULL,             -- JSON: how that turn stands
    session TEXT,                    -- the agent's own name for it
    rules TEXT                       -- what that session was last told
);

CREATE TABLE events (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    time INTEGER NOT NULL,
    event TEXT NOT NULL,             -- JSON
    PRIMARY KEY (task, number)
);

-- The last results of a task's checks.
CREATE TABLE checks (
    task TEXT PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
    results TEXT NOT NULL            -- JSON
);

-- A commit outlives its task.
CREATE TABLE commits (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL,
    workspace BLOB NOT NULL,
    turn INTEGER NOT NULL UNIQUE,    -- orders commits by when they were last applied or undone
    undone INTEGER NOT NULL,
    home TEXT,                       -- the task's home that it came from, if it went to the user's
    record BLOB NOT NULL             -- packed
);
CREATE INDEX commits_by_workspace ON commits (workspace, undone, turn);
CREATE INDEX commits_by_task ON commits (task, undone, turn);

-- A change to a workspace that is under way.
CREATE TABLE journals (
    workspace BLOB PRIMARY KEY,
    applied INTEGER NOT NULL,
    journal BLOB NOT NULL            -- packed
);

CREATE TABLE rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace BLOB,                  -- NULL is everywhere
    task TEXT REFERENCES tasks (id) ON DELETE CASCADE,
    allowance TEXT NOT NULL          -- JSON
);

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    info TEXT NOT NULL               -- JSON, without the value
);

CREATE TABLE history (
    number INTEGER PRIMARY KEY,
    entry TEXT NOT NULL,             -- JSON, signed as it is stored
    signature BLOB NOT NULL
);

-- Small things that Kule found out or was told once.
CREATE TABLE facts (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;
