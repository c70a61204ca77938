-- For both SQLite and PostgreSQL. Times are Unix milliseconds.

CREATE TABLE grantwire_members (
	member     TEXT NOT NULL,
	team       TEXT NOT NULL,
	public_key TEXT NOT NULL,
	PRIMARY KEY (member, team)
);

CREATE TABLE grantwire_sessions (
	id         TEXT NOT NULL PRIMARY KEY,
	team       TEXT NOT NULL,
	owner      TEXT NOT NULL,
	token_hash TEXT NOT NULL,
	consent    BOOLEAN NOT NULL,
	version    BIGINT NOT NULL,
	seen_at    BIGINT NOT NULL,
	closed_at  BIGINT
);
CREATE INDEX grantwire_sessions_by_owner ON grantwire_sessions (owner);
CREATE INDEX grantwire_sessions_by_age ON grantwire_sessions (closed_at, seen_at);

CREATE TABLE grantwire_requests (
	session       TEXT NOT NULL REFERENCES grantwire_sessions (id) ON DELETE CASCADE,
	id            TEXT NOT NULL,
	requester     TEXT NOT NULL,
	recipient_key TEXT NOT NULL,
	state         TEXT NOT NULL CHECK (state IN ('pending', 'issued', 'revoked')),
	expires_at    BIGINT NOT NULL,
	revoked_at    BIGINT,
	acknowledged  BOOLEAN NOT NULL DEFAULT FALSE,
	grant_id      TEXT,
	sealed        BOOLEAN NOT NULL DEFAULT FALSE,
	bearer        TEXT,
	PRIMARY KEY (session, id),
	UNIQUE (session, grant_id),
	CONSTRAINT only_sealed CHECK (bearer IS NULL OR (sealed AND state = 'issued' AND bearer LIKE '{"k":"%","s":"v%"}'))
);
