"""The dashboards against Grafana's own TypeScript types: `make dashboards`."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import program
from tools.dashboards.build import FOLDER

VERSION = "13.2.3"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "watcher-tests"

# TypeScript takes no string for a member of an enum, and JSON has nothing else.
START = """
import type { AnnotationQuery, Dashboard } from "@grafana/schema";
type Json<T> = 0 extends 1 & T ? any
  : T extends string ? `${T}`
  : T extends object ? { [K in keyof T]: Json<T[K]> }
  : T;
// The Prometheus data source adds these keys to an annotation.
type Annotation = Json<AnnotationQuery>
  & { expr: string, titleFormat: string, textFormat: string, useValueForTime: boolean };
export const board: Omit<Json<Dashboard>, "annotations"> & { annotations: { list: Annotation[] } } =
"""


@pytest.fixture(scope="module")
def modules():
    folder = CACHE / f"grafana-schema-{VERSION}"
    if not (folder / "node_modules/.bin/tsc").exists():
        folder.mkdir(parents=True, exist_ok=True)
        install = [program("npm", "npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund"]
        packages = [f"@grafana/schema@{VERSION}", "typescript@5"]
        subprocess.run([*install, "--prefix", folder, *packages], check=True)
    return folder / "node_modules"


def complaints(modules, folder, texts):
    (folder / "node_modules").symlink_to(modules)
    for name, text in texts.items():
        (folder / f"{name}.ts").write_text(f"{START} {text}")
    options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "esnext"]
    command = [modules / ".bin/tsc", *options, "--moduleResolution", "bundler"]
    result = subprocess.run(
        [*command, *(f"{name}.ts" for name in texts)], cwd=folder, capture_output=True, text=True
    )
    return result.stdout + result.stderr


def test_the_dashboards_have_grafanas_types(modules, tmp_path):
    texts = {file.stem: file.read_text() for file in FOLDER.glob("*.json")}

    assert texts
    assert complaints(modules, tmp_path, texts) == ""


@pytest.mark.parametrize("word", ["gridPos", "absolute"])
def test_a_misspelt_key_or_choice_does_not(modules, tmp_path, word):
    text = (FOLDER / "on-call.json").read_text().replace(f'"{word}"', f'"{word}x"')

    assert f"{word}x" in complaints(modules, tmp_path, {"misspelt": text})
