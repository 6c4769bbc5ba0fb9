CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.baseline_parts (
    probe text NOT NULL,
    name text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.baselines (
    probe text NOT NULL,
    learnt text NOT NULL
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
    topic text NOT NULL,
    recipient text NOT NULL,
    told text NOT NULL,
    at double precision NOT NULL,
    opening double precision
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
    incident text NOT NULL
);
CREATE SEQUENCE public.incidents_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.incidents_id_seq OWNED BY public.incidents.id;
CREATE TABLE public.marks (
    id bigint NOT NULL,
    at double precision NOT NULL,
    text text NOT NULL,
    probe text NOT NULL,
    url text
);
CREATE SEQUENCE public.marks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.marks_id_seq OWNED BY public.marks.id;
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
CREATE TABLE public.own_alerts (
    name text NOT NULL,
    alert text NOT NULL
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
    body bytea NOT NULL,
    unread text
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
ALTER TABLE ONLY public.marks ALTER COLUMN id SET DEFAULT nextval('public.marks_id_seq'::regclass);
ALTER TABLE ONLY public.proofs ALTER COLUMN number SET DEFAULT nextval('public.proofs_number_seq'::regclass);
ALTER TABLE ONLY public.signals ALTER COLUMN number SET DEFAULT nextval('public.signals_number_seq'::regclass);
ALTER TABLE ONLY public.silences ALTER COLUMN id SET DEFAULT nextval('public.silences_id_seq'::regclass);
ALTER TABLE ONLY public.state_version ALTER COLUMN number SET DEFAULT nextval('public.state_version_number_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0010');
INSERT INTO public.baseline_parts VALUES ('home', '', '\x7b22746172676574223a22636d73222c2275726c223a222f7468696e67732f31222c226576657279223a223331353336303030302e30222c226e616d65223a22686f6d65222c226b696e64223a2268747470222c22746172676574732e636d732e626173655f75726c223a22687474703a2f2f3132372e302e302e313a3436373331227d');
INSERT INTO public.baseline_parts VALUES ('job', '', '\x7b226576657279223a223331353336303030302e30222c226e616d65223a226a6f62222c226b696e64223a22686561727462656174227d');
INSERT INTO public.baselines VALUES ('home', '[["8134f7e1",{"duration":[[-6.294,-6.86],1798873696.6470926,3.646,[-13.154,2,-6.294],null,null,0.0,[0.0,0.0],null,0.0,0.0]},{"share of failed runs":[[2.0,0.0,0.0,0.0],1798873696.6470926,3,[0.0,0.0,0.0,0.0],0.0,[0.0,0.0],0.0,null]},{},{}],[2,{"":{"status":"200","header server":"BaseHTTP/0.6 Python/3.11.7","header content-type":"application/json","address":"127.0.0.1","body":"a JSON object","JSON $.id":"number","JSON $.title":"text"}},{},{"connect":[0.000201,0.000201],"first_byte":[0.000563,0.000819]},"1b4d82d4656d76ab"]]');
INSERT INTO public.baselines VALUES ('things', '[["ce336723",{},{},{},{}],[0,{},{},{},null]]');
INSERT INTO public.baselines VALUES ('job', '[["eac474cc",{},{"share of failed runs":[[1.0,0.0,0.0,0.0],1798873693.2788117,2,[0.0,0.0,0.0,0.0],0.0,[0.0,0.0],0.0,null]},{},{}],[1,{},{},{},"545db316562e4116"]]');
INSERT INTO public.debts VALUES ('watchernz75ptnjodbfe2', 'things', NULL, 0, true, '{"marker":"watchernz75ptnjodbfe2","probe":"things","created_at":1798873693.2074964,"address":"http://127.0.0.1:46731/things","recipe":{"probe":{"target":"cms","name":"things","kind":"cycle","steps":{"create":{"capture":{"id":{"json":"$.id"}},"url":"/things","method":"POST","json":{"title":"canary {{ marker }}"}},"read":{"url":"/things/{{ id }}"},"list":{"url":"/things"},"delete":{"url":"/things/{{ id }}","method":"DELETE"}},"stale":{"watch":10.0,"poll":0.02,"confirm":2}},"targets":{"cms":{"base_url":"http://127.0.0.1:46731"}}},"values":{"marker":"watchernz75ptnjodbfe2","revision":"revi2seflkx4u3dsr","id":3},"hidden":[],"existence":"exists","witnesses":["read","list"],"shapes":{"read":{"form":"object","size":0,"holder":"title","beside":null,"label":null},"list":{"form":"list","size":3,"holder":null,"beside":null,"label":null}},"blind":[],"vouched":["id"],"account":"e3b0","deletion":"in_doubt","deleted":"[\"/things/{{id}}\", 3]","taken_over":false,"possible":false,"teardown":[],"torn_down":[],"unsure":[],"queue":"default","note":"delete gave status 500 with \"refused\"; read still shows it"}');
INSERT INTO public.detection_totals VALUES ('cycle', '{"counts":{"10.0":1},"count":1,"total":0.025}');
INSERT INTO public.evidence VALUES ('01MBAKMET896A2T113PJ3E46S0', 'home', 'pass', '\x78016553cb6edb3010fc1581c740b19eb11c1d0b14290a140850df6223a0c495c498a114928aed1afef70e25e7d5dec8e5ec7266383c314bce49dd5a569e98e3a625c74a56a75546aba666211b8d4281579417799ea140af648e1e5355225bd64b94347f26546e56cbdb1b9116a8eca416be2d4b93a6487cc5d0cb48d6057d13e0208fa9a29b98b373c85e7b096cc395256cc858d96b5626584b2b1d883d9c987534a00d7338f8c58b388ed3db1c640e75c7754b33ea728797f24caeeb3d85bbef6b74cd2a3ae786328a92b45860c42229f365912591ebbc0151025c475c8001ee7c60a32573cd5bd20e077beeea8e4c142fd245ccb6e103e3754d833fba8aae3e15ae49d7bdc0409cb47fe41006821ac51d854165d8761bb2aa17de3f2fbda29643abd7931405e4684120edf7d9325979d738ae9dacd4764f064b5f1c14267857b81b41368de3afd4c11c4602fa8d5bfab15edf83f732b83fc2131d658b2459141365015e40fde62e0ce234f8c97590c66911c44519afca240bee7ead2760dd6b0723aedd71f00d7c1894acb9c34b454f16cfe50d79c328d2adeb804a579ff59e364c8a0d2b83240c36cc49a7c8efb0ec481abb6167b45867c6da8d5e67a947a54226ed2319d39bf784c0127fe3e5d8d013d59ec75c80a70d970a03de00c36886defa78f2c9415c529371b2f1fc3f5004bb4af69e0ca006d3bbbeee91fe9988d0f6d112440a383e97b0d1b8fda33c07330d9953ff811b88748fd5d1d1577c12a708329e5229125f8ee0b331f2151fc3e7315d85532ef2acd86ecfc8d13f4281c3079bb2cfcd6e927309ad6ef72f87b113c3f3321d0e9066c87f2def995fb6c75d2584cef203f1f1c9c7d2f4ca1ba624be9d0f1c577287c2e58bdaaedf7fbc0f17c290bd5832d1926afa8e6028111a63c6c14f99bbcf7f0134b46a4a');
INSERT INTO public.evidence VALUES ('01MBAKMF0HF5ESGDZNS34QZ9YQ', 'things', 'incident', '\x7801ed5adb6ee33610fd15418f0b2516495d5d14058a065b142dbac0e62d09024aa26dc58aa4a5e85c36c8bff78ca4f8d62e2cb7493649f364991c51c321cfcce170eeec46199397d3c61edfd9ea4ae95b7b6ca7499289200d6cc736524f95a1369e08154d52b495f252a12561a9cf1221d132cfcb8c6458140669e6a3a531aac698b61fc571c845d636c982de0b825828cf2529adbe2c5463ac6a62a55a4943ddd144265e12469bdde8a52ff832e4898a68b8b5778bbc2115b3492cddc42385d63a3355a876e0249e4cb8e70bfbdeb1afaa1cc34d64d128fc51bac9abd21e333ce74d6ea0f8c95d3b058cda0eeed8125f700f5d97fb8c3bb6ba4967b29caa4eb2ff1a99f0529959459a7e3c3a861e0b5de079664c3d1e8d180f0f31c4211b7b4128d8c8cc5ac33bf60c93830ef8ea89bd68943e9053551abc7e2d4d3a537ae41ef243d73e734e6c99a6aaa6ae0fa30f6b0d07aa4cab0cc3a167fa35af1d2b5393020675ac44db67678e9d54192d2d4d3e515389d9b6b309858fd9949982ced420e22826f3497c97a621cbe65a693c52635d6008328c340b68cb5d775377a80e5b42f467d9a85f8f8f3f41f1c0fa740b93942371c8d861d8ea9cd14a3bf667691ccbe5d66fb2b4b8cb43cb0dc76e3466c2faf8c7712b9856a581250ecc6d4d2fc8ba2ef2541a2cd6e8a2c18a91451e640a554ecd0c5281bf3ee193bb533bcf4eedb1c51cebd436b92914fdc3e34ce5ba398545aca50cdf92c106a9aca5e019466f8c5ea466412619978ba270ecbc39575a577ab99f603d52aeefd6ea42a5a472d700fb4f645e608007817aa1ebaaa1addf191b1f499536f984a6ba9252b0ecd85eee2148d5ba32555a6187758a646573de28d823c3e2744df853e2ebab665a6397f300c82efe263d813dcc79726bd4d60b4110d1cc6551a86ca30b6ba2757e0533d1e60d7ca7dd43118fceceeeb1e9b6660a39c0bd8589d4f3763efd0e2fbf867e6dca8b2a4b268a636e5a1112c968f4382b82344d6fc2f4eaa64a4bdac3ba6a7d0981b3dd9cb2c8e7b0558fe866565daf16486699564d6f937be75bc8f68298b0f04690ed85a1d840b62fc43bb257e87f9bc8662e62d83ec8e6e4ee0723dbe742bc0664f7646215b543d7c33c7763fbd39f9f5f50d85e8b6edf8c80f0b27d6847105b8b6ea92ca5beb5fed1bf22e66df18090f908096b3c200cc96043790036dd3a8779193cc0ef185351758c0141a5675c23b14e1096b15f6cc5fe5d167c1b5cc08df7f4188261a7ecf618bedb72813010ec713d46ce1b50dbf98db71059a31f8b0bb4e78b95bfc039261ce22f06b37cecb94d8c3c2fcf8f628fe6b3e2f9318e20c3f1fd22793ee17bc3fb7534ff7f0ae3080c7dafc01f62fd07c33816e1d3c218c7281ca8c42331fb2d34c7613c28fabf1634c751e0ada399e1d8fe8e664eb4e66d0465ceb0befba099d1616f289ab15ddce04983f2e3a2793303c7dc8028cb6e2e3f18cddf33323337dc64de8c714ac90d65de2f323233863cdf2a343f660a6e2d57b767a07f2bc93b17a16c1fd7c0c5a0408f3523c2ce18f3fcd7eb1b98c7df4e0e0f4b11d15dc392b533ee7aefbe612dc9b199c47bf70d1cdb651fdf80fbba21b461e91b708a7c45bea1bff95b9eea9908e894b49b39fc72f4fbd1f11168c180ebbbef7bb067220c880cad5c84c7c9030ea30ffeb35de02d2fe73688815613a441babbe1d77fabe61298f6411f1780eb6ed2dec5658f89f815616ff304ce3c211e97b38fc44fe73f5e7ce15745339f5ecfafb5b8780e1a4f1979ba1a3fa05b67dc41e29b6575d036b597d1b596d34b2a4058b5ae78f066ce1d3c6b0bbabe1be114370cba2ff4eefd3d27d7ddbe77d7ecee9e39391682dbef76085d6a9d3d334d4f0b25cb458dbdfddfefda998f0cc490483cf80c0f6fa00b6f5e0b4ff2b491216170fd4aea49d2ed8fe90d7c8f6f0672bf4df2bd6a6ff09e0778c2221e37dab38887b341453c0f64df0f23febc84e3df781844d7495eb4757878cc512ea6f5a2a69aa0875aa0cb5da5469546f11dca971e2afdfa74e3b286a0a732fd4fdfdbff2c8f18fdff56088a5caacb8a4a29516bb4686a5460517d14da51874475846dedd695427513352e4a54722dff25b7b56c8815a3ef9e9c58919d27329d3f9474ada4bb12af424d0cdea6e2b04e1b6b2aaf94853082223d0b14dfbacecd0cf56e3ddb3eb57fb0484d48e4456151a95463e55452882ab4264fa8ae8a46beff0b16488886');
INSERT INTO public.evidence VALUES ('01MBAKMF2YDS5H2TY30GAWQR3H', 'job', 'pass', '\x78017552ed6ec2300c7c17ff8e26a0d000af324d559abae02d75503e60a8e2dde7400763d3fe258eef7cbecb08115322de45d88e80470c67d8826ddbaeaa6d0d0ad80c2815b3ea7b9c2db5543e883ba9e8798fb55db6705170f424a5deb88872c110c9336ce772a64849a85fdf14f4e4703a12270c211f123e60030ebe0c1715076ff702d79bf55a57f566f152cff4bc5a68052dee0c3726fd7e55f09ebb5d617b4629306cf73efcad5b67682880222d2613ae5acac599981ace438b029b290868916562794b34dcbc2a97ccbe8d188e8545faccc99c9b486cc52fcecec9c6869cb4df9dc92cf8fbca17057b3441c0a35025723f44562f0bbda9aa55a5e0300d1ce169edd2a1eb5a95cc8a3a88d95a8cb144366917fff1935223dba52ccedf448512d5a44f12f93eb7be2bc9779e512832073453dfa5784231215fed1aff0de116117287dd7344f76d0a95a42c43af7f451c38054ac23cb91b7c6e1f924cee4836bbb57e011b39d315');
INSERT INTO public.evidence VALUES ('01MBAKMJ9RSV36X0GKSRZT3A0M', 'home', NULL, '\x78016553cb6edb3010fc1581c742b1f5b02557c702458a020502d4b7d808287165d1612895a4923a86ffbdb3b2f3ec8d1cce9233c3dda3f01482b63b2faaa308d2ed28884a34599dd3aa6d442c466700c89a16e5629103a0477207e6d4b5ca8ba60064e5030159ae8aaf4b959540eeb5555c9667695ba68c38fa33920f51df4638582454d33291e2148bc75e83db4ae3091b725ef7565429d6daeb0061b747e1030d28c33d12fa92599224e97205317f9b4eda1d9d599737d8ca0385ae6709d7dfd7a83abbe84218aaf93ccdca19ae98a5d5a228f3741e3a0e609e82d791545080376fc5e8c95dc91dd9808327199a8edc3c9965b3446ce35b219b86063efa32fff20eb822dbf40a17e264f7ac873852d41a19288e6a27b6db58d4bde2fcd87a4d3b09af939f3c8165b28aa09a81345f726a12cf4e515aff440e4b0607831b3815194688cd92e4a374284790a07e939e7eacd737d05d4437076462e7f92c4d67e52459411758bf6588a3248b7e4a1b65495646495925ab2a2da2eb5feb89d8f4362088ab7018b8400e83d18d0cf8a9f9dee3bb3890178e21bb0b1d58d9eabddfe34668b5115594c6d146041d0cf10ecb8eb4f31b7142890f6e6cc2c83e2b3b1a130bedefc8b9debd760822e1172fc78ef6d4b08e33804c5ba90d2e78210ca31b7acfed29a704f148432ee896f5bfb1087155e2b533c01a5c1ffaa647f79f8528ebef3cc1a442e267081b8bd7dfe0e92333fec860fe63b77019eeea43a04f05cb2267e7d218521f8e10b473fa1193c10d99ade2a92fb2edf68436fae4132cccd7d4fad2dd4f6e2e3debd4b3cb0b591f68b9d73cc18e78b238325e76e3280fbd5445dbd6c59ebbd2f586f3321a53c7fd268dbe07709950dff54f6fdf239572e42f894cb2b499a6110a357ac6b971e05bced5a77f4fbb6961');
INSERT INTO public.incidents VALUES (1, 'things', 'service', 'probe', 1798873693.2271159, NULL, true, '{"id":1,"probe":"things","kind":"cycle","severity":"critical","reason":"server_error","layer":"service","summary":"delete: status 500 with \"refused\" (expected 2xx)","found_by":"probe","run_id":"01MBAKMF0HF5ESGDZNS34QZ9YQ","last_good_at":null,"first_bad_at":1798873693.2018585,"exact":false,"detected_at":1798873693.2271159,"notified_at":null,"acknowledged_at":1798873695.8499224,"resolved_at":null,"resolved_by":null,"cause_layer":null,"ticket":"OPS-1","promise":null,"notes":[{"at":1798873695.221791,"text":"looked at"}],"intermittent":false,"history":{"failures":1,"runs":1,"count":1,"outages":0,"episodes":[{"began_at":1798873693.2018585,"runs":1,"ended_at":null}],"missed":{"count":0,"listed":[]}},"alerts":[{"reason":"server_error","round":1,"occasion":"opened","summary":"delete: status 500 with \"refused\" (expected 2xx); watchernz75ptnjodbfe2 may be left on the target: delete gave status 500 with \"refused\"; read still shows it","run_id":"01MBAKMF0HF5ESGDZNS34QZ9YQ","origin":null,"opened_at":1798873693.2271159,"closed_at":null,"returned":false,"raised_as":null}],"symptoms":{"server_error":{"stretch":1,"began_at":0.0,"seen_at":1798873693.2271159,"absent":0,"longest":0,"steady":false,"sticky":false,"mentioned":false},"cleanup_failed":{"stretch":1,"began_at":1798873693.2271159,"seen_at":1798873693.2271159,"absent":0,"longest":0,"steady":false,"sticky":false,"mentioned":true}},"unannounced":[],"changes":[{"what":"mark","before":null,"after":"deploy v42","at":1798873693.862953,"url":null}],"drifts":[],"sending":null,"acknowledgements":[1798873695.8499224],"earlier_tickets":[],"other_changes":[],"resolving_run_id":null}');
INSERT INTO public.marks VALUES (1, 1798873693.862953, 'deploy v42', '*', NULL);
INSERT INTO public.probe_states VALUES ('home', '{"configured":true,"kind":"http","active_since":1798873692.6071327,"schedule":"Every(period_ms=315360000000, offset_ms=96862193300)","promises":{"all":null},"last_slot":1673662193.3,"last_run_id":"01MBAKMJ9RSV36X0GKSRZT3A0M","last_run_at":1798873696.6487637,"last_success_at":1798873696.6487637,"last_duration":0.001671,"outcome":"pass","summary":"status 200 in 0.001 s","phases":{"connect":0.000201,"first_byte":0.000563},"health":{"last_complete_at":1798873696.6470926},"runs":{"pass":2},"tallies":[[1798873693.0,0,0]],"pass_kept_at":1798873693.0005944,"pass_kept_for":"1b4d82d4656d76ab"}', 8);
INSERT INTO public.probe_states VALUES ('things', '{"configured":true,"kind":"cycle","active_since":1798873692.6071327,"schedule":"Every(period_ms=315360000000, offset_ms=155360004700)","promises":{"all":null},"last_slot":1732160004.7,"last_run_id":"01MBAKMF0HF5ESGDZNS34QZ9YQ","last_run_at":1798873693.2206025,"last_duration":0.018744,"outcome":"fail","reason":"server_error","summary":"delete: status 500 with \"refused\" (expected 2xx); watchernz75ptnjodbfe2 may be left on the target: delete gave status 500 with \"refused\"; read still shows it","phases":{"connect":0.001411,"first_byte":0.002776},"failed_at":1798873693.2018585,"health":{"troubles":{"service":{"last_good_at":null,"first_bad_at":1798873693.2018585,"exact":false,"first_run_id":"01MBAKMF0HF5ESGDZNS34QZ9YQ","alerted":true,"last_bad_at":1798873693.2018585,"history":{"failures":1,"runs":1,"count":1,"episodes":[{"began_at":1798873693.2018585}]},"names":{"server_error":"server_error","cleanup_failed":"cleanup_failed"},"rules_hash":"e3b0c4"}},"alerted_at":1798873693.2206025},"memory":{"proven":["list","read"]},"runs":{"fail":1},"tallies":[[1798873693.0,0,0]],"failures":{"service":{"cleanup_failed":1,"server_error":1}},"readers":{"create":{"read":{"reads":2},"list":{"reads":2}}},"streak":"fail server_error cleanup_failed"}', 5);
INSERT INTO public.probe_states VALUES ('job', '{"configured":true,"kind":"heartbeat","active_since":1798873692.6071327,"schedule":"Every(period_ms=315360000000, offset_ms=116472807700)","promises":{"all":null},"last_run_id":"01MBAKMF2YDS5H2TY30GAWQR3H","last_run_at":1798873693.2804847,"last_success_at":1798873693.2804847,"last_duration":0.001673,"outcome":"pass","summary":"ping at 2027-01-02T07:08:13Z","health":{"last_complete_at":1798873693.2788117},"memory":{"epoch":1798873692.6071327,"began_at":1798873692.607,"judged":1798873693.278,"anchor":1798873693.278,"claimed":[],"started":[],"last_number":1,"recent":[1798873693.27766],"timings":[],"unobserved":0,"away_since":null,"failing":false,"untimed":false},"runs":{"pass":1},"tallies":[[1798873693.0,0,0]],"pass_kept_at":1798873693.2788117,"pass_kept_for":"545db316562e4116"}', 6);
INSERT INTO public.proofs VALUES (1, 'job', '545db316562e4116', true, 1798873692.6208112, '3 of 3 defects caught, on made-up evidence');
INSERT INTO public.proofs VALUES (3, 'home', '1b4d82d4656d76ab', true, 1798873697.2976801, '2 of 4 defects caught, 2 gaps (not caught: an empty body, not caught: an error page in place of the body)');
INSERT INTO public.runs VALUES ('01MBAKMET896A2T113PJ3E46S0', 'home', false, 1798873693.0005944, 'pass', NULL, NULL, '{"id":"01MBAKMET896A2T113PJ3E46S0","probe":"home","kind":"http","trigger":"schedule","started_at":"2027-01-02T07:08:13.000Z","duration_seconds":0.004037,"own_seconds":0.001848,"request_hash":"8134f7e1","outcome":"pass","reason":null,"layer":null,"reasons":[],"reached":"answered","summary":"status 200 in 0.002 s","complete":true,"conclusive":true,"faults":[],"windows":[],"checks":[{"name":"status","ok":true,"expected":"2xx","observed":200}],"certificates":[]}');
INSERT INTO public.runs VALUES ('01MBAKMF0HF5ESGDZNS34QZ9YQ', 'things', false, 1798873693.2018585, 'fail', 'server_error', 'service', '{"id":"01MBAKMF0HF5ESGDZNS34QZ9YQ","probe":"things","kind":"cycle","trigger":"schedule","started_at":"2027-01-02T07:08:13.201Z","duration_seconds":0.018744,"own_seconds":0.004972,"request_hash":"ce336723","outcome":"fail","reason":"server_error","layer":"service","reasons":["server_error","cleanup_failed"],"reached":"answered","summary":"delete: status 500 with \"refused\" (expected 2xx); watchernz75ptnjodbfe2 may be left on the target: delete gave status 500 with \"refused\"; read still shows it","complete":false,"conclusive":true,"faults":[{"reason":"server_error","layer":"service","message":"delete: status 500 with \"refused\" (expected 2xx)","fails":true},{"reason":"cleanup_failed","layer":"service","message":"watchernz75ptnjodbfe2 may be left on the target: delete gave status 500 with \"refused\"; read still shows it","fails":true}],"windows":[{"after":"create","reader":"read","reads":2,"stale_reads":0,"min_seconds":0.0,"max_seconds":0.001718,"reversals":0,"proven":true},{"after":"create","reader":"list","reads":2,"stale_reads":0,"min_seconds":0.0,"max_seconds":0.003486,"reversals":0,"proven":true}],"checks":[{"name":"create: status","ok":true,"expected":"2xx","observed":201},{"name":"delete: status","ok":false,"expected":"2xx","observed":500}],"certificates":[]}');
INSERT INTO public.runs VALUES ('01MBAKMF2YDS5H2TY30GAWQR3H', 'job', false, 1798873693.2788117, 'pass', NULL, NULL, '{"id":"01MBAKMF2YDS5H2TY30GAWQR3H","probe":"job","kind":"heartbeat","trigger":"schedule","started_at":"2027-01-02T07:08:13.278Z","duration_seconds":0.001673,"own_seconds":null,"request_hash":"eac474cc","outcome":"pass","reason":null,"layer":null,"reasons":[],"reached":"answered","summary":"ping at 2027-01-02T07:08:13Z","missed":0,"missed_slots":[],"unobserved":0,"unobserved_slots":[],"signals":[{"at":"2027-01-02T07:08:13Z","event":"success","file":null,"exit_status":null,"seconds":null,"output":"done"}],"complete":true,"conclusive":true,"faults":[],"windows":[],"checks":[],"certificates":[]}');
INSERT INTO public.runs VALUES ('01MBAKMJ9RSV36X0GKSRZT3A0M', 'home', false, 1798873696.6470926, 'pass', NULL, NULL, '{"id":"01MBAKMJ9RSV36X0GKSRZT3A0M","probe":"home","kind":"http","trigger":"trigger","started_at":"2027-01-02T07:08:16.647Z","duration_seconds":0.001671,"own_seconds":0.001049,"request_hash":"8134f7e1","outcome":"pass","reason":null,"layer":null,"reasons":[],"reached":"answered","summary":"status 200 in 0.001 s","complete":true,"conclusive":true,"faults":[],"windows":[],"checks":[{"name":"status","ok":true,"expected":"2xx","observed":200}],"certificates":[]}');
INSERT INTO public.signals VALUES (1, 'job', 1798873693.27766, 'success', NULL, NULL, '\x646f6e65', NULL);
INSERT INTO public.silences VALUES (1, 'home', 'moving', 1798873694.5403717, 2114233694.5403717);
INSERT INTO public.state_version VALUES (8);
INSERT INTO public.uptimes VALUES ('01MBAKMEDX23BM6V86F8R0Q0CF', 1798873692.605323, 1798873697.631508);
SELECT pg_catalog.setval('public.incidents_id_seq', 2, false);
SELECT pg_catalog.setval('public.marks_id_seq', 2, false);
SELECT pg_catalog.setval('public.proofs_number_seq', 4, false);
SELECT pg_catalog.setval('public.signals_number_seq', 2, false);
SELECT pg_catalog.setval('public.silences_id_seq', 2, false);
SELECT pg_catalog.setval('public.state_version_number_seq', 1, false);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkey PRIMARY KEY (version_num);
ALTER TABLE ONLY public.baseline_parts
    ADD CONSTRAINT baseline_parts_pkey PRIMARY KEY (probe, name);
ALTER TABLE ONLY public.baselines
    ADD CONSTRAINT baselines_pkey PRIMARY KEY (probe);
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (probe);
ALTER TABLE ONLY public.daily_slots
    ADD CONSTRAINT daily_slots_pkey PRIMARY KEY (day, probe, cause);
ALTER TABLE ONLY public.daily_totals
    ADD CONSTRAINT daily_totals_pkey PRIMARY KEY (day, probe, outcome, traits, reason, layer);
ALTER TABLE ONLY public.debts
    ADD CONSTRAINT debts_pkey PRIMARY KEY (marker);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (topic, recipient);
ALTER TABLE ONLY public.detection_totals
    ADD CONSTRAINT detection_totals_pkey PRIMARY KEY (kind);
ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.horizons
    ADD CONSTRAINT horizons_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.missed_reviews
    ADD CONSTRAINT missed_reviews_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.misses
    ADD CONSTRAINT misses_pkey PRIMARY KEY (hour, probe, cause);
ALTER TABLE ONLY public.own_alerts
    ADD CONSTRAINT own_alerts_pkey PRIMARY KEY (name);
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
CREATE INDEX marks_by_time ON public.marks USING btree (at);
CREATE INDEX proofs_by_probe ON public.proofs USING btree (probe);
CREATE INDEX runs_by_probe ON public.runs USING btree (probe, started_at);
CREATE INDEX runs_by_time ON public.runs USING btree (started_at);
CREATE INDEX runs_unusual ON public.runs USING btree (started_at) WHERE ((outcome <> 'pass'::text) OR manual);
CREATE INDEX signals_by_probe ON public.signals USING btree (probe, number);
CREATE INDEX signals_by_time ON public.signals USING btree (at);
CREATE INDEX silences_by_end ON public.silences USING btree (ends_at);
