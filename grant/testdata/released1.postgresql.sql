-- pg_dump of a database that the first release's commands wrote. It never changes.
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
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0001', 'default', 'GdNjXzHtNWoFUz2SO0fHXaTiRXvefi0XPzUOEG1dYOM=');
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0002', 'default', 'W69i+oBJbXDrlu+t84sqT1dExx0i5lpmrcu+tWMQBMg=');
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0003', 'default', '0DD4y5keySusZNODTBRO94ROZ2A6m9Cg5fOwrzKGHtY=');
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0003', 'ops', '0DD4y5keySusZNODTBRO94ROZ2A6m9Cg5fOwrzKGHtY=');
INSERT INTO public.grantwire_migrations VALUES (1);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '93f6a94374c514d8', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '6882c91a6f348f24', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', 'bb5e21b9ece85a40', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '17ab9856e742c0ae', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '7ace4ae0c6b44c93', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', 'ed6d38a20070581b', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '660e6c1011599a02', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '16d225c8734d68b4', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'e2cf945e07e69c5a', 1798762801);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'df86b9704281efb8', 1798762802);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '299ad0d3550dd686', 1798762802);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '26ebe07c42e53653', 1798762802);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'fecb1d9bf14342ab', 1798762803);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '00f77aee17b1773e', 1798762803);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'b7a79b7cae8eb05c', 1798762804);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '1669989927afe110', 1798762804);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '5e702e78179ec74e', 1798762805);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'dfd223492dcc61ab', 1798762805);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '6c0c8766a7fe9937', 1798762806);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '1c26ab8a70e583d8', 1798762806);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'b8d2d2d03083ed2b', 1798762806);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '99d441dfa2ba13a8', 1798762806);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'e0ce243390b22b9d', 1798762807);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'd4dbd46f0fc14d1c', 1798762807);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '4f254b106dedacee', 1798762808);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '5bdfccc62833bacb', 1798762808);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '9fba30f8a742f5fc', 1798762809);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'ca56cc1b30eb0b95', 1798762810);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'f809acd5da854aeb', 1798762810);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '6aee7025563460ca', 1798762811);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'dc9c0bfeb3afe029', 1798762811);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '27e294a168f5ac6f', 1798762811);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '21b40cd963864537', 1798762811);
INSERT INTO public.grantwire_nonces VALUES ('', '', 1798762812);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'fe7076289aa6fd0b', 1798762812);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '299ae5a605d91ecd', 1798762812);
INSERT INTO public.grantwire_requests VALUES ('Uvh_cEc1ldgljrTDUGt5RhGPNa0P0ExJ', 'YEB4UDDN3JWG7RCEOKL3NRD5QR', '1:0001.0000.0002', 'xwing.n1qF1UV6FhQXZXmzyxJI36eQBpGJ-zwVphcP-MFPyRR6aIWXD_iBlIxFDZxwWKMftwo2b-CENOFI7Tu-9CtDH7ilivUB79TPlFNhOhQBFCu7j1F338Jj0Vtz9zvN8TlieONmA3U6dobG4rt4ieGyGOkT6OOq50Jk4RF6uQMq5xcUzwEVwUN_N0dw1NNzYFgeLLWwXaK9lUxbMTZxMPw6VJsXiQhVLQc2KrKNyRYTTgNL-WxSdjUpAUfBh6fM9Gpxo-aWBEyEWeMsptiICRwUOwu-frtyjvG9_uGz-VtQ4HEScNSOsakYz1vHOQdcRcSGddsYoQwVOlHCtSwM6qqEuOB8c4rL4CkiSfGJcvUiLuzEpFiIw5kI_4uus3ZlQQZQGWhN6DLHCaMR6dWPGvV0WovMCYCL00u5x9dPikYdfJV7VHx7hbaAiQR75PqMVMtm46sFn_azirElX5oqNUWFp2FF81A3vNCsM1ccsJRWZvpCHHxCyzt0MHdxDrmt4hq1gMl6KykgZ9c3FfjEGBBVpsx0lZvE8NDFWmcKaVWBFDM1xkRRIaOMVRkh0QGoKCgXj9OWtQU12dyUYYovw1erwUlucest6PM9nKsWvHMhyJCbgkBn5ek5lrm1qYcz4UZx3RKF28WlHCQXoOWmHoJoD5cjavHNyFGOWVbDASYZBDjA-CR6WtB3batJCUAzWPQHsHkv6RIcyoEJR1izGWscHIK2DUU48hTBdMBSnSqXb-c90Js-2XGOzdEfwUsW5tMmPoEBY8E69PRzeAKLupG73yKclyR9N5kS4OPBTugJjCBhclrJ7hBBT1R86qs4sQIBags6c_yX0ujE0LjGhkuxB7t7wvybdjm_Z1cb4IEiN4CJR7kfRPicvliXy6ZAOyGNVwc5WFs9GWOmc8odEANaZGheZcShSfg75BAjW0BtFgGtqoQ-_zgEzmEelZtmGYKekOV01FRJQOaGAPu1X8qZmam17mw-WHhLc2yHrCc9KJAWBRGsNgx7YFVm1sx5VNQbMPFDrxV9nRSfVqApq9UbMTovfTV5lwfMkziQfEsZ3DRUFJFEVChKDGScX4YZLkgs4HWJtCVogLlTWJMAt2tz67KOPzKt8Zd-VUxjKKBC8ONjdBk2pwtSLao_z2Vx_MtpRAEulVhlArsgOoeXl8d8l-irKfcdg7ia1DU7Q8YV1-nC-8AN72q8nQCRMplRpKPP-hJp0mJUjdB4WgNMpFoMuEaNhHdAEZi-OyhECxMdbNl0tUrEsPkL59qg6ddO3KoQbFxOYIVCNluWppkIq4VEyvq5s5FKmAK_Z8HD7SVGCzzDN6W7zzeohbyAebB9eDrFSuwT53yMFEmnvwGo4AKo8xUvSJOwB-VKlefBVTtNNGK4VkxP03ymf4XPUrlElMW2EtcnwpgPxEFhLGGgSMJkFoaEcpcfXfA1huPAbMO2CtRHypy2aEEgozpjzwDF2GNBlMZEoSYaxChnLpQ_TMBQ66zGtFCaMdRxvpTN8jQ4lTyoDubEqWhoP9uRXjJw42hEewNKtoYmoGq580eqw_o0uApABwG1E_y5ccZiqQp5ImsWEk-jPOJNd6WUPf0PNaMnGG-7oQHP2ory7pM_0bboEQ', 'issued', 1798766406285, NULL, false, 'mRE2o_xAjuZf5eVZpWbuVg', true, '{"k":"qFijK6BhZhkJd983jEQxezEdZa3L4_1B5ZcF68TCVnld-YzxkgRzEVCpjpTsFBCv7GMh88ztntYHFXqPbpA3YkPOo4xQD9L3RsTxnH-fyWjv2InS93dRy4li-YzYLNVcbzpUqcdbHw44zh-GzbfSBWVeSDndWdWT-AdG3UAUKZQrZY9EGHI06QFeMm7UJ-wl59OWdiF9cQPSUkXDBm4Lb8RT_ol0TvfjSDoXXSdLB5b_8Mt_jM_7PDM48mTRiF463572w2A0bSRJjSVOoBC7Z-gOiYbb-RQ6GPiZWLaf_DLAwgq7fr5hZeDhMIDtzeIw0J-1gs-k4bVxPV3LBehrU7bGXZAy2Z7Vm8Z2PeB58G-l178dvPallqDf_YA0X5w7UH_LV9MAjQItJxftPxaKge3FYI_x6X1JLM4j-ciPvY7WkDAM_NtHVWXI7omjuxH4e34nGBpfU6LIn-U_UJQN9qR3t3z6g-Zkl3UsjusaPuMx0dboch_Vnh-JoA82kOc7dzbRP900Wn9QsQ_syFccWN2QejHu-c2S6Yr_rNKPB1f6MkEybf8vmrcmGF8SburX5wvGTD5dPlIGGvnh5718y1pF_gaTeFPGXSyDmpZT8GmQkOJVEX7hEn5uG4VvpTDYWR7SyDaYwu0q3XlcucO85yYdT7O4zsAQPxoPS7LEJwJsqz4Il0WKfJn-p9j4F0oy08Fxw_e4NafIwSL_lm8bQyP6L1PKifc47lvx6goNnm9ENwI5iJIXADLOcqvxyp6-DIOHGlCtU6DvLWw3ZT1fBQ45NNiq1xuDkkxFvczuRKy7iSDPn4ArD3UleP5_d7k7NaN4_VNOMo-ViV_hqYzxVP3C4r4Qg1NCZl2jGK3i-jgytKldtrPQPIRwQ1FXbqJIWbuZ14_dSKEKqrJnnRRbYyQpt6CF_IxIcPkXX_tG8dfSrcRfNOmqpf6nDCEv9ID-7Eijsplg1FXyqZq5PHV7kgDZzdBck2sNUMSpVGRZWoWI-fgXTg2_8L3d_nWwC00LZppWnTUh_jpnyA8lPBpJKpt8jHXOQsXof9o4VgTtYRegI3f2gwbcD6P28PBjuEibbQC87AnSmeb5mvHcibMclxc5hBGZ4ZQXawAKfEjKgRrUg5rR2XDWl7ibCM7X6oH9pOSX24M7rq-NTQeDCmY2OJno4JomlwzC-a2xCYbhPXE3AXhGumtHZD3ERUJbpzN202LDDvSU4deoJwdn7nXcl2P1_woQGGXVxckYf244D47cfP6I6oYGggw60e4H5j5dTt7w661Z45EVJRWjqTdG0k6KS4ws53rBmooMEyl0gWqlQzcyCy5aq9GGJVCh4Qg_zFE-jqKFkOnVDJJOiGnRQ_uNXQRf2Yyvbo5LNKvPOOZXl-mtQS7SiUv0oTz7ZmCMAUSCy-RGYfOyYIGu7zJaEI5sD2K-Fps6dRpf9x6ucdwZLueHTiPzkoMyqJfvjtrljW6SbaG_tZ2sPCu4Ap-oMg","s":"v3.a4MfYcWLV768rgc74ke4lyNvtKo9fC9SUYkfJ_wjahdY4Aa553CchQhWR9nTfoGDhBkMpV9eveZVF2VqGrsm9C5msbEXgDs"}');
INSERT INTO public.grantwire_requests VALUES ('Uvh_cEc1ldgljrTDUGt5RhGPNa0P0ExJ', 'QGP7YRNQIDYO64FTTTZGCYFTMG', '1:0001.0000.0002', 'BEwa72j9wSj3m0c_YBckgTQY9AaQi5XZ3UhPk9kYu-hLHDQfXhrmjKFzL0_7roFVHJlLnArseLSxbpWfbrs8VuA', 'issued', 1798766406285, NULL, false, 'cSqsiJbHM1WE8MwXfYuvYA', true, NULL);
INSERT INTO public.grantwire_requests VALUES ('Uvh_cEc1ldgljrTDUGt5RhGPNa0P0ExJ', 'DSWRB3P7BIMJYUMKG6TKAO2HPR', '1:0001.0000.0002', 'BK-yLXuybI_VLgcLqGMNl-mq3quNTjTJpmGI3ZhkaA44Y0O3-SvoqFed_EOpX_ohXhHoSUWcLkIkXk_EiytR_18', 'pending', 1798763111644, NULL, false, NULL, false, NULL);
INSERT INTO public.grantwire_requests VALUES ('i3f5BPxqftNNhdOsTTkoyr-bhr118rP8', '3YJTQRQYNTBKYOZA6PHX6EHWSY', '1:0001.0000.0002', 'BP40SFJAigv8PfkwfudvgnKAH13Qd3HTpao-rUwaFl7rNskDEQplEEDr0C2BNxC6o0M4pYDtpSnEYyPlk7aGufM', 'revoked', 1798766411397, 1798762812662, false, 'ktm26hnqp8DOltbayL2Low', true, NULL);
INSERT INTO public.grantwire_sessions VALUES ('Uvh_cEc1ldgljrTDUGt5RhGPNa0P0ExJ', 'default', '1:0001.0000.0001', '5c884121a85e81ba0a5725612642a8aef68bdeb294a2c919800ab4a25b6a4592', true, 1798762801274, 1798762801273, NULL);
INSERT INTO public.grantwire_sessions VALUES ('i3f5BPxqftNNhdOsTTkoyr-bhr118rP8', 'default', '1:0001.0000.0001', '7d8c8a09f0272554691c423c9e3d73db1165089a162bac19e0df555830b4f366', false, 1798762801379, 1798762801377, NULL);
INSERT INTO public.grantwire_sessions VALUES ('d0ULugV8kUbc7jZs20_fwo_8QEBGntGH', 'default', '1:0001.0000.0001', '568158e5bd4e699f0779d9ab5070eb589e42914ed1a78e900d6ac3da7bfa95a7', false, 1798762801477, 1798762801477, 1798762812705);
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
