"""These tests need the environment of environment.yml, which `make test-models` builds."""

from importlib.util import find_spec

collect_ignore_glob = [] if find_spec("torch") else ["*.py"]
