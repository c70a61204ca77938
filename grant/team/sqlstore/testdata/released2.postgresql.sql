-- pg_dump of a database that the second release's commands wrote. It never changes.
CREATE TABLE public.grantwire_commands (
    session text NOT NULL,
    id text NOT NULL,
    "position" bigint NOT NULL,
    action text NOT NULL,
    body text NOT NULL,
    sender text,
    expires_at bigint,
    status text,
    CONSTRAINT grantwire_commands_action_check CHECK ((action = ANY (ARRAY['show'::text, 'allow'::text, 'withdraw'::text, 'remove'::text])))
);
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
    signature text DEFAULT ''::text NOT NULL,
    host_signature text DEFAULT ''::text NOT NULL,
    refusal text DEFAULT ''::text NOT NULL,
    fetch_by bigint DEFAULT 0 NOT NULL,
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
INSERT INTO public.grantwire_commands VALUES ('team-L04jkYajE8GZc7oPLeDLw_m2jlu', 'SD6PXDDNHS2ILJOPWTISHI4FHT', 1, 'show', '', '1:0001.0000.0001', 1798908943033, 'OUON/uDuNfQsjRNZELi1Ns3TW7zZkp59RSODTptZhMw= pilot-req-v1|000100000001|1798908935|d3a443f32e1849b3|d4b9867a0f74a1656c81bdd353e7c11b66823abb4d5d00d1d9e25aae56fb0cbf|team.grantwire uZuT/fJQMq2OHdIV6rCd4c5D3/zjeUFBlb60q/HLpn2mzV2l2j7U+4Yvrouj1rnyyJx9CEgjlwhNhSwSGydyCQ== {"session":"team-L04jkYajE8GZc7oPLeDLw_m2jlu","challenge":"2MBXAKTPF67GRMELIKHQXZLP66","team":"default","on":false,"version":4307981382136591,"members":[]}');
INSERT INTO public.grantwire_commands VALUES ('team-L04jkYajE8GZc7oPLeDLw_m2jlu', 'ZGHJ64GZW6ZXYMIDXHBGPPAERI', 2, 'allow', '', '1:0001.0000.0001', 1798908943120, 'OUON/uDuNfQsjRNZELi1Ns3TW7zZkp59RSODTptZhMw= pilot-req-v1|000100000001|1798908935|6913076625082c2c|3c1e679190c9e0abd4830feb10bf8c04764b0d0e9950215fb64a03e50a6332ab|team.grantwire xygtOqG0av2fYE1Ia0Dm/H7IwRUaW2kAof+dx7QN6E+ofP0vDe6acFJMywl3RRFJIinXbjp6i4sh+9GRVUbODw== {"session":"team-L04jkYajE8GZc7oPLeDLw_m2jlu","challenge":"H4WADXXYASG43QJ46VO4RPVTRM","team":"default","on":true,"version":4307981382136592,"members":["OUON/uDuNfQsjRNZELi1Ns3TW7zZkp59RSODTptZhMw= 1:0001.0000.0001","DDYcmZKwIGpniYHhYfj1dLYunKqRNjA8WvKWLGGIT+g= 1:0001.0000.0002"]}');
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0001', 'default', 'OUON/uDuNfQsjRNZELi1Ns3TW7zZkp59RSODTptZhMw=');
INSERT INTO public.grantwire_members VALUES ('1:0001.0000.0002', 'default', 'DDYcmZKwIGpniYHhYfj1dLYunKqRNjA8WvKWLGGIT+g=');
INSERT INTO public.grantwire_migrations VALUES (1);
INSERT INTO public.grantwire_migrations VALUES (2);
INSERT INTO public.grantwire_nonces VALUES ('', '', 0);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', 'd6ae09dee3f96492', 1798908934);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '29767f79e8768c83', 1798908935);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', 'e721a681e03022be', 1798908935);
INSERT INTO public.grantwire_nonces VALUES ('000100000001', '39e66ac37d95014f', 1798908935);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', '8e3a5fb78bdf085c', 1798908935);
INSERT INTO public.grantwire_nonces VALUES ('000100000002', 'b6739fcf0408f121', 1798908935);
INSERT INTO public.grantwire_requests VALUES ('team-L04jkYajE8GZc7oPLeDLw_m2jlu', '6ZIE4H3HI7LGKRWJLHGQJ3EJSP', '1:0001.0000.0002', 'BP3P4xnQUtXn6jT0ezXajSRIkW_k8ETz6YNmiaVT5kIZQjM1Wph-NCqsbHCrmVMTX9RWuD9cM1SIN9zYEpQXXSQ', 'issued', 1798912535211, NULL, false, 'Ch_Yc7Tv6hLVfJrpm78dJg', true, NULL, 'DDYcmZKwIGpniYHhYfj1dLYunKqRNjA8WvKWLGGIT+g= pilot-req-v1|000100000002|1798908935|6e59975278a3c6a1|e6842c4aa164b88037430efcfb55572025b61d385cede933ee14c5681122b6bd|team.grantwire a0ce/uwER5PZgJebNv+IsyKRQSvTnVT4TGBopphuCf2Z+rDCGBsH3yeKalpvJEfz+6EXSHjY4CmDrqXbK1k4Dg==', 'OUON/uDuNfQsjRNZELi1Ns3TW7zZkp59RSODTptZhMw= pilot-req-v1|000100000001|1798908935|161d82d5e199c96d|c5496d9b412fde8cb2cbf5cb32cb83ec254ef4fd83a88821fe0c32ec92e80928|team.grantwire 9JJaWS4SR+A46Cro+LFA+Rm66Kh+tuyKcZGW2RcYQ1vBpKerGGvgP8ckc5BIN4Wx+z9En+w+O2pCdsBsMHC7DA==', '', 1798909055218);
INSERT INTO public.grantwire_sessions VALUES ('team-L04jkYajE8GZc7oPLeDLw_m2jlu', 'default', '1:0001.0000.0001', 'a8b1d53912cef0897210256cd4c5b0625558dfd692a493f355fa8a308bd7ddc1', true, 0, 1798908934765, NULL);
ALTER TABLE ONLY public.grantwire_commands
    ADD CONSTRAINT grantwire_commands_pkey PRIMARY KEY (session, id);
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
CREATE INDEX grantwire_commands_by_sender ON public.grantwire_commands USING btree (sender);
CREATE INDEX grantwire_members_by_team ON public.grantwire_members USING btree (team, member);
CREATE INDEX grantwire_nonces_by_time ON public.grantwire_nonces USING btree (unix_time, sender);
CREATE INDEX grantwire_requests_by_requester ON public.grantwire_requests USING btree (requester);
CREATE INDEX grantwire_sessions_by_age ON public.grantwire_sessions USING btree (closed_at, seen_at);
CREATE INDEX grantwire_sessions_by_owner ON public.grantwire_sessions USING btree (owner);
ALTER TABLE ONLY public.grantwire_commands
    ADD CONSTRAINT grantwire_commands_session_fkey FOREIGN KEY (session) REFERENCES public.grantwire_sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.grantwire_requests
    ADD CONSTRAINT grantwire_requests_session_fkey FOREIGN KEY (session) REFERENCES public.grantwire_sessions(id) ON DELETE CASCADE;
