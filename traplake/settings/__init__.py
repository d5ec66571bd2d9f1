"""The sections of study.toml, one module each."""
