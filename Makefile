PYTHON ?= python3
BIN := .venv/bin

# The tests start hundreds of processes, and each would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test lint setup programs lock wordpress meilisearch s3 notifications discovery gitea mail documents replicas llama chat-pages mcp-servers drill bench soak simulation paging sso dashboards reloads logrotate jobs alerting kubernetes busy-host

# In a terminal it runs until Ctrl-C; anywhere else it ends by itself.
demo: setup
	@if [ -t 0 ]; then $(BIN)/watcher demo; else $(BIN)/watcher demo --for 30s; fi

# The linters, and the tests that need no outside program and are not slow.
check: lint
	$(BIN)/pytest --quiet -n 4 --dist loadgroup -m "not program and not slow" $(ARGS)

test: setup programs
	$(BIN)/pytest -n 4 --dist loadgroup $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Outside CI: the demo's faults, timed through real Prometheus and Alertmanager.
drill: setup programs
	$(BIN)/python -m tools.drill $(ARGS)

# Outside CI: CPU, memory and lateness, beside blackbox_exporter.
bench: setup programs
	@sh tests/install-programs.sh prometheus-blackbox-exporter:prometheus-blackbox-exporter
	$(BIN)/python -m tools.benchmarks $(ARGS)

# Outside CI: crashes, starvation and limits, under load.
soak: setup programs
	@sh tests/install-programs.sh faketime:faketime
	$(BIN)/pytest --quiet --capture=no tests/soak/*.py $(ARGS)

# Outside CI: clean-up in 5,000 histories of a server that lies, where CI tries 50.
simulation: setup
	WATCHER_HISTORIES=5000 $(BIN)/pytest --quiet -n 4 tests/kinds/cycle/test_lying_server.py $(ARGS)

# Outside CI: 200 fortnights of faults, silences and restarts, where CI tries one.
paging: setup
	WATCHER_HISTORIES=200 $(BIN)/pytest --quiet -n 4 tests/service/test_paging_simulation.py $(ARGS)

# Outside CI: two people hand over and hold two reviews in a browser, behind a real oauth2-proxy.
sso: setup programs
	@sh tests/install-programs.sh faketime:faketime
	$(BIN)/pytest --quiet --capture=no tests/real/sso.py $(ARGS)

# Outside CI: ten simulated years of each shape of job, with skipped runs.
jobs: setup
	$(BIN)/pytest --quiet --capture=no tests/real/jobs.py $(ARGS)

# Outside CI: a firing alert is silenced, paused and renamed, in real Prometheus and Alertmanager.
alerting: setup programs
	$(BIN)/pytest --quiet --capture=no tests/real/alerting.py $(ARGS)

# Outside CI: 50 probes of real local servers for 30 minutes, with their host loaded on and off.
busy-host: setup programs
	$(BIN)/pytest --quiet --capture=no tests/real/busy_host.py $(ARGS)

# Outside CI: rewrites dashboards/, and checks it against Grafana's types from npm.
dashboards: setup
	$(BIN)/python -m tools.dashboards.build
	$(BIN)/pytest --quiet tests/dashboards/grafana_types.py

# Outside CI: the WordPress example on a real, temporary WordPress.
wordpress: setup
	$(BIN)/pytest --quiet --capture=no tests/real/wordpress.py

# Outside CI: 50 cycles with `done` on a real Meilisearch, kept in ~/.cache/watcher-tests.
meilisearch: setup
	$(BIN)/pytest --quiet --capture=no tests/real/meilisearch.py

# Outside CI: 20 cycles with SigV4 on a real SeaweedFS, kept in ~/.cache/watcher-tests.
s3: setup
	$(BIN)/pytest --quiet --capture=no tests/real/seaweedfs.py

# Outside CI: alerts to a real ntfy and Mailpit, kept in ~/.cache/watcher-tests, and from a fleet.
notifications: setup programs
	$(BIN)/pytest --quiet --capture=no tests/real/notifications.py $(ARGS)

# Outside CI: log probes beside a real logrotate.
logrotate: setup
	@sh tests/install-programs.sh logrotate:logrotate zstd:zstd
	CI=true $(BIN)/pytest --quiet tests/real/logrotate.py

# Outside CI: reads and writes over HTTP/2 while a real nginx reloads.
reloads: setup programs
	$(BIN)/pytest --quiet --capture=no tests/real/reloads.py

# Outside CI: `watcher discover` on real Gitea, Prefect and Kinto, kept in ~/.cache/watcher-tests.
discovery: setup
	$(BIN)/pytest --quiet --capture=no tests/real/discovery.py

# Outside CI: revoked access, webhooks and duplicates on a real Gitea, kept in ~/.cache/watcher-tests.
gitea: setup programs
	$(BIN)/pytest --quiet --capture=no tests/real/gitea_access.py tests/real/gitea_webhooks.py $(ARGS)

# Outside CI: Gitea's welcome mail, counted in a real Mailpit. Both are kept in ~/.cache/watcher-tests.
mail: setup
	$(BIN)/pytest --quiet --capture=no tests/real/mail.py $(ARGS)

# Outside CI: a document in a real Chroma with a real embedding model, kept in ~/.cache/watcher-tests.
documents: setup
	$(BIN)/pytest --quiet --capture=no tests/real/documents.py $(ARGS)

# Outside CI: `watcher discover` on a real Kubernetes API server, kept in ~/.cache/watcher-tests.
kubernetes: setup
	$(BIN)/pytest --quiet --capture=no tests/real/kubernetes.py

# Outside CI: how often one stale replica in eight is seen, and its window held.
replicas: setup
	$(BIN)/python -m tools.replicas $(ARGS)

# Outside CI: canaries and model identity on a real llama.cpp, kept in ~/.cache/watcher-tests.
llama: setup
	$(BIN)/pytest --quiet --capture=no tests/real/llama.py tests/real/llama_identity.py $(ARGS)

# Outside CI: the chat_page presets on real Gradio and on llama.cpp's own page.
chat-pages: setup
	$(BIN)/pytest --quiet --capture=no tests/real/chat_pages.py $(ARGS)

# Outside CI: the reference MCP servers, installed by npm into ~/.cache/watcher-tests.
mcp-servers: setup
	$(BIN)/pytest --quiet --capture=no tests/real/mcp_servers.py $(ARGS)

setup: .venv/.installed

.venv/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed: make PYTHON=python3.11"; exit 1; }
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv || \
		{ echo "Python's venv module is needed. On Debian: apt-get install python3-venv"; exit 1; }
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirements requirements.lock --editable .
	@touch $@

programs:
	@sh tests/install-programs.sh $$(cat tests/programs.txt)

# After a change of dependencies in pyproject.toml.
lock: setup
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
