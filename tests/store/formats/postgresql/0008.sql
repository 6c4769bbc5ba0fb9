CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.claims (
    probe text NOT NULL,
    run_id text NOT NULL,
    trigger text NOT NULL,
    queue text NOT NULL,
    fingerprint text NOT NULL,
    slot double precision,
    off_schedule boolean NOT NULL,
    worker text,
    started_at double precision,
    lease_until double precision
);
CREATE TABLE public.daily_slots (
    day integer NOT NULL,
    probe text NOT NULL,
    cause text NOT NULL,
    slots bigint NOT NULL,
    first_at double precision NOT NULL,
    last_at double precision NOT NULL
);
CREATE TABLE public.daily_totals (
    day integer NOT NULL,
    probe text NOT NULL,
    outcome text NOT NULL,
    traits integer NOT NULL,
    reason text NOT NULL,
    layer text NOT NULL,
    runs bigint NOT NULL,
    first_at double precision NOT NULL,
    last_at double precision NOT NULL
);
CREATE TABLE public.debts (
    marker text NOT NULL,
    probe text NOT NULL,
    holder text,
    lease_until double precision NOT NULL,
    outlived boolean NOT NULL,
    debt text NOT NULL
);
CREATE TABLE public.deliveries (
    incident_id bigint NOT NULL,
    destination text NOT NULL,
    at double precision NOT NULL,
    resolution boolean NOT NULL
);
CREATE TABLE public.detection_totals (
    kind text NOT NULL,
    histogram text NOT NULL
);
CREATE TABLE public.evidence (
    run_id text NOT NULL,
    probe text NOT NULL,
    hold text,
    data bytea NOT NULL
);
CREATE TABLE public.horizons (
    name text NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.incidents (
    id bigint NOT NULL,
    probe text,
    layer text NOT NULL,
    found_by text NOT NULL,
    detected_at double precision NOT NULL,
    resolved_at double precision,
    announcing boolean NOT NULL,
    muted boolean NOT NULL,
    incident text NOT NULL
);
CREATE SEQUENCE public.incidents_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.incidents_id_seq OWNED BY public.incidents.id;
CREATE TABLE public.missed_reviews (
    slot double precision NOT NULL,
    in_part boolean NOT NULL
);
CREATE TABLE public.misses (
    hour integer NOT NULL,
    probe text NOT NULL,
    cause text NOT NULL,
    slots bigint NOT NULL
);
CREATE TABLE public.probe_states (
    probe text NOT NULL,
    state text NOT NULL,
    version bigint DEFAULT '0'::bigint NOT NULL
);
CREATE TABLE public.proofs (
    number bigint NOT NULL,
    probe text NOT NULL,
    fingerprint text NOT NULL,
    ok boolean NOT NULL,
    at double precision NOT NULL,
    summary text NOT NULL
);
CREATE SEQUENCE public.proofs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.proofs_number_seq OWNED BY public.proofs.number;
CREATE TABLE public.review_turns (
    name text NOT NULL,
    schedule text NOT NULL,
    slot double precision NOT NULL,
    since double precision NOT NULL,
    owed_since double precision,
    holder text,
    lease_until double precision NOT NULL,
    progress text
);
CREATE TABLE public.runs (
    id text NOT NULL,
    probe text NOT NULL,
    manual boolean NOT NULL,
    started_at double precision NOT NULL,
    outcome text NOT NULL,
    reason text,
    layer text,
    record text NOT NULL
);
CREATE TABLE public.signals (
    number bigint NOT NULL,
    probe text NOT NULL,
    at double precision NOT NULL,
    event text NOT NULL,
    exit_status integer,
    rid text,
    body bytea NOT NULL
);
CREATE SEQUENCE public.signals_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.signals_number_seq OWNED BY public.signals.number;
CREATE TABLE public.silences (
    id bigint NOT NULL,
    probe text NOT NULL,
    reason text NOT NULL,
    starts_at double precision NOT NULL,
    ends_at double precision NOT NULL
);
CREATE SEQUENCE public.silences_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.silences_id_seq OWNED BY public.silences.id;
CREATE TABLE public.spending (
    probe text NOT NULL,
    day integer NOT NULL,
    requests bigint NOT NULL
);
CREATE TABLE public.state_version (
    number bigint NOT NULL
);
CREATE SEQUENCE public.state_version_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.state_version_number_seq OWNED BY public.state_version.number;
CREATE TABLE public.tool_lists (
    probe text NOT NULL,
    accepted text NOT NULL,
    seen text NOT NULL
);
CREATE TABLE public.triggers (
    run_id text NOT NULL,
    probe text NOT NULL
);
CREATE TABLE public.uptimes (
    id text NOT NULL,
    began_at double precision NOT NULL,
    seen_at double precision NOT NULL
);
ALTER TABLE ONLY public.incidents ALTER COLUMN id SET DEFAULT nextval('public.incidents_id_seq'::regclass);
ALTER TABLE ONLY public.proofs ALTER COLUMN number SET DEFAULT nextval('public.proofs_number_seq'::regclass);
ALTER TABLE ONLY public.signals ALTER COLUMN number SET DEFAULT nextval('public.signals_number_seq'::regclass);
ALTER TABLE ONLY public.silences ALTER COLUMN id SET DEFAULT nextval('public.silences_id_seq'::regclass);
ALTER TABLE ONLY public.state_version ALTER COLUMN number SET DEFAULT nextval('public.state_version_number_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0008');
INSERT INTO public.state_version VALUES (0);
SELECT pg_catalog.setval('public.incidents_id_seq', 1, false);
SELECT pg_catalog.setval('public.proofs_number_seq', 1, false);
SELECT pg_catalog.setval('public.signals_number_seq', 1, false);
SELECT pg_catalog.setval('public.silences_id_seq', 1, false);
SELECT pg_catalog.setval('public.state_version_number_seq', 1, false);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkey PRIMARY KEY (version_num);
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (probe);
ALTER TABLE ONLY public.daily_slots
    ADD CONSTRAINT daily_slots_pkey PRIMARY KEY (day, probe, cause);
ALTER TABLE ONLY public.daily_totals
    ADD CONSTRAINT daily_totals_pkey PRIMARY KEY (day, probe, outcome, traits, reason, layer);
ALTER TABLE ONLY public.debts
    ADD CONSTRAINT debts_pkey PRIMARY KEY (marker);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (incident_id, destination);
ALTER TABLE ONLY public.detection_totals
    ADD CONSTRAINT detection_totals_pkey PRIMARY KEY (kind);
ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.horizons
    ADD CONSTRAINT horizons_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.missed_reviews
    ADD CONSTRAINT missed_reviews_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.misses
    ADD CONSTRAINT misses_pkey PRIMARY KEY (hour, probe, cause);
ALTER TABLE ONLY public.probe_states
    ADD CONSTRAINT probe_states_pkey PRIMARY KEY (probe);
ALTER TABLE ONLY public.proofs
    ADD CONSTRAINT proofs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.review_turns
    ADD CONSTRAINT review_turns_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.silences
    ADD CONSTRAINT silences_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spending
    ADD CONSTRAINT spending_pkey PRIMARY KEY (probe, day);
ALTER TABLE ONLY public.state_version
    ADD CONSTRAINT state_version_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.tool_lists
    ADD CONSTRAINT tool_lists_pkey PRIMARY KEY (probe);
ALTER TABLE ONLY public.triggers
    ADD CONSTRAINT triggers_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.uptimes
    ADD CONSTRAINT uptimes_pkey PRIMARY KEY (id);
CREATE INDEX debts_by_probe ON public.debts USING btree (probe);
CREATE INDEX evidence_by_hold ON public.evidence USING btree (probe, hold);
CREATE INDEX incidents_by_detection ON public.incidents USING btree (detected_at);
CREATE INDEX incidents_by_probe ON public.incidents USING btree (probe, layer);
CREATE INDEX incidents_by_resolution ON public.incidents USING btree (resolved_at);
CREATE INDEX incidents_to_announce ON public.incidents USING btree (announcing);
CREATE INDEX proofs_by_probe ON public.proofs USING btree (probe);
CREATE INDEX runs_by_probe ON public.runs USING btree (probe, started_at);
CREATE INDEX runs_by_time ON public.runs USING btree (started_at);
CREATE INDEX runs_unusual ON public.runs USING btree (started_at) WHERE ((outcome <> 'pass'::text) OR manual);
CREATE INDEX signals_by_probe ON public.signals USING btree (probe, number);
CREATE INDEX signals_by_time ON public.signals USING btree (at);
CREATE INDEX silences_by_end ON public.silences USING btree (ends_at);
