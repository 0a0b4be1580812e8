"""The user's settings. They come from the environment and the config file, never from a run folder."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from deepresearch.base.errors import FileError, UsageError
from deepresearch.base.files import read_text

_SWITCHES = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


@dataclass(frozen=True)
class Settings:
    """A setting `name` is the variable `DEEPRESEARCH_<NAME>`, or else the key `name` in config.yaml."""

    config_dir: Path
    cache_dir: Path
    state_dir: Path
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    config: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def config_file(self) -> Path:
        return self.config_dir / "config.yaml"

    def text(self, name: str, default: str = "") -> str:
        return self.environ.get(variable(name), "").strip() or self.config.get(name, "").strip() or default

    def names(self, name: str) -> tuple[str, ...]:
        """Return a list setting, in lower case."""
        return tuple(part.strip().lower() for part in self.text(name).split(",") if part.strip())

    def switch(self, name: str, default: bool = False) -> bool:
        text = self.text(name).lower()
        if text and text not in _SWITCHES:
            raise self.wrong(name, "on or off")
        return _SWITCHES.get(text, default)

    def number(self, name: str, default: float) -> float:
        text = self.text(name)
        if text and not text.replace(".", "", 1).isdecimal():
            raise self.wrong(name, "a number")
        return float(text or default)

    def service_url(self, service: str, default: str = "") -> str:
        return self.text(f"{service}_url", default).rstrip("/")

    def key(self, name: str) -> str:
        """Return a service's key by its usual variable, such as `BRAVE_API_KEY`."""
        return self.environ.get(name, "").strip() or self.config.get(name.lower(), "").strip()

    def wrong(self, name: str, expected: str) -> UsageError:
        origin = variable(name) if self.environ.get(variable(name)) else f"`{name}` in {self.config_file}"
        return UsageError("bad_setting", f'{origin} is "{self.text(name)}". Set it to {expected}.')


def variable(name: str) -> str:
    return f"DEEPRESEARCH_{name.upper()}"


def load_settings(environ: Mapping[str, str] | None = None) -> Settings:
    environ = dict(os.environ if environ is None else environ)
    if home := environ.get("DEEPRESEARCH_HOME"):
        config_dir = state_dir = Path(home).expanduser().absolute()
        cache_dir = config_dir / "cache"
    else:
        from platformdirs import PlatformDirs

        usual = PlatformDirs("deepresearch", appauthor=False)
        config_dir, cache_dir, state_dir = (
            usual.user_config_path,
            usual.user_cache_path,
            usual.user_state_path,
        )
    return Settings(config_dir, cache_dir, state_dir, environ, _read_config(config_dir / "config.yaml"))


def _read_config(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    import yaml

    fix = "Write one `name: value` on each line."
    # Text pasted from a web page has spaces that YAML would take for letters.
    text = read_text(path).replace("\xa0", " ")
    try:
        data = yaml.load(text, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        raise FileError("invalid_yaml", path, mark and mark.line + 1, f"This is not YAML. {fix}") from None
    if not isinstance(data, dict):
        raise FileError("bad_setting", path, 1, f"This is not a list of settings. {fix}")
    return {
        name.lower(): ",".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in data.items()
    }
