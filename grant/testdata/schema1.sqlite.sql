-- Schema 1, with rows in every state. Every release must open it, so it never changes.
BEGIN TRANSACTION;
CREATE TABLE grantwire_members (
	member     TEXT NOT NULL,
	team       TEXT NOT NULL,
	public_key TEXT NOT NULL,
	PRIMARY KEY (member, team)
);
INSERT INTO "grantwire_members" VALUES('1:0001.0000.0001','default','FtVgbjlh4+YbWhxDBuqSuIwxlAdpwSiAl2cen6LRKAY=');
INSERT INTO "grantwire_members" VALUES('1:0001.0000.0002','default','CQg2+b/U2rnX1a1H1/zLiF5ISWt9Bg0WEDjITlJCM04=');
CREATE TABLE grantwire_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "grantwire_migrations" VALUES(1);
CREATE TABLE grantwire_nonces (
		sender TEXT NOT NULL, nonce TEXT NOT NULL, unix_time BIGINT NOT NULL, PRIMARY KEY (sender, nonce));
INSERT INTO "grantwire_nonces" VALUES('','',1790000000);
INSERT INTO "grantwire_nonces" VALUES('000100000002','0100000000000000',1790000000);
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
INSERT INTO "grantwire_requests" VALUES('on______________________________','revoked','1:0001.0000.0002','BNfytvNrt3J6ed9OfzPntD0kOXajxxDwbzQe3Cind3OOX71ZGqUdeHpcmREph1zbKkhJ4EA0cgpUSdLHFrxzTBk','revoked',1790003600000,1790000000000,0,'revoked_______________',1,NULL);
INSERT INTO "grantwire_requests" VALUES('on______________________________','acknowledged','1:0001.0000.0002','BNfytvNrt3J6ed9OfzPntD0kOXajxxDwbzQe3Cind3OOX71ZGqUdeHpcmREph1zbKkhJ4EA0cgpUSdLHFrxzTBk','revoked',1790003600000,1790000000000,1,'acknowledged__________',1,NULL);
INSERT INTO "grantwire_requests" VALUES('on______________________________','pending','1:0001.0000.0002','BNfytvNrt3J6ed9OfzPntD0kOXajxxDwbzQe3Cind3OOX71ZGqUdeHpcmREph1zbKkhJ4EA0cgpUSdLHFrxzTBk','pending',1790000300000,NULL,0,NULL,0,NULL);
INSERT INTO "grantwire_requests" VALUES('on______________________________','issued','1:0001.0000.0002','xwing.PSCfcWdS9kCOf4m87vl6w4hTAEU3eSdkTvBGwKfK6XjIhBoBM6rE8eGnAnJ39nEhnPWLhdKcj-wI7dQy54ejz5k2_gAmoRPLnvsdchQElSe_4hQeoXCwKUpZQDqwzhZ2Couqlbgjy7iqzcwX7zJ3UiPHkeN0AWOUH5uz9jNGvvHAUMMfkyxicZQpr_FMK9Q4qxNb7WktVsd8BMu__WM1tXgxi1E3cehLFOqCEmIUHKAGzLi_JQCqEAiXDyFv5_GuNBJaopBJLAaaGJIircMi-XZJx2LH0xKK07smZ5cdB0QBS8O2dEXLzQs-fqafscufnDMfl0h5IBhykpJtBKJaJlCrvUSYK7DDxjAf5qYTMNJNijxwIdw-M5LHmhObN2E7umeimEKYUHuEpNYe7xis-5ea8tOcqkwNtFE4FTWddvw3jGOn9PMFOxcWjQIhzwwu7FUUuiNfgdBNZ8O1xRgJSRdnHCanwEZFdTPMMoRFgSd6A-sGXEUpp3mppYePKqw_gdue09jJNFaXBYy7mdN5vKFtj9th0SmWA5BSR5G50-UBuQC9HlAC4JW-BsI_H7IS9YAfJLayjAxUk9JG0Cqin6Os--FaxOIS6wtvaeu-olmicDqkwwgiS9t0HGXHpdS_94gnlQe7_lE9eqVpTns832KrNkMnQtSgyps1cLp0L6gDtGmJyFJupYbMT8MoZhQ7eWAXJfpUX9KAtARTAxi7wzcRlHELbXS-qmKesYo2qVO3WRWulpmbpciM3FakaGHFADLJtjC8wURaMIeJebxVosCVW_OZsjEgO5DGUbav4OJCtaVDJQsUL3KR7XU9gWCY95EzAqjOkWQXFmI9T8KsZ3KqXzZ0BCt8ShiiGGKJpKxOIAd0WWygPmeYx1BrmEmZ22rBQlhrrgeZ8ed2-fUkfcV02FVt35u7xMo2QyY0V_dCSAENYtQxEmg2Cuy0kCtFC_IFDsuLp6koINIz9aFO0xIlodF8pvGegliUz7GAfZIsvWB2ETS-QZFEvPcgBjZqRGATetkTbBE_BetUxAlSDtxy5BUMw6JLD4Ge7BG70ZypZFsIEKYLSoqenDlVOWoWU5VbBHvPT5hDPCcjbFcNdfgJ5EqvLcM2ZYJjUYcsKTNQqzJFGMjAyAtSHIDIGla9yWilZQMVqDDIuxdTLGLMwjsdRkEsJWsiT9RnRJGANQHQFDElx1dyOWiZZbaYnKVheTwPhcYqnhNIfaF2YqcYjHCxBApn7Uw_hedONpGCL7ljFNYTT-amJrPL4UYdYqe1c7LMdVef-iKWfjbOsqGqC3GHWiJ1HXBrcsqezQyBAK0KpYAJpcg__-kXWea6oKk0Wvmf47aVCdvIQDKGiESrP2W7Hfi-rfNkQuSOM5yWcCOlJUEVRMeJovBNrNBv_veDAiEEULkx9rTDKqs0o_UmC4EPTJqUb8ItO6q6qAuo2ZVdbcNehgm0JWtILNydiXfBpHo1TnxSf9sWcuFmkXuVzWNRggJh2qs2H4oty7JAxVq9aoEF5SkbQntWbXMea3BHGJz_INixIOCz5yRy0bAIaBIgD9NpjiPwbk9OCLu1TML2NgG3-FrM_uotF5ZMZrUZSw8I4YUZ-q7hlOPBAoIwYg','issued',1790003600000,NULL,0,'issued________________',1,'{"k":"qGcqdIHHubofYXZZjMixiHwZrTu3cZPybCbAOZVlXgaLD4EICks70ZrnmaOsad5AvItRPJwpCEOr5KodWEsdqw673Azzm4ElKGLbgb7vL5IJ2HwsyTNfhmnwQdiQXBBQM9dM65EhigkP7FVT0De7CdakyI_i9paSVwPgpkxuE_w-l6nmDaylVXbiTXIqaF7WyuTtvwy8VkIXIbbmUk12_6ZZYbt7tE8qMlwJUOJGDrvzb7D9yFnV7wO2Tb1B5MG30Xgsu3wbS_hxHHExzQS_KaZZWJ0MmdCajbpF6Kg-tDl4wSkpMsrxgLsXAFPzQUPVkiCWcKY_lPQVFw9tW2zyZc1aTExWMiy_j6u7AQjcpSglXkUo523jJ012axTgB_6IJP8_oKh0lkwArzxZmIHbFR-WbXne-OAZQcpblv3yu7iUxX3mqC-dU0tT0MQllpwjX6xOpCs8VrlmYg6RCVxl0o2Bq52R9M4Ay56NG5OLQuOhgH36Gggb58Z9VKxkt3Ej6Lk4_C_Hk5jf6bOLVDuu-5s3muuCeLGNGg9sfnHsfTdqZB5YNYvT3nT0Wx5vouIE3BxiFVwIojdwm6YL2_As4H9IYHO8NLnfrh7mttETHqh2A1f_IoPRfR-TEjcBVHLwTQpFXIuNE-EEK_B10W_UMCBIXmk-Ur2qZJskGWHLqdBcApn2Z6Mwu8aXhqOkKxzO9FnyG91IYhqSkRTJlvVxltv30SIVuyJ9cGpnMz0tJWOtDSLGulTeWgaD4PHoz3FtKT_jc47W695XKj5b0zAm8Hx5GzHVyYoI9_8ADcPqnWjbttgr69T5c6vl76ZBE-V2B8tYCprd1JJCFbfAueAbFKbjtP7B0fAYhVuOOLh_wRfhKFONtGb7ihHg4wYPhHs9JXWed8Yy2OTaIURegkzBLsRgme0WQpZYupExiLyB1PAChIwNSCX1SE8BcxH3MD2tsueRyJ-nB6CRdCy_S7FdSMsOnXAliO2HAYVN0fu6XJRkApnj4cwbyERrd2GgT5OzpcNaHShKONqITlzbg0ibOkEkdqrf06kFtP8iwBwQeuYxRBz8KFW4f_vNevPN6wmbdugjBkdrAWzx6ge8Z6UcYg1L3rJuJ263ChJTw5jHfb5sQkyc7tMS6FRcrfT0hYeHt9POEee23qeKjlD7mVgvkN08msOxM9PDVDN_SDXcx72MF4-BmkeU1ihmojisOCnERRewMOfyEb7YCTAY3H40Z_X5xWJPMChCsKfeb5YXXtmP8DGXCJ_sLBR0edYNWCm0GArmeA3MZyLkGqZKcCakhw7sq_9ONjjaZ--1fNPsPvZNV3hwzmR1-_KFVOfWuOdKkMH8246rRD2Tu45tSymak0PriHB0-QqgsdWXq0mAEJjXrykH2bZkiNwHRazgD2n5WHG4dwjlayQQ4OOX3tdZZNgmEJlFwA7pQD_iwVv3dlWKpOQhkJxhftYyLvAm0eAJ5upGsg473Itm3a3DL9PQQQ","s":"v3.zMIBCWE4-xXo8KsGj5ZMFq4hvijjNrI_WT8"}');
INSERT INTO "grantwire_requests" VALUES('on______________________________','delivered','1:0001.0000.0002','BNfytvNrt3J6ed9OfzPntD0kOXajxxDwbzQe3Cind3OOX71ZGqUdeHpcmREph1zbKkhJ4EA0cgpUSdLHFrxzTBk','issued',1790003600000,NULL,0,'delivered_____________',1,NULL);
INSERT INTO "grantwire_requests" VALUES('on______________________________','expired','1:0001.0000.0002','BNfytvNrt3J6ed9OfzPntD0kOXajxxDwbzQe3Cind3OOX71ZGqUdeHpcmREph1zbKkhJ4EA0cgpUSdLHFrxzTBk','issued',1790000000000,NULL,0,'expired_______________',1,'{"k":"BLiRdNun9aVZZk2qu6pJox-tOCaR7THPOS3gX8LBmHVbXGYfIZ-YSdTg5SZwcz3FPIQwPwVkt04IZmO0Ve8svq0","s":"v2.0VZtGNzqPUyxtebrFgFPhrz3qidlob8xuROG3NKuBE_psdDW8NQ"}');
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
INSERT INTO "grantwire_sessions" VALUES('on______________________________','default','1:0001.0000.0001','0100000000000000000000000000000000000000000000000000000000000000',1,1790000000003,1790000000000,NULL);
INSERT INTO "grantwire_sessions" VALUES('off_____________________________','default','1:0001.0000.0001','0100000000000000000000000000000000000000000000000000000000000000',0,1790000000000,1790000000000,NULL);
INSERT INTO "grantwire_sessions" VALUES('closed__________________________','default','1:0001.0000.0001','0100000000000000000000000000000000000000000000000000000000000000',0,1790000000000,1790000000000,1790000000000);
CREATE INDEX grantwire_sessions_by_owner ON grantwire_sessions (owner);
CREATE INDEX grantwire_sessions_by_age ON grantwire_sessions (closed_at, seen_at);
CREATE INDEX grantwire_nonces_by_time ON grantwire_nonces (unix_time, sender);
COMMIT;
