-- For both SQLite and PostgreSQL. Times are Unix microseconds.

-- One row. Every write that adds or ends a grant locks it first.
CREATE TABLE grantwire_book (
	id    TEXT NOT NULL PRIMARY KEY, -- random; the first Open sets it
	added BIGINT NOT NULL, -- the last seq of a grant
	live  BIGINT NOT NULL  -- how many grants have live set, so that no mint has to count them
);
INSERT INTO grantwire_book VALUES ('', 0, 0);

CREATE TABLE grantwire_book_grants (
	id         TEXT NOT NULL PRIMARY KEY,
	seq        BIGINT NOT NULL,
	key_hash   BYTEA NOT NULL UNIQUE, -- the SHA-256 of the bearer, or of the subject and role
	role       TEXT NOT NULL,
	label      TEXT NOT NULL,
	subject    TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	expires_at BIGINT NOT NULL,
	not_before BIGINT,
	revoked_at BIGINT,
	live       BOOLEAN NOT NULL -- cleared by a revocation, or by a mint after expires_at
);
CREATE INDEX grantwire_book_grants_live ON grantwire_book_grants (seq) WHERE live;
CREATE INDEX grantwire_book_grants_by_expiry ON grantwire_book_grants (live, expires_at);
CREATE INDEX grantwire_book_grants_by_end ON grantwire_book_grants ((coalesce(revoked_at, expires_at)), seq);

-- The large columns come last, where SQLite need not read past them.
CREATE TABLE grantwire_book_requests (
	name       BYTEA NOT NULL PRIMARY KEY, -- the first 16 bytes of digest
	seq        BIGINT NOT NULL UNIQUE,
	version    BIGINT NOT NULL,
	is_open    BOOLEAN NOT NULL,
	changed_at BIGINT NOT NULL,
	digest     BYTEA NOT NULL,
	grant_id   TEXT NOT NULL,
	call_hash  BYTEA NOT NULL,
	key_hash   BYTEA NOT NULL,
	attempt    BIGINT NOT NULL,
	progress   BYTEA,
	request    BYTEA,
	result     BYTEA,
	UNIQUE (key_hash, attempt)
);
CREATE INDEX grantwire_book_requests_by_grant ON grantwire_book_requests (grant_id, seq);
CREATE INDEX grantwire_book_requests_by_call ON grantwire_book_requests (call_hash, seq);
CREATE INDEX grantwire_book_requests_open ON grantwire_book_requests (seq) WHERE is_open;
CREATE INDEX grantwire_book_requests_open_by_grant ON grantwire_book_requests (grant_id, seq) WHERE is_open;
CREATE INDEX grantwire_book_requests_closed ON grantwire_book_requests (changed_at) WHERE NOT is_open;
CREATE INDEX grantwire_book_requests_results ON grantwire_book_requests (changed_at)
	WHERE NOT is_open AND result IS NOT NULL;
