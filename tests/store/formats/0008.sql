BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0008');
CREATE TABLE claims (
	probe TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	slot DOUBLE, 
	off_schedule BOOLEAN NOT NULL, 
	worker TEXT, 
	started_at DOUBLE, 
	lease_until DOUBLE, 
	PRIMARY KEY (probe)
);
CREATE TABLE daily_slots (
	day INTEGER NOT NULL, 
	probe TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	slots BIGINT NOT NULL, 
	first_at DOUBLE NOT NULL, 
	last_at DOUBLE NOT NULL, 
	PRIMARY KEY (day, probe, cause)
);
CREATE TABLE "daily_totals" (
	day INTEGER NOT NULL, 
	probe TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	traits INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	layer TEXT NOT NULL, 
	runs BIGINT NOT NULL, 
	first_at DOUBLE NOT NULL, 
	last_at DOUBLE NOT NULL, 
	PRIMARY KEY (day, probe, outcome, traits, reason, layer)
);
CREATE TABLE debts (
	marker TEXT NOT NULL, 
	probe TEXT NOT NULL, 
	holder TEXT, 
	lease_until DOUBLE NOT NULL, 
	outlived BOOLEAN NOT NULL, 
	debt TEXT NOT NULL, 
	PRIMARY KEY (marker)
);
INSERT INTO "debts" VALUES('watcheril2jup5druntu2','things',NULL,0.0,1,'{"marker":"watcheril2jup5druntu2","probe":"things","created_at":1798219393.6754344,"address":"http://127.0.0.1:36933/things","recipe":{"probe":{"target":"cms","name":"things","kind":"cycle","steps":{"create":{"url":"/things","method":"POST","json":{"title":"canary {{ marker }}"},"capture":{"id":{"json":"$.id"}}},"read":{"url":"/things/{{ id }}"},"list":{"url":"/things"},"delete":{"url":"/things/{{ id }}","method":"DELETE"}},"stale":{"watch":10.0,"poll":0.02,"confirm":2}},"targets":{"cms":{"base_url":"http://127.0.0.1:36933"}}},"values":{"marker":"watcheril2jup5druntu2","revision":"revkkms6f7r3q3dgd","id":3},"existence":"exists","witnesses":["read"],"teardown":[],"unsure":[],"queue":"default","note":"delete gave status 500 with \"refused\""}');
CREATE TABLE deliveries (
	incident_id BIGINT NOT NULL, 
	destination TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	resolution BOOLEAN NOT NULL, 
	PRIMARY KEY (incident_id, destination)
);
CREATE TABLE detection_totals (
	kind TEXT NOT NULL, 
	histogram TEXT NOT NULL, 
	PRIMARY KEY (kind)
);
INSERT INTO "detection_totals" VALUES('cycle','{"counts":{"10.0":1},"count":1,"total":0.302}');
CREATE TABLE evidence (
	run_id TEXT NOT NULL, 
	probe TEXT NOT NULL, 
	hold TEXT, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run_id)
);
INSERT INTO "evidence" VALUES('01MAQ3MTAXFE74PQPR39NYK626','job','pass',X'78017591DB4EC3300C865F65F27534356DE961AF32A1296DDD2D9026530E0354EDDDB1D70E18883BE7F7E9F7971902C6A8ED31C06E33035ED07F5004B25359511525880D5835216BEA691C312B6BD65EB51D58ABE588555F767025F1E2348BA3320105D0A8A09D859DA458071D69C5FE59C0A80DAEA1B611BD4FE788D4B7B64D3839F64066CEAE3F517BDD36B96C8B36DFB68DACDABC11D0E151D9838ABFB2B98097341C79DA4317E9CAF627E7FFEABD517AE206B616A2F2372FFC302AC4834D5387D49609F0D8A3A58D9C4BD67501FD851B29352A6D88E17AC355C00995A7D44C85519B1F5B8B6D51576D535602CE0BF5FD0C0F77504595CB4C5205FD062F8490FA1E430001773B8414DF753C90E19808A64DC69043C6BF840CF91E776E209E30388B3422598F6AADBBF2993A44B43702F37F5C57EA68071C1EA97FDDC3A3E8E368E9ED1F89C19BD791262FC0A277A9FBB6A4D2A0E9B2A5F413FE49C345');
INSERT INTO "evidence" VALUES('01MAQ3MTC4GM82RHBXYMHSG1WC','home','pass',X'78015D53CB72DB300CFC150D8E19C5E2430F5BC74EDBF4D2991C7C8B3D195A8224D60CA5929413C7937F2FA8244DDA1BB858128B0578018F2168DB7BA8930B04E57A0C1442230E12D75D036902B333115207CCAB3C9711C213BA7304F9413159CA3C82563D60C48A75B9295A5145ECA86DBB5C968277155F3087BF67F42119BB24A67286072C988217E29F461DF99D321E53A02A5E8F166A4EB1F63A90CCBB0BF88013D400292812CB568C31591429E0533328DBE32BEBAD0CD41778C0308CF42EDC7CDBD2ADA521184298EA2CE3A25AD1132B5ECB72236516866847C68937A06A4901D5BC83D9A3BB563DDA408947159A015D46B7560CF6E91DA8A6C129A6AEB2AB4FC035DA666CE941CAF4CF7A4A93163BA302C27E9FC2616CC944A0C6E180BDA23E632FA2E025F5625B24C56C25645554790A0E15D58C4D28EB1FD15118C1C9D013D1121566522A18FB5737C9261789FA4579FCB1DDDE92E832B93D932136932BCE57D5A2B78DA252F8EE749A8822F98A4D229828135ED542D65C26373FB70BB1196D2017AEC3798A17D43419DDA84063CA7E799A5574E39D63D0F6612096587F6EF8B203DDEE68CC3C4D76107430184F140EA89DDFC10B5DF1C1CD4D98639FB59D8D4941FB7B746E74502FEB41AE754A1B62BC13A6D94DA3A7E39B45F44A832EE82E0AFCCB2271169B70EF91A2963C238FF9268560FC07F65AB12335E1FE700EF891A111F1823319152A63B0FD9C128295396DA2724E9F6887E3EA88751AA7586ED866BF7FA1B1FFA79A78F41D963555EE48B3AADFF76B9E2D01563EC8B17B7E1D77FC05F143D0E44F8F53358753FE14FA6294C7B8456E34B17BA3E98744BE32FA48C0AB5DB1B236CBE7A050D3149D9BA7487C23FC01B8C3448F');
INSERT INTO "evidence" VALUES('01MAQ3MTKVASGMA7E47141PBBT','things','incident',X'7801ED57516FDB3610FE2B021F0BC5164951A2F43834EB1E362CC0FC161B01259D6CD68CA4525432CFF07FDF517612BBED10A7E8B214D81B75773CDE7D771F79DA921E9CD3CDB22779B025700776832B420B15F184C7240C88537609CE4B4B56709075E9A58DBA052F2B682968C19597AD75538D7654A64959092FEB1D74DE391132CB52C6ABBD5099717792641CE268B4B4F06980DE056D1D9416941B0D64AD8AB848A5DF756480FAF124A15256801C9D1EA98DEEC780AB3A5351118FC11DA92B30B0775F6475CD62C1C90EFDDFB5DA3BAD95E921240845AFDB86E414D7BAD70EB3B8DE8EF9909C1C220C89C283A24994512942027F962BD52C616F7A3891E45B720B6ED5A27372F5FB1F331292C11AFC5839D7E5D32965E9045D4C68CE110E3E75ABB1202159619618059E7B4D861EEC855A42E370FBBD72E50AEC14F74C22B208AF892A4BE8BCEADDF4DD91E0029AB2ADD01D6A967FE92E0C2AA88DC7D66F2ADBC6A1C30BB7E9000D54D7195D2A87594F3FF698FA621192A2ADB023C8764E9C7606E608D09C94AA5176131CC2D0867D1C3A51D9A171039B931DA2490A582A04CF43C32495884D5301228021473115082AD61093F0A0A8A6BF078B4B2FEC0C9EE771566EC0D45984A6C740200E581A34FD49F5F0CB6C76852824C1D506016EA67C42E9241D93AB7C9621F9D9EA306022780F65C022960434CD19CF290F3EFC363B0F8523A40C344BB742B7620FBB69F778A1E450B629FF0C365D79CC7888B0BD00C11001B043E9060F4BDE0CC68444F737606D6B493EB628825C2B6DD0E2C1A01B6CD7F6F8794014A32AC13A5DFBAA3E5A61D51B28DD4D0FB8AA1062AC51C42289383BD33F89F787D6DAF6EEA6D83878D2F80D5230E68354C64075A2C246B256DF218B7CE38A28F425E789A08BC50E1BEAB398D10E593F7244D93516367FE8EED3B6C25C2C781E7A4AFAE57A7DDB27756AF9275E2D2BDF72B6F5970AF1E41F7B4919BD46C101AC47EA8E77C70371296332E3E730F7C3E599C4C50E38EDD8EF4E5D44F140CB13A65116CB2C39665A1C0B7F2D9DCBB4E834EEB7C3B4A784F11EFA2108457946E317114A44026BF73542459271547DC9AA38A632FE575985970E5E3FFC5BC91567518C283CFF2CFE00E48A3349D363722534F165F99F5C3BBCEF5EF7B5128261295EF05A8924C60D5F259788244E275F922BA154CAB745AEC3DCFAF876A5341A5BF2D9A9F3FDE5AF97B34B2CD31973E77FF77CA5343D1D14A510F46C8689E8B59EAFC7211007CDA797C9428D0FBD9F615F970B59ECFBF7055CE0A9FC87C92D4A286A8EA990FAE14D6215DE041310EC5A9BF1EF0A971A7F5EAC1D3A3FECED87BC90DC3E3743AEC05437852AD70F33B381DAB5FE8722277B7A054B7507C1FEF723C0A60AEEB55BE1F07EA8EF9C90DDDFD393D745');
CREATE TABLE horizons (
	name TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE incidents (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	probe TEXT, 
	layer TEXT NOT NULL, 
	found_by TEXT NOT NULL, 
	detected_at DOUBLE NOT NULL, 
	resolved_at DOUBLE, 
	announcing BOOLEAN NOT NULL, 
	muted BOOLEAN NOT NULL, 
	incident TEXT NOT NULL
);
INSERT INTO "incidents" VALUES(1,'things','service','probe',1.79821939396059632303e+09,NULL,1,0,'{"id":1,"probe":"things","kind":"cycle","severity":"critical","reason":"server_error","layer":"service","summary":"delete: status 500 with \"refused\" (expected 2xx)","found_by":"probe","run_id":"01MAQ3MTKVASGMA7E47141PBBT","last_good_at":null,"first_bad_at":1798219393.6590476,"exact":false,"detected_at":1798219393.9605963,"notified_at":null,"acknowledged_at":null,"resolved_at":null,"resolved_by":null,"cause_layer":null,"ticket":null,"promise":null,"notes":[{"at":1798219394.077242,"text":"deletes are refused"}]}');
CREATE TABLE missed_reviews (
	slot DOUBLE NOT NULL, 
	in_part BOOLEAN NOT NULL, 
	PRIMARY KEY (slot)
);
CREATE TABLE misses (
	hour INTEGER NOT NULL, 
	probe TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	slots BIGINT NOT NULL, 
	PRIMARY KEY (hour, probe, cause)
);
CREATE TABLE probe_states (
	probe TEXT NOT NULL, 
	state TEXT NOT NULL, version BIGINT DEFAULT '0' NOT NULL, 
	PRIMARY KEY (probe)
);
INSERT INTO "probe_states" VALUES('job','{"configured":true,"kind":"heartbeat","active_since":1798219392.9816928,"schedule":"Every(period_ms=3600000, offset_ms=1329500)","last_run_id":"01MAQ3MTAXFE74PQPR39NYK626","last_run_at":1798219393.3989456,"last_success_at":1798219393.3989456,"last_duration":0.025341,"outcome":"pass","summary":"ping at 2026-12-25T17:23:13Z","health":{"last_complete_at":1798219393.3736045},"memory":{"epoch":1798219392.9816928,"began_at":1798219392.982,"judged":1798219393.362,"anchor":1798219393.362,"claimed":[],"started":[],"last_number":1,"recent":[1798219393.3621016],"unobserved":0,"failing":false},"runs":{"pass":1},"pass_kept_at":1798219393.3736045,"pass_kept_for":"da9bede27372b4ca"}',3);
INSERT INTO "probe_states" VALUES('things','{"configured":true,"kind":"cycle","active_since":1798219392.9816928,"schedule":"Every(period_ms=3600000, offset_ms=1773500)","last_slot":1798216173.5,"last_run_id":"01MAQ3MTKVASGMA7E47141PBBT","last_run_at":1798219393.8931966,"last_duration":0.234149,"outcome":"fail","reason":"server_error","summary":"delete: status 500 with \"refused\" (expected 2xx); watcheril2jup5druntu2 may be left on the target: delete gave status 500 with \"refused\"","failed_at":1798219393.6590476,"health":{"troubles":{"service":{"last_good_at":null,"first_bad_at":1798219393.6590476,"exact":false,"first_run_id":"01MAQ3MTKVASGMA7E47141PBBT","alerted":true}}},"runs":{"fail":1},"failures":{"service":{"cleanup_failed":1,"server_error":1}},"readers":{"create":{"read":{"reads":2}}},"streak":"fail server_error cleanup_failed"}',6);
INSERT INTO "probe_states" VALUES('home','{"configured":true,"kind":"http","active_since":1798219392.9816928,"schedule":"Every(period_ms=3600000, offset_ms=1105700)","last_slot":1798219105.7,"last_run_id":"01MAQ3MTC4GM82RHBXYMHSG1WC","last_run_at":1798219393.6507642,"last_success_at":1798219393.6507642,"last_duration":0.238533,"outcome":"pass","summary":"status 200 in 0.235 s","health":{"last_complete_at":1798219393.4122312},"runs":{"pass":1},"pass_kept_at":1798219393.4122312,"pass_kept_for":"d40d2a43130e60c2"}',5);
CREATE TABLE proofs (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	probe TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	ok BOOLEAN NOT NULL, 
	at DOUBLE NOT NULL, 
	summary TEXT NOT NULL
);
INSERT INTO "proofs" VALUES(1,'job','da9bede27372b4ca',1,1.79821939312073302268e+09,'3 of 3 defects caught, on made-up evidence');
INSERT INTO "proofs" VALUES(2,'home','d40d2a43130e60c2',1,1.79821939419024157524e+09,'2 of 4 defects caught, 2 gaps (not caught: an empty body, not caught: an error page in place of the body)');
CREATE TABLE review_turns (
	name TEXT NOT NULL, 
	schedule TEXT NOT NULL, 
	slot DOUBLE NOT NULL, 
	since DOUBLE NOT NULL, 
	owed_since DOUBLE, 
	holder TEXT, 
	lease_until DOUBLE NOT NULL, 
	progress TEXT, 
	PRIMARY KEY (name)
);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	probe TEXT NOT NULL, 
	manual BOOLEAN NOT NULL, 
	started_at DOUBLE NOT NULL, 
	outcome TEXT NOT NULL, 
	reason TEXT, 
	layer TEXT, 
	record TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('01MAQ3MTAXFE74PQPR39NYK626','job',0,1.798219393373604536e+09,'pass',NULL,NULL,'{"id":"01MAQ3MTAXFE74PQPR39NYK626","probe":"job","kind":"heartbeat","trigger":"schedule","started_at":"2026-12-25T17:23:13.373Z","duration_seconds":0.025341,"outcome":"pass","reason":null,"layer":null,"reasons":[],"reached":"answered","summary":"ping at 2026-12-25T17:23:13Z","missed":0,"missed_slots":[],"unobserved":0,"unobserved_slots":[],"signals":[{"at":"2026-12-25T17:23:13Z","event":"success","file":null,"exit_status":null,"output":"done"}],"complete":true,"conclusive":true,"faults":[],"windows":[],"checks":[],"certificates":[]}');
INSERT INTO "runs" VALUES('01MAQ3MTC4GM82RHBXYMHSG1WC','home',0,1.79821939341223120687e+09,'pass',NULL,NULL,'{"id":"01MAQ3MTC4GM82RHBXYMHSG1WC","probe":"home","kind":"http","trigger":"schedule","started_at":"2026-12-25T17:23:13.412Z","duration_seconds":0.238533,"outcome":"pass","reason":null,"layer":null,"reasons":[],"reached":"answered","summary":"status 200 in 0.235 s","complete":true,"conclusive":true,"faults":[],"windows":[],"checks":[{"name":"status","ok":true,"expected":"2xx","observed":200}],"certificates":[]}');
INSERT INTO "runs" VALUES('01MAQ3MTKVASGMA7E47141PBBT','things',0,1.79821939365904760362e+09,'fail','server_error','service','{"id":"01MAQ3MTKVASGMA7E47141PBBT","probe":"things","kind":"cycle","trigger":"schedule","started_at":"2026-12-25T17:23:13.659Z","duration_seconds":0.234149,"outcome":"fail","reason":"server_error","layer":"service","reasons":["server_error","cleanup_failed"],"reached":"answered","summary":"delete: status 500 with \"refused\" (expected 2xx); watcheril2jup5druntu2 may be left on the target: delete gave status 500 with \"refused\"","complete":false,"conclusive":true,"faults":[{"reason":"server_error","layer":"service","message":"delete: status 500 with \"refused\" (expected 2xx)","fails":true},{"reason":"cleanup_failed","layer":"service","message":"watcheril2jup5druntu2 may be left on the target: delete gave status 500 with \"refused\"","fails":true}],"windows":[{"after":"create","reader":"read","reads":2,"stale_reads":0,"min_seconds":0.0,"max_seconds":0.040434,"reversals":0,"proven":true}],"checks":[{"name":"create: status","ok":true,"expected":"2xx","observed":201},{"name":"delete: status","ok":false,"expected":"2xx","observed":500}],"certificates":[]}');
CREATE TABLE signals (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	probe TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	event TEXT NOT NULL, 
	exit_status INTEGER, 
	rid TEXT, 
	body BLOB NOT NULL
);
INSERT INTO "signals" VALUES(1,'job',1.79821939336210155483e+09,'success',NULL,NULL,X'646F6E65');
CREATE TABLE silences (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	probe TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	starts_at DOUBLE NOT NULL, 
	ends_at DOUBLE NOT NULL
);
INSERT INTO "silences" VALUES(1,'job','moving',1.79821939404064393046e+09,1.79822299404064393042e+09);
CREATE TABLE spending (
	probe TEXT NOT NULL, 
	day INTEGER NOT NULL, 
	requests BIGINT NOT NULL, 
	PRIMARY KEY (probe, day)
);
CREATE TABLE state_version (
	number BIGINT NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "state_version" VALUES(6);
CREATE TABLE tool_lists (
	probe TEXT NOT NULL, 
	accepted TEXT NOT NULL, 
	seen TEXT NOT NULL, 
	PRIMARY KEY (probe)
);
CREATE TABLE triggers (
	run_id TEXT NOT NULL, 
	probe TEXT NOT NULL, 
	PRIMARY KEY (run_id)
);
CREATE TABLE uptimes (
	id TEXT NOT NULL, 
	began_at DOUBLE NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "uptimes" VALUES('01MAQ3MSY4WPQ69T514EMTJ00R',1.79821939296438312533e+09,1.7982193941398258209e+09);
CREATE INDEX runs_by_probe ON runs (probe, started_at);
CREATE INDEX runs_by_time ON runs (started_at);
CREATE INDEX evidence_by_hold ON evidence (probe, hold);
CREATE INDEX debts_by_probe ON debts (probe);
CREATE INDEX signals_by_probe ON signals (probe, number);
CREATE INDEX signals_by_time ON signals (at);
CREATE INDEX incidents_by_probe ON incidents (probe, layer);
CREATE INDEX incidents_to_announce ON incidents (announcing);
CREATE INDEX silences_by_end ON silences (ends_at);
CREATE INDEX proofs_by_probe ON proofs (probe);
CREATE INDEX runs_unusual ON runs (started_at) WHERE (outcome <> 'pass' OR manual);
CREATE INDEX incidents_by_detection ON incidents (detected_at);
CREATE INDEX incidents_by_resolution ON incidents (resolved_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('proofs',2);
INSERT INTO "sqlite_sequence" VALUES('signals',1);
INSERT INTO "sqlite_sequence" VALUES('incidents',1);
INSERT INTO "sqlite_sequence" VALUES('silences',1);
COMMIT;
