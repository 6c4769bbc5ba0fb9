"""probes/wordpress.yaml on real WordPress. `make wordpress` runs this; `make test` does not."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.support.nginx import nginx
from tests.support.programs import eventually, started
from tests.support.project import ROOT
from tests.support.servers import HANG_UP, Answer, free_port

SOURCE = Path(os.environ.get("WORDPRESS_SOURCE", "/usr/share/wordpress"))
EXAMPLE = ROOT / "probes/wordpress.yaml"
PATH = f"{os.environ['PATH']}:/usr/sbin"
TABLES = ("posts", "postmeta", "comments", "term_relationships")

SETTINGS = """<?php
foreach (json_decode(file_get_contents(__DIR__ . '/../constants.json')) as $name => $value) {
    define($name, $value);
}
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
INSTALL = """<?php
const WP_INSTALLING = true;
$_SERVER['HTTP_HOST'] = '127.0.0.1';
function wp_new_blog_notification() {}  // replaces the one that sends mail
require 'site/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('Test', 'owner', 'owner@example.invalid', false);
update_option('permalink_structure', '/%postname%/');
$author = wp_insert_user(
    ['user_login' => 'author', 'user_pass' => wp_generate_password(), 'role' => 'author']
);
// The probe's own user owns these, so nothing but the watcher's care protects them.
foreach (['publish', 'draft', 'trash'] as $status) {
    wp_insert_post(
        ['post_title' => "canary $status", 'post_status' => $status, 'post_author' => $author]
    );
}
echo WP_Application_Passwords::create_new_application_password($author, ['name' => 'probe'])[0];
"""


def output(*command, cwd=None):
    command = [shutil.which(command[0], path=PATH), *command[1:]]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def missing_packages():
    programs = {"php": "php-cli", "mariadbd": "mariadb-server", "nginx": "nginx-light"}
    missing = [package for name, package in programs.items() if not shutil.which(name, path=PATH)]
    if "php-cli" in missing or "mysqli" not in output("php", "-m"):
        missing.append("php-mysql")
    return missing + ["wordpress"] * (not (SOURCE / "wp-load.php").exists())


@dataclass
class WordPress:
    folder: Path
    url: str
    password: str = ""

    def sql(self, statement):
        socket = f"--socket={self.folder}/db.sock"
        return output("mariadb", "--no-defaults", socket, "-uroot", "-Ne", statement)

    def answers(self):
        try:
            return httpx.get(f"{self.url}/wp-json/", trust_env=False, timeout=30).is_success
        except httpx.TransportError:
            return False

    def content(self):
        """Every post as the API shows it, and every row that a post could leave."""
        reply = httpx.get(
            f"{self.url}/wp-json/wp/v2/posts?status=publish,draft,trash&context=edit",
            auth=("author", self.password),
            trust_env=False,
            timeout=30,
        )
        rows = {table: self.sql(f"SELECT * FROM wp.wp_{table} ORDER BY 1, 2") for table in TABLES}
        return reply.raise_for_status().json(), rows

    def run(self, project, *arguments, url=None):
        project.env = {
            "WORDPRESS_URL": url or self.url,
            "WORDPRESS_USER": "author",
            "WORDPRESS_PASSWORD": self.password,
        } | project.env
        runs = project.json("run", "-c", EXAMPLE, *arguments)
        for run in runs:
            print(f"\n  {run['probe']}: {run['outcome']}, {run['duration_seconds']:.2f} s", end="")
            print(f": {run['summary']}", end=" ")
        return runs


def start_database(site, stack):
    folder, user = site.folder, pwd.getpwuid(os.getuid()).pw_name
    options = ["--no-defaults", f"--datadir={folder}/db", f"--user={user}"]
    options += ["--innodb-log-file-size=8M"]
    passwordless = "--auth-root-authentication-method=normal"
    output("mariadb-install-db", *options, passwordless, "--skip-test-db", "--skip-name-resolve")
    command = [shutil.which("mariadbd", path=PATH), *options, "--skip-networking"]
    log = folder / "db.log"
    stack.enter_context(started([*command, f"--socket={folder}/db.sock"], log))
    eventually(lambda: "ready for connections" in log.read_text(), 60)
    site.sql("CREATE DATABASE wp")


def start_site(site, stack):
    folder = site.folder
    # Debian links to files of other packages, some of them optional; those stay out.
    shutil.copytree(
        SOURCE,
        folder / "site",
        ignore=lambda parent, names: [
            name for name in names if name == "wp-config.php" or not Path(parent, name).exists()
        ],
    )
    constants = {
        "DB_HOST": f"localhost:{folder}/db.sock",
        "DB_NAME": "wp",
        "DB_USER": "root",
        "DB_PASSWORD": "",
        "WP_HOME": site.url,
        "WP_SITEURL": site.url,
        "WP_ENVIRONMENT_TYPE": "local",  # allows application passwords without TLS
        "WP_HTTP_BLOCK_EXTERNAL": True,
        "DISABLE_WP_CRON": True,
    }
    (folder / "constants.json").write_text(json.dumps(constants))
    (folder / "site/wp-config.php").write_text(SETTINGS)
    (folder / "install.php").write_text(INSTALL)
    site.password = output("php", "install.php", cwd=folder)
    address = site.url.removeprefix("http://")
    command = ["php", "-d", "opcache.enable_cli=1", "-S", address, "-t", folder / "site"]
    stack.enter_context(started(command, folder / "php.log"))
    eventually(site.answers, 60)


@pytest.fixture(scope="module")
def installed():
    if missing := missing_packages():
        pytest.exit(f"install these first (Debian's names): {' '.join(missing)}", 2)
    with ExitStack() as stack:
        # Not tmp_path: a socket's path must be short, and this folder must not be kept.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wordpress-")))
        site = WordPress(folder, f"http://127.0.0.1:{free_port()}")
        start_database(site, stack)
        start_site(site, stack)
        yield site


@pytest.fixture
def site(installed):
    """Whatever a test does, the site's content ends as it began."""
    before = installed.content()
    assert {post["status"] for post in before[0]} == {"publish", "draft", "trash"}
    yield installed
    assert installed.content() == before


def test_both_cycles_pass_and_leave_nothing(site, project):
    runs = site.run(project, "--repeat", 5)

    assert [run["outcome"] for run in runs] == ["pass"] * 10
    assert {run["probe"] for run in runs} == {"wordpress-posts", "wordpress-trash"}
    assert all(window["proven"] for run in runs for window in run["windows"])


def test_a_cache_that_ignores_its_headers_is_caught(site, project, tmp_path):
    def run(name):
        """Each probe gets an empty cache. The other's copy of the list might be about to expire."""
        project.env = {}
        with nginx(tmp_path / name, ttl=5, upstream=site.url) as cache:
            return site.run(project, name, url=cache.cache_url)[0]

    posts, trash = run("wordpress-posts"), run("wordpress-trash")
    assert set(posts["reasons"]) == {"expectation_failed", "stale_read"}
    assert posts["faults"][0]["message"].startswith("visitor")
    assert (trash["outcome"], trash["reasons"]) == ("fail", ["stale_read"])


def test_a_post_whose_reply_is_lost_is_found_and_removed(site, project, server):
    def lose_creates(seen):
        headers = {k: v for k, v in seen.headers.items() if k in ("authorization", "content-type")}
        with httpx.Client(base_url=site.url, trust_env=False, timeout=30) as http:
            reply = http.request(seen.method, seen.target, headers=headers, content=seen.body)
        return HANG_UP if reply.status_code == 201 else Answer(reply.status_code, reply.json())

    runs = site.run(project, url=server(lose_creates).url)

    assert [run["reasons"] for run in runs] == [["connection_lost"]] * 2


def test_a_wrong_password_is_named(site, project):
    project.env["WORDPRESS_PASSWORD"] = "not-the-password"

    assert [run["reasons"] for run in site.run(project)] == [["auth_rejected"]] * 2
