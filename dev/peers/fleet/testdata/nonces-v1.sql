-- A dump of a SQLite table in its first format. PostgreSQL reads it too.
BEGIN TRANSACTION;
CREATE TABLE grantwire_nonces (
		sender TEXT NOT NULL, nonce TEXT NOT NULL, unix_time BIGINT NOT NULL, PRIMARY KEY (sender, nonce));
INSERT INTO "grantwire_nonces" VALUES('','',1790000005);
INSERT INTO "grantwire_nonces" VALUES('0001000000ab','0000000000000001',1789999990);
INSERT INTO "grantwire_nonces" VALUES('0001000000ab','0000000000abcdef',1790000010);
CREATE INDEX grantwire_nonces_by_time ON grantwire_nonces (unix_time, sender);
COMMIT;
