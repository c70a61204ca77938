-- Schema 1, with rows in every state. Every release must open it, so it never changes.
CREATE TABLE public.grantwire_members (
    member text NOT NULL,
    team text NOT NULL,
    public_key text NOT NULL
);
CREATE TABLE public.grantwire_migrations (
    version integer NOT NULL
);
CREATE TABLE public.grantwire_nonces (
    sender text NOT NULL,
    nonce text NOT NULL,
    unix_time bigint NOT NULL
);
CREATE TABLE public.grantwire_requests (
    session text NOT NULL,
    id text NOT NULL,
    requester text NOT NULL,
    recipient_key text NOT NULL,
    state text NOT NULL,
    expires_at bigint NOT NULL,
    revoked_at bigint,
    acknowledged boolean DEFAULT false NOT NULL,
    grant_id text,
    sealed boolean DEFAULT false NOT NULL,
    bearer text,
    CONSTRAINT grantwire_requests_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'issued'::text, 'revoked'::text]))),
    CONSTRAINT only_sealed CHECK (((bearer IS NULL) OR (sealed AND (state = 'issued'::text) AND (bearer ~~ '{"k":"%","s":"v%"}'::text))))
);
CREATE TABLE public.grantwire_sessions (
    id text NOT NULL,
    team text NOT NULL,
    owner text NOT NULL,
    token_hash text NOT NULL,
    consent boolean NOT NULL,
    version bigint NOT NULL,
    seen_at bigint NOT NULL,
    closed_at bigint
);
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0001', 'default', '8CoQBv96g3HCGOyvLukaI9ZTrUba54UZsBX6xmAKOI8=');
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0002', 'default', '7nKk1tWZqkZlLFL15tqUBgR8ukTIBAcPB9PrWxkYDeI=');
INSERT INTO public.grantwire_migrations VALUES (1);
INSERT INTO public.grantwire_nonces VALUES ('', '', 1790000000);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '0100000000000000', 1790000000);
INSERT INTO public.grantwire_requests VALUES ('on______________________________', 'revoked', '1:0001.0000.0002', 'BCXUI9vTLRPQbN8fe6gg0zpgIQwzQMKtnlalKn-EuhfMnkLleANMDtNLj0eWIRvXDmlgtOaNxt45fNoz1fxS_jo', 'revoked', 1790003600000, 1790000000000, false, 'revoked_______________', true, NULL);
INSERT INTO public.grantwire_requests VALUES ('on______________________________', 'acknowledged', '1:0001.0000.0002', 'BCXUI9vTLRPQbN8fe6gg0zpgIQwzQMKtnlalKn-EuhfMnkLleANMDtNLj0eWIRvXDmlgtOaNxt45fNoz1fxS_jo', 'revoked', 1790003600000, 1790000000000, true, 'acknowledged__________', true, NULL);
INSERT INTO public.grantwire_requests VALUES ('on______________________________', 'pending', '1:0001.0000.0002', 'BCXUI9vTLRPQbN8fe6gg0zpgIQwzQMKtnlalKn-EuhfMnkLleANMDtNLj0eWIRvXDmlgtOaNxt45fNoz1fxS_jo', 'pending', 1790000300000, NULL, false, NULL, false, NULL);
INSERT INTO public.grantwire_requests VALUES ('on______________________________', 'issued', '1:0001.0000.0002', 'xwing.PSCfcWdS9kCOf4m87vl6w4hTAEU3eSdkTvBGwKfK6XjIhBoBM6rE8eGnAnJ39nEhnPWLhdKcj-wI7dQy54ejz5k2_gAmoRPLnvsdchQElSe_4hQeoXCwKUpZQDqwzhZ2Couqlbgjy7iqzcwX7zJ3UiPHkeN0AWOUH5uz9jNGvvHAUMMfkyxicZQpr_FMK9Q4qxNb7WktVsd8BMu__WM1tXgxi1E3cehLFOqCEmIUHKAGzLi_JQCqEAiXDyFv5_GuNBJaopBJLAaaGJIircMi-XZJx2LH0xKK07smZ5cdB0QBS8O2dEXLzQs-fqafscufnDMfl0h5IBhykpJtBKJaJlCrvUSYK7DDxjAf5qYTMNJNijxwIdw-M5LHmhObN2E7umeimEKYUHuEpNYe7xis-5ea8tOcqkwNtFE4FTWddvw3jGOn9PMFOxcWjQIhzwwu7FUUuiNfgdBNZ8O1xRgJSRdnHCanwEZFdTPMMoRFgSd6A-sGXEUpp3mppYePKqw_gdue09jJNFaXBYy7mdN5vKFtj9th0SmWA5BSR5G50-UBuQC9HlAC4JW-BsI_H7IS9YAfJLayjAxUk9JG0Cqin6Os--FaxOIS6wtvaeu-olmicDqkwwgiS9t0HGXHpdS_94gnlQe7_lE9eqVpTns832KrNkMnQtSgyps1cLp0L6gDtGmJyFJupYbMT8MoZhQ7eWAXJfpUX9KAtARTAxi7wzcRlHELbXS-qmKesYo2qVO3WRWulpmbpciM3FakaGHFADLJtjC8wURaMIeJebxVosCVW_OZsjEgO5DGUbav4OJCtaVDJQsUL3KR7XU9gWCY95EzAqjOkWQXFmI9T8KsZ3KqXzZ0BCt8ShiiGGKJpKxOIAd0WWygPmeYx1BrmEmZ22rBQlhrrgeZ8ed2-fUkfcV02FVt35u7xMo2QyY0V_dCSAENYtQxEmg2Cuy0kCtFC_IFDsuLp6koINIz9aFO0xIlodF8pvGegliUz7GAfZIsvWB2ETS-QZFEvPcgBjZqRGATetkTbBE_BetUxAlSDtxy5BUMw6JLD4Ge7BG70ZypZFsIEKYLSoqenDlVOWoWU5VbBHvPT5hDPCcjbFcNdfgJ5EqvLcM2ZYJjUYcsKTNQqzJFGMjAyAtSHIDIGla9yWilZQMVqDDIuxdTLGLMwjsdRkEsJWsiT9RnRJGANQHQFDElx1dyOWiZZbaYnKVheTwPhcYqnhNIfaF2YqcYjHCxBApn7Uw_hedONpGCL7ljFNYTT-amJrPL4UYdYqe1c7LMdVef-iKWfjbOsqGqC3GHWiJ1HXBrcsqezQyBAK0KpYAJpcg__-kXWea6oKk0Wvmf47aVCdvIQDKGiESrP2W7Hfi-rfNkQuSOM5yWcCOlJUEVRMeJovBNrNBv_veDAiEEULkx9rTDKqs0o_UmC4EPTJqUb8ItO6q6qAuo2ZVdbcNehgm0JWtILNydiXfBpHo1TnxSf9sWcuFmkXuVzWNRggJh2qs2H4oty7JAxVq9aoEF5SkbQntWbXMea3BHGJz_INixIOCz5yRy0bAIaBIgD9NpjiPwbk9OCLu1TML2NgG3-FrM_uotF5ZMZrUZSw8I4YUZ-q7hlOPBAoIwYg', 'issued', 1790003600000, NULL, false, 'issued________________', true, '{"k":"aIijcsVIOrynlL7h3El6JuZdqWFFr9-TQTrAWM2zvwwMS7T45JEqj-XPt_Z8e_hhfrTXDZq5w5bCCRlgu3ePL0-sU0YtEnSAnz3hPcP5HHgTm17zEbUTQt3fxrBTDKeU-3rzvQlugmEYhiBd0F-KejVX8a85Us1Y-JLkQYXSgGTUcXe5WOqoJBuBsJmq-yM1Xi8XEibbTVCAixYNuh-UbrbEkvHliOQrK3a62zd9k4Qmjtdy7PnRZrWFX2N95IrC8iV4D8Z9TiKrDhzWpWE1JusaR1o_xunI3SOlHw9VDqvXUxpy0wX905ACekiIgP9D3l0sv6CnK_kZiF6WRMcSia5sqEbyNqxAb4pFKNeHSzb2Vkicuhr6Y_GFiuZlA4ZaQ37UtL4sPRGYsQnoZSjRq0Fe-1ROBXsYGRrdniU2WorTahOtnecG00vXc-Xa09xBzbsntPJhJW4zHJAOgDKaK0xc6pjqTFrrLq2zy9nsbI2TfVGyqCmSAhNuDLruhXwolISyJ00e3Oq8zL9BjYolrX13On01VqpF037SXXVHqzazesMJwLoP1zwu_XWpj1bhV9Qu0MfteuFKLjeG20wEIIMf6EuuPFoBBPbuJZ_xaGQ6Rh7sLs7TQ2sDY23Oq9ZNO61KhXjoDnyZG5PZwNo7eBJWGRtUDFP1BqkR2b3KDeSFj9Ts9nyrtgqkQGiBduHSJqk5GZ7miSUO3OLUGaui9CYWddUGfu8q16sHw_cJ5nMezHkhfbZe7mtDbtCNjpFd1FWws7EE2FE6fHt5Qcy7pFicc08KE7cQ7RPFEh4LdQkrsBO4bszHhvaa5a3CXNKgC_7nnRBirVj5tPJa7-uGv1wQeCeFAfwDZAA3abfqsgXDCyBqo3mvBf3v-sIPeSpF00k4sW3MQWVJ7_Cyq_EWfEPqUq8KX_geLIy2PjarcGFjhWNdU7avy6eMUtanO5491-Id0dcydxULTozQG1HmiEu7l7zH8FFSCBDOTznB-ZnS2fO91A8BfzTttv-1x2zEOiY8Ql9jnopJ4IVyiWW43G_Eq-j5tsPojzreL5iDnrbYwAwpjZaKecvOZJkvL1mB34qK3oXCYbic_1I7bXcYzp9FTHletv16DUNEyilPpOrm8DXmtk78Mf9D-NKgFzrqLNn90viCi-AUg_4w9gVmEATaQyTfPgwhAbnJq0UuRnkb_B3Q1AmdDQwXbLpCxugz7WJOzX5Jir3WlX_CAO_5rmfylaHh4pUTIhpreCWWKYHs_A8EAdSXg-kipU9hf4gULd5OT4ao22S-2g6bgGD9A7pP3vg7Y5XQ5RijrEWmCEGsijNzlFuUSF8z9P8krRB28WAb150ZFv3sIZiaePzeW8lJhZl0MLmvTMpTmq24eBOPgaLt2A7ICU1Isq5SypYY12EQv9NY26izSij47uLV3CZnrf0hPHdAfSX6HCyxjbMsda44m1fScEgY8YsDtpHm1jA_7QvSq5XHJEuWOv1bYA","s":"v3.IHXAQ_dXIDtSKobDICQwDzg6gXxzH7QFG9c"}');
INSERT INTO public.grantwire_requests VALUES ('on______________________________', 'delivered', '1:0001.0000.0002', 'BCXUI9vTLRPQbN8fe6gg0zpgIQwzQMKtnlalKn-EuhfMnkLleANMDtNLj0eWIRvXDmlgtOaNxt45fNoz1fxS_jo', 'issued', 1790003600000, NULL, false, 'delivered_____________', true, NULL);
INSERT INTO public.grantwire_requests VALUES ('on______________________________', 'expired', '1:0001.0000.0002', 'BCXUI9vTLRPQbN8fe6gg0zpgIQwzQMKtnlalKn-EuhfMnkLleANMDtNLj0eWIRvXDmlgtOaNxt45fNoz1fxS_jo', 'issued', 1790000000000, NULL, false, 'expired_______________', true, '{"k":"BK2-xW4iLzTef0_KHcBi8nr1w37Cn5FQrHzEtUpA0gg5O1O9xEW1F5ioNFivzyGvsJulLg2uFxqM8-AWBpoq-ZM","s":"v2.9HsSUova1kvZ6LAk1xZA3iWoZg3k8LrPlL5_BVoWTCM3eVDMLkU"}');
INSERT INTO public.grantwire_sessions VALUES ('off_____________________________', 'default', '1:0001.0000.0001', '0100000000000000000000000000000000000000000000000000000000000000', false, 1790000000000, 1790000000000, NULL);
INSERT INTO public.grantwire_sessions VALUES ('closed__________________________', 'default', '1:0001.0000.0001', '0100000000000000000000000000000000000000000000000000000000000000', false, 1790000000000, 1790000000000, 1790000000000);
INSERT INTO public.grantwire_sessions VALUES ('on______________________________', 'default', '1:0001.0000.0001', '0100000000000000000000000000000000000000000000000000000000000000', true, 1790000000003, 1790000000000, NULL);
ALTER TABLE ONLY public.grantwire_members
    ADD CONSTRAINT grantwire_members_pkey PRIMARY KEY (member, team);
ALTER TABLE ONLY public.grantwire_migrations
    ADD CONSTRAINT grantwire_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.grantwire_nonces
    ADD CONSTRAINT grantwire_nonces_pkey PRIMARY KEY (sender, nonce);
ALTER TABLE ONLY public.grantwire_requests
    ADD CONSTRAINT grantwire_requests_pkey PRIMARY KEY (session, id);
ALTER TABLE ONLY public.grantwire_requests
    ADD CONSTRAINT grantwire_requests_session_grant_id_key UNIQUE (session, grant_id);
ALTER TABLE ONLY public.grantwire_sessions
    ADD CONSTRAINT grantwire_sessions_pkey PRIMARY KEY (id);
CREATE INDEX grantwire_nonces_by_time ON public.grantwire_nonces USING btree (unix_time, sender);
CREATE INDEX grantwire_sessions_by_age ON public.grantwire_sessions USING btree (closed_at, seen_at);
CREATE INDEX grantwire_sessions_by_owner ON public.grantwire_sessions USING btree (owner);
ALTER TABLE ONLY public.grantwire_requests
    ADD CONSTRAINT grantwire_requests_session_fkey FOREIGN KEY (session) REFERENCES public.grantwire_sessions(id) ON DELETE CASCADE;
