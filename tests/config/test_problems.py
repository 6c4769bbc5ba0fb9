"""Bad configs, each with its message."""

import pytest

PROBE = "probes:\n- name: a\n  kind: http\n  every: 1m\n  url: http://127.0.0.1/\n"
TARGET = PROBE + "targets:\n  t:\n    base_url: http://127.0.0.1\n"

IN_A_PROBE = [
    ("timout: 3s", "timout: unknown key; did you mean 'timeout'?"),
    ("json_: 1", "json_: unknown key; did you mean 'json'?"),
    ("every: 2m", "duplicate key 'every', also on line 4"),
    ("timeout: soon", "'soon' is not a duration; write it like"),
    ("timeout: 0", "timeout: is out of range"),
    ("cron: '@daily'", "keep `every` or `cron`"),
    ("timezone: Europe/Pariss", "Europe/Paris'"),
    ("severity: warn", "did you mean 'warning'?"),
    ("labels: {job: x}", "is taken by the metrics"),
    ("target: cms", "unknown target 'cms'"),
    ("paused: maybe", "write true or false"),
    ("json: {}", "add `method: POST`"),
    ("headers: {a b: c}", "not a valid name in HTTP"),
    ("headers: {a: '${NOPE}'}", "${NOPE} is not set; export it"),
    ("headers: {a: '${file:~nobody-here/x}'}", "cannot read"),
    ("headers: {a: '{{ markr }}'}", "did you mean 'marker'?"),
    ("headers: {a: '{{ marker | upper }}'}", "has no value"),
    ("headers: {a: '{{ item.id }}'}", "has no value"),
    ("headers: {a: {{ marker }}}", "put quotes around"),
    ("expect: {status: ok}", "write it like 200, 2xx"),
    ("expect: {status: []}", "lists no status"),
    ("expect: {status: {not_equals: 5xx}}", "takes one status"),
    ("expect: {status: {equals: '{{ marker }}'}}", "is not a status"),
    ("expect: {status: {not_contains: 5}}", "does not apply to a status"),
    ("expect: {text: }", "would check nothing"),
    ("expect: {text: {}}", "checks nothing"),
    ("expect: {text: {contains: '${NOPE:-}'}}", "is empty"),
    ("expect: {text: {contain: a}}", "did you mean 'contains'?"),
    ("expect: {text: {matches: '('}}", "not a regular expression"),
    ("expect: {text: {matches: '(?V0)(?V1)a'}}", "not a regular expression"),
    ("expect: {json: {id: 1}}", "write it like $.id"),
    ("expect: {json: {$.a: {min: 2, max: 1}}}", "swap them"),
    ("expect: {json: {$.a: {min: few}}}", "must be a number"),
    ("expect: {json: {$.a: {exists: false, equals: 1}}}", "remove one of the two"),
    ("expect: {schema: {type: thing}}", "not a JSON Schema"),
    ("expect: {schema: {$schema: []}}", "URL of a draft"),
    ("expect: {schema: {items: {requierd: [a]}}}", "did you mean 'required'?"),
    ("expect: {schema: {$ref: '#/$defs/gone'}}", "put it under $defs"),
    ("expect: {schema: {$ref: other.json}}", "never fetched"),
    ("capture: {marker: $.a}", "cannot name a capture"),
    ("capture: {a: {json: $.a, header: b}}", "reads one place"),
    ("classify: [{reason: new, when: {status: 418}}]", "add its `layer`"),
    ("classify: [{reason: rate_limited, when: {}}]", "fits every reply"),
    ("classify: [{reason: rate_limited, when: {text: '{{ id }}'}}]", "has no value here"),
    ("matrix: {a: []}", "at least one value"),
    ("description: !secret a", "tags are not read"),
    ('description: "\\d"', "use single quotes"),
    ("<<: *gone", "unknown alias"),
]
IN_A_TARGET = [
    ("auth: {}", "exactly one of"),
    ("auth: {bearer: ''}", "is empty"),
    ("auth: {basic: {username: a}}", "password: is missing"),
    ("headers: {a: '{{ token }}'}", "not captured by a login"),
    ("proxy: localhost", "not an http or https URL"),
    ("max_body: lots", "is not a size"),
    ("tls: {ca: ~nobody-here/ca.pem}", "is not a file"),
    ("tls: {ca: %s}" % ("a" * 300), "is not a file"),
    ("tls: {ca: watcher.yaml}", "use readable PEM files"),
    ("tls: {key: watcher.yaml}", "add `cert`"),
]
WHOLE = [
    ("", 1, "there are no probes"),
    ("- a", 1, "a config is a mapping"),
    ("probes: {a: 1}", 1, "must be a list"),
    (PROBE + "target: {}", 6, "did you mean 'targets'?"),
    (PROBE + "\ttimeout: 1", 6, "not tabs"),
    (PROBE.replace("kind: ", "kind:\xa0"), 4, "no-break space"),
    (PROBE.replace("kind: http", "kind: htp"), 3, "did you mean 'http'?"),
    (PROBE.replace("kind: http", "kind:"), 3, "kind: is missing"),
    (PROBE.replace("every: 1m", "timeout: 1"), 2, "has no schedule"),
    (PROBE.replace("http://", ""), 5, "this URL is relative"),
    (
        PROBE + PROBE.removeprefix("probes:\n"),
        6,
        "duplicate probe name 'a', also at watcher.yaml:2",
    ),
    (PROBE + "  matrix: {n: [1, 2]}", 2, "put each matrix value in the name"),
    (PROBE + "defaults: {timeout: x}", 6, "not a duration"),
]


@pytest.mark.parametrize(
    ("config", "line", "words"),
    [(f"{PROBE}  {text}", 6, words) for text, words in IN_A_PROBE]
    + [(f"{TARGET}    {text}", 9, words) for text, words in IN_A_TARGET]
    + WHOLE,
    ids=lambda value: str(value).rpartition("\n")[2].strip()[:40],
)
def test_a_mistake_is_reported_once_with_its_line_and_advice(refused, config, line, words):
    [message] = refused(config)
    assert message.startswith(f"watcher.yaml:{line}: ")
    assert words in message


def test_the_configs_that_those_mistakes_are_added_to_load(project):
    assert list(project.write(TARGET).load().targets) == ["t"]


@pytest.mark.parametrize(
    "text",
    [
        "auth: {bearer:hunter22}",
        "auth: {bearer: *hunter22}",
        "auth: {bearer: !hunter22 }",
        "auth: {berer: hunter22}",
        "auth: hunter22",
        'auth: {bearer: "hunter22\\nx"}',
        "proxy: ftp://me:hunter22@127.0.0.1",
        "max_body: ${API_KEY}",
    ],
)
def test_no_message_repeats_a_secret(project, refused, text):
    project.env = {"API_KEY": "hunter22"}
    assert "hunter22" not in "".join(refused(f"{TARGET}    {text}"))


def test_validate_lists_every_error_and_exits_2(project):
    project.write(PROBE + "  timout: 1\n  severity: x\n  target: y\n- name: b\nretention: z\n")
    result = project.cli("validate")
    assert (result.returncode, result.stdout) == (2, "")
    assert all(f"watcher.yaml:{line}: " in result.stderr for line in range(6, 11))
    assert "Traceback" not in result.stderr


ALIASES = "x-0: &a0 [a]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 10)
)
CHAINED = "x-0: &a0 []\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda: "#" * 20_000_001, "limit of 20 MB"),
        (lambda: "x-a: " + "[" * 10_000, "limit of 64 levels"),
        (lambda: CHAINED, "limit of 64 levels"),
        (lambda: ALIASES, "limit of 100 MB"),
        (lambda: f"{PROBE}  matrix: {{a: &n {list(range(300))}, b: *n}}", "limit of 50,000 probes"),
        (
            lambda: f"{PROBE}  matrix: {{a: [{'x' * 200_000}]}}\n  body: '{'{{ a }}' * 1000}'",
            "limit of 100 MB",
        ),
    ],
)
def test_a_config_beyond_a_limit_is_refused(refused, text, words):
    [message] = refused(text())
    assert words in message
