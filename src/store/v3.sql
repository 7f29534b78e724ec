-- What a source's parser must remember to go on from `offset`.
ALTER TABLE cursors ADD COLUMN state BLOB NOT NULL DEFAULT x'';

-- Each signal has endpoints of its own, and counts its own kind of item.
ALTER TABLE endpoints ADD COLUMN item TEXT NOT NULL DEFAULT 'span';
-- What shaped the items besides the facts, such as the prices.
ALTER TABLE progress ADD COLUMN valid_for INTEGER NOT NULL DEFAULT 0;
-- When one of its files was last found unreadable.
ALTER TABLE families ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
-- Rows with a negative id held sums of many families, and now hold one family's finer summary.
DELETE FROM summaries;

-- The coding agents' folders, each with a separator at its end. `in_use_beside` is the newest folder that the store
-- has known while this one still had transcripts.
CREATE TABLE folders (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, in_use_beside INTEGER NOT NULL DEFAULT 0, moved_to INTEGER, was_left_behind INTEGER NOT NULL DEFAULT 0);
ALTER TABLE sources ADD COLUMN folder INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sources_folder ON sources (folder);
ALTER TABLE skipped ADD COLUMN folder INTEGER NOT NULL DEFAULT 0;
-- The key of its session.
ALTER TABLE skipped ADD COLUMN session INTEGER NOT NULL DEFAULT 0;

-- The folders and working directories that bookings came from, as JSON. The accounts are the sums of those shown.
CREATE TABLE provenances (id INTEGER PRIMARY KEY, data TEXT NOT NULL UNIQUE, is_shown INTEGER NOT NULL DEFAULT 1);
ALTER TABLE bookings ADD COLUMN provenance INTEGER;
CREATE INDEX bookings_older ON bookings (family) WHERE provenance IS NULL;
-- What the counters have ever shown under each of the store's ids.
CREATE TABLE shown_under (store_id TEXT NOT NULL, provenance INTEGER NOT NULL, PRIMARY KEY (store_id, provenance)) WITHOUT ROWID;
