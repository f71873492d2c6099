"""What the commands give back."""

from __future__ import annotations

import html
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._core import form

if TYPE_CHECKING:
    import pandas

    from ._core import Findings


def _in_frame(page: str) -> str | None:
    """Keeps a page's scripts and styles apart from the notebook's."""
    if not page:
        return None
    return (
        '<iframe sandbox="allow-scripts allow-downloads" width="100%" height="800" '
        f'style="border: 0" srcdoc="{html.escape(page)}"></iframe>'
    )


class Result(Mapping[str, Any]):
    """What `--json` prints, as a mapping. It prints as the command's own summary."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        return form(self._findings, "text")

    def _repr_html_(self) -> str | None:
        return _in_frame(form(self._findings, "page"))

    def json(self) -> str:
        """The text of result.json."""
        return form(self._findings, "json")

    @property
    def layers(self) -> pandas.DataFrame:
        """A row for each layer. Nested keys have dots: `breakdown.memory`."""
        return self._table("layers")

    @property
    def groups(self) -> pandas.DataFrame:
        """The layers added up by their place in the model, the costliest first."""
        return self._table("groups")

    @cached_property
    def _figures(self) -> dict[str, Any]:
        return dict(json.loads(self.json()))

    def _table(self, key: str) -> pandas.DataFrame:
        import pandas

        return pandas.json_normalize(self[key])


class SweepResult:
    """A sweep's results.csv as `table`, which is empty while other shards have points left."""

    def __init__(self, findings: Findings, folder: Path) -> None:
        import pandas

        results, page = folder / "results.csv", folder / "report.html"
        self._text = form(findings, "text")
        self._page = page.read_text(encoding="utf-8") if page.exists() else ""
        self.table = pandas.read_csv(results) if results.exists() else pandas.DataFrame()

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str | None:
        return _in_frame(self._page)
