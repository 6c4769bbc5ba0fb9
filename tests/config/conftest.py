"""Fixtures for the tests of the config."""

import pytest

from watcher.config.problems import ConfigError


@pytest.fixture
def refused(project):
    """Call it with a config to get its error lines, each starting with the file's own name."""

    def lines(config):
        with pytest.raises(ConfigError) as caught:
            project.write(config).load()
        return str(caught.value).replace(f"{project.folder}/", "").splitlines()

    return lines
