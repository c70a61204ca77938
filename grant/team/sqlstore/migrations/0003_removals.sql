-- An owner's machine compares this count, to notice a member who was removed and
-- added again while none of its hosts could be told.

CREATE TABLE grantwire_removals (
	team     TEXT NOT NULL,
	member   TEXT NOT NULL,
	removals BIGINT NOT NULL,
	PRIMARY KEY (team, member)
);
