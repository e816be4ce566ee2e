"""Spares forked commands the parsing of YAML in pure Python, which takes longer than the tiny study's training.

DVC reads and writes all of dvc.lock after every stage, and every stage reads dvc.yaml. DVC also searches all of
params.yaml for each key of a stage, as if that were a pattern. The values stay the same.
"""

import hashlib
import json
import os
import pickle
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from pathlib import Path

import dpath
import dvc.dvcfile
from dvc.utils.serialize import load_yaml, modify_yaml
from ruamel.yaml import YAML


def install(folder):
    """Parse each text once for all the processes that share `folder`, and write dvc.lock as JSON, which is YAML."""
    parse, search = YAML.load, dpath.get

    def entry(text):
        return Path(folder, hashlib.sha256(text if isinstance(text, bytes) else text.encode()).hexdigest())

    def remember(text, values):
        (partial := Path(folder, str(os.getpid()))).write_bytes(pickle.dumps(values))
        partial.replace(entry(text))

    def load(yaml, text):
        if yaml.typ != ["safe"] or not isinstance(text, str | bytes):
            return parse(yaml, text)
        if not entry(text).exists():
            remember(text, parse(yaml, text))
        return pickle.loads(entry(text).read_bytes())

    @contextmanager
    def modify_lock(path):
        values = load_yaml(path) if path.exists() else {}
        yield values
        path.write_text(text := json.dumps(values, indent=1))
        remember(text, json.loads(text))

    def modify(path, fs=None):
        return modify_lock(Path(path)) if Path(path).name == "dvc.lock" else modify_yaml(path, fs)

    def get(values, key, separator="/"):
        try:
            return reduce(getitem, key.split(separator), values)
        except (KeyError, TypeError):
            return search(values, key, separator=separator)

    YAML.load, dvc.dvcfile.modify_yaml, dpath.get = load, modify, get
