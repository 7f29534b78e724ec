-- Records carry their version from here on. Those of format 1 stay as they are, and are converted when they are read.

-- When `serve` or a command first saw that a session's process had died. Its file in `sessions/` can be deleted later.
CREATE TABLE deaths (session TEXT NOT NULL, started INTEGER NOT NULL, noticed INTEGER NOT NULL, PRIMARY KEY (session, started)) WITHOUT ROWID;

-- Each content that an agent's definition was seen with, as a hash, and when its file was saved.
CREATE TABLE definition_edits (agent_type TEXT NOT NULL, directory TEXT NOT NULL, saved INTEGER NOT NULL, content INTEGER NOT NULL, PRIMARY KEY (agent_type, directory, saved)) WITHOUT ROWID;

-- The remainder that the counters hold beyond the family's own, in ten-billionths of a dollar.
ALTER TABLE families ADD COLUMN excess INTEGER NOT NULL DEFAULT 0;
CREATE INDEX families_excess ON families (excess) WHERE excess > 0;

-- Every family is booked and sent again as far as it was not. Format 1 could overlook a family that took in another.
UPDATE families SET revision = revision + 1, due = 0 WHERE merged_into IS NULL;
DELETE FROM summaries;
