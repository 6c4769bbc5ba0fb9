"""Which values of a config are secrets, whatever their keys and variables are called."""

import pytest

from watcher.base.redaction import REMOVED

SECRET = "Zq7kP2mW9xTb4Lc8"


def redactor_of(project, *command, top=None, **keys):
    probe = {"name": "p", "kind": "command", "command": ["check", *command]} | keys
    return project.write({"probes": [probe], **(top or {})}).load().redactor


@pytest.mark.parametrize(
    "value",
    [
        "postgresql+psycopg://app:§@db/shop",
        "app:§@tcp(db:3306)/shop",
        "jdbc:oracle:thin:app/§@db:1521/shop",
        "host=db password=§",
        "Server=db;Password=§",
        "https://chat.example.com/hooks/§",
        "http://127.0.0.1:9/services/T0A1/B0B2/§",
        "https://a.blob.core.windows.net/c?sp=r&sig=§",
        f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n§\n-----END PRIVATE KEY-----",
        f"-----BEGIN PRIVATE KEY-----\\n{'A' * 64}\\n§\\n-----END PRIVATE KEY-----",
    ],
)
def test_a_value_is_known_by_its_shape_in_a_variable_or_written_out(project, value):
    project.env["X"] = value = value.replace("§", SECRET)
    for written in ("${X}", value):
        for redactor in (redactor_of(project, written), redactor_of(project, env={"A": written})):
            assert SECRET not in redactor.known.text(value)
            assert redactor.text("db shop app 127.0.0.1") == "db shop app 127.0.0.1"


@pytest.mark.parametrize(
    "words",
    [
        ["--password=§"],
        ["--token", "§"],
        ["--db-pass", "${X}"],
        ["--apiKey", "§"],
        ["${file:word}"],
        ["mysql", "-p§"],
        ["redis-cli", "-a", "§"],
        ["curl", "-u", "me:§"],
        ["curl", "-H", "Cookie: lang=en; session=§"],
        ["curl", "-b", "session=§"],
        ["curl", "-H", "Authorization: Bearer §"],
        ["sh", "-c", "exec curl -u 'me:§' https://example.com"],
        ["--webhook", "https://example.com/in/§"],
    ],
)
def test_an_argument_is_known_by_its_place(project, words):
    project.env["X"] = SECRET
    (project.folder / "word").write_text(SECRET + "\n")
    redactor = redactor_of(project, *(word.replace("§", SECRET) for word in words))
    assert redactor.text(f"refused {SECRET}") == f"refused {REMOVED}"


def test_a_password_may_be_plain_words_or_encoded(project):
    redactor = redactor_of(project, "--password", "open sesame", "mysql://u:p%40ss%2F1@db/a")
    assert redactor.text("open sesame, p@ss/1") == f"{REMOVED}, {REMOVED}"


def test_each_line_of_a_secret_is_one(project):
    project.env["SIGNING_KEY"] = f"-----BEGIN KEY-----\n{SECRET}\nAb3=\n-----END KEY-----"
    redactor = redactor_of(project, env={"A": "${SIGNING_KEY}"})
    assert redactor.text(f"BEGIN KEY {SECRET} Ab3=") == f"BEGIN KEY {REMOVED} {REMOVED}"


def test_the_path_of_a_webhook_or_a_recipient_is_one(project):
    project.env["TEAM_WEBHOOK_URL"] = "https://example.com/in/onlylettershere"
    top = {"deadman": f"https://example.com/ping/{SECRET}"}
    redactor = redactor_of(project, "${TEAM_WEBHOOK_URL}", top=top)
    left = redactor.text(f"example.com: /in/onlylettershere, /ping/{SECRET}")
    assert left == f"example.com: /{REMOVED}, /ping/{REMOVED}"


def test_ordinary_values_stay(project):
    project.env = {
        "HEALTH_URL": "https://shop.example.com/internal/health2check",
        "WEBHOOK_URL": "https://hooks.example.com/api/v1/healthcheck",
        "WEBHOOKS_API": "https://example.com/webhooks/payments",
        "MAX_TOKENS": "4096",
    }
    words = [f"${{{name}}}" for name in project.env]
    words += ["--token-file", "/run/t0ken", "-p", "5432", "--no-password", "orders", "--key", "a/1"]
    words += ["redis:7.2@sha256:0a1b2c3d", "me@example.com"]
    redactor = redactor_of(project, *words, controls={"bad": [["--password", "wrong"]]})
    text = " ".join([*project.env.values(), *words, "wrong"])
    assert redactor.text(text) == text


def test_a_password_that_is_also_a_name_goes_from_its_place_alone(project):
    redactor = redactor_of(project, url := "postgres://shop:shop@db/shop")
    assert redactor.text(url) == f"postgres://shop:{REMOVED}@db/shop"


@pytest.mark.parametrize(
    "probe",
    [
        "{name: p, kind: '${X}', every: 1m}",
        "{name: p, kind: http, every: '${X}', url: '${X}'}",
        "{name: p, kind: http, every: 1m, url: /a, target: '${X}'}",
        "{name: '${X}', kind: log, every: 1m, file: a, forbid: {'$[': '${X}'}}",
        f"{{name: p, kind: command, command: [a, --password={SECRET}}}",
        f"{{name: p, kind: command, every: 1m, command: a, --password={SECRET}}}",
    ],
)
def test_an_error_in_the_config_repeats_none(project, refused, probe):
    project.env["X"] = f"postgres://app:{SECRET}@db/shop"
    assert SECRET.lower() not in " ".join(refused(f"probes: [{probe}]")).lower()


def test_a_new_password_leaves_the_fingerprint_and_any_other_edit_does_not(project):
    def fingerprint(password=SECRET, host="db", expected="a1b2c3d4"):
        project.env["X"] = f"postgres://app:{password}@{host}/shop"
        probe = {"name": "p", "kind": "command", "command": ["check", "${X}"]}
        probe["expect"] = {"json": {"$.token": expected}}
        config = project.write({"probes": [probe]}).load()
        return config.fingerprint(config.probes["p"])

    assert fingerprint() == fingerprint(password=SECRET[::-1])
    assert fingerprint() not in (fingerprint(host="other"), fingerprint(expected="e5f6a7b8"))
