-- The host holds the consent and its version, and the service relays signed messages.
-- This only adds: "grantshell member" migrates too, and a service of the first
-- release that is still running must go on taking withdrawals. Only that service
-- reads grantwire_sessions.version.

ALTER TABLE grantwire_requests ADD COLUMN signature      TEXT NOT NULL DEFAULT '';
ALTER TABLE grantwire_requests ADD COLUMN host_signature TEXT NOT NULL DEFAULT '';
ALTER TABLE grantwire_requests ADD COLUMN refusal        TEXT NOT NULL DEFAULT '';
ALTER TABLE grantwire_requests ADD COLUMN fetch_by       BIGINT NOT NULL DEFAULT 0;
UPDATE grantwire_requests SET fetch_by = expires_at;
CREATE INDEX grantwire_requests_by_requester ON grantwire_requests (requester);
CREATE INDEX grantwire_members_by_team ON grantwire_members (team, member);

CREATE TABLE grantwire_commands (
	session    TEXT NOT NULL REFERENCES grantwire_sessions (id) ON DELETE CASCADE,
	id         TEXT NOT NULL,
	position   BIGINT NOT NULL,
	action     TEXT NOT NULL CHECK (action IN ('show', 'allow', 'withdraw', 'remove')),
	body       TEXT NOT NULL,
	sender     TEXT,   -- NULL for a removal,
	expires_at BIGINT, -- which waits until the host confirms it
	status     TEXT,   -- NULL until the host answers
	PRIMARY KEY (session, id)
);
CREATE INDEX grantwire_commands_by_sender ON grantwire_commands (sender);
