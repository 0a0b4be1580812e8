"""Progress for people: plain lines, or a live table in a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.control import Control
from rich.progress_bar import ProgressBar
from rich.segment import SegmentLines
from rich.text import Text

from deepresearch.base.text import counted, dollars, one_line, printable
from deepresearch.runner.launch import Launch
from deepresearch.runner.monitor import RunEvent, RunMonitor, WorkingAgent

_STAGES = {
    "split": "Splitting the question",
    "follow_up": "Looking for questions that the findings raise",
    "research": "Researching",
    "review": "Reviewing",
    "write": "Writing the summary",
    "summary": "Criticising the summary",
    "edit": "Editing the summary",
}
_WIDE = 100
_NARROW = 56
# From the second column, since tmux takes erasing from the top corner as a page for its history.
_ERASE_BELOW = "\r \x1b[J\r"


@contextmanager
def watching(
    print_line: Callable[[str], None], print_json: Callable[[RunEvent], None] | None = None
) -> Iterator[RunMonitor]:
    """Yield a monitor whose events become JSON if that is asked for, or else a live table or plain lines."""

    def print_in_words(event: RunEvent) -> None:
        line = event_line(event)
        if line and "totals" in event:
            print_line(f"{line} [{', '.join(totals_parts(event['totals']))}]")
        elif line:
            print_line(line)

    console = Console(stderr=True)
    is_terminal = sys.stdout.isatty() and sys.stderr.isatty() and console.is_interactive
    if print_json or not is_terminal or console.legacy_windows:
        yield RunMonitor(print_json or print_in_words)
        return
    table = LiveTable(console)
    try:
        yield table.monitor
    finally:
        table.erase()


def event_line(event: RunEvent) -> str | None:
    """Return an event in words, or None for one that has none."""
    item = one_line(event.get("item", ""), 60)
    match event["event"]:
        case "start" if event["host"] == "none":
            return f"Running {event['run']} with no agent."
        case "start":
            return f"Running {event['run']} on {event['title']}, {event['workers']} at a time."
        case "warning":
            return f"warning: {event['message']}"
        case "screening":
            return str(event["message"])
        case "lookup":
            return f"{counted(len(event['filled']), 'cell')} looked up, with no agent."
        case "stage":
            return f"{_STAGES[event['stage']]}."
        case "launch":
            return f"{item}: started"
        case "action" if event["budget"]:
            return f"{item}: {event['action']} [{event['budget']}]"
        case "action":
            return f"{item}: {event['action']}"
        case "end":
            took, cause = _duration(event["usage"]["seconds"]), event["cause"]
            return f"{item}: stopped after {took}. {cause}" if cause else f"{item}: finished in {took}"
    return None


def totals_parts(totals: dict[str, Any]) -> list[str]:
    tokens, cost, unpriced = totals["tokens"], totals["cost_usd"], totals["unpriced"]
    parts = [f"{totals['cells_done']:,}/{totals['cells']:,} cells"]
    if totals["launches"]:
        parts.append("tokens unknown" if tokens is None else counted(tokens, "token"))
        if cost is None:
            parts.append("cost unknown")
        else:
            parts.append(f"at least {dollars(cost)}" if unpriced else dollars(cost))
    parts.append(_duration(totals["seconds"]))
    if totals["seconds_left"]:
        more = f" and {dollars(totals['cost_left_usd'])}" if totals["cost_left_usd"] else ""
        parts.append(f"about {_duration(totals['seconds_left'])}{more} to go")
    return parts


class LiveTable:
    """Events scroll by above a line for each working agent, and the totals.

    The cursor rests above the table. Rich's `Live` counts lines up from below it, and so leaves debris
    when a terminal is made narrower and wraps them.
    """

    def __init__(self, console: Console) -> None:
        self.console, self.monitor = console, RunMonitor(self._on_event, self._draw)

    def erase(self) -> None:
        self._show(Group())

    def _on_event(self, event: RunEvent) -> None:
        line = event_line(event)
        if line and event["event"] not in ("launch", "action"):  # The table shows those two.
            is_warning = event["event"] == "warning" or event.get("cause")
            self._draw(Text(printable(line), "yellow" if is_warning else ""))

    def _draw(self, *above: Text) -> None:
        lines = self.console.render_lines(Group(Text(), *self._parts(*self.console.size)), pad=False)
        self._show(Group(*above, SegmentLines(lines, new_lines=True), Control.move(y=-len(lines))))

    def _show(self, frame: Group) -> None:
        # A terminal that was closed must not keep the run from stopping in good order.
        with suppress(OSError):
            with self.console.capture() as drawn:
                self.console.print(frame, soft_wrap=True, end="")
            self.console.file.write(_ERASE_BELOW + drawn.get())  # In one piece, so that it doesn't flicker.
            self.console.file.flush()

    def _parts(self, width: int, height: int) -> Iterator[RenderableType]:
        agents, totals = list(self.monitor.agents.items()), self.monitor.totals()
        footer = _wrapped(totals_parts(asdict(totals)), width)
        room = max(1, height - len(footer) - 5)
        if agents:
            yield from _agent_lines(agents[:room], width)
        if len(agents) > room:
            yield Text(f"and {len(agents) - room} more", "dim")
        if totals.cells:
            yield ProgressBar(totals.cells, totals.cells_done, width=min(width, 60))
            yield Text()
        yield from (Text(line, no_wrap=True) for line in footer)


def _agent_lines(agents: list[tuple[Launch, WorkingAgent]], width: int) -> Iterator[Text]:
    """Unlike a table's rows, these end in no padding, which would wrap in a terminal made narrower."""
    names = [one_line(printable(launch.ticket.item)) for launch, _ in agents]
    budgets = [_budget(agent, width) for _, agent in agents]
    for (launch, agent), name, budget in zip(agents, names, budgets, strict=True):
        label, idle = Text(name, "bold"), time.monotonic() - launch.acted
        label.truncate(min(32, width // 4, max(map(cell_len, names))), overflow="ellipsis", pad=True)
        parts = [
            label,
            Text(budget.ljust(max(map(len, budgets))), "cyan"),
            Text(f"{_duration(idle):>5}{' ago' if width >= _WIDE else ''}", "yellow" if idle > 60 else "dim"),
            Text(_action(launch, agent)),
        ]
        yield Text(" " if width < _NARROW else "  ", no_wrap=True, overflow="ellipsis").join(parts)


def _action(launch: Launch, agent: WorkingAgent) -> str:
    if launch.stopped:
        return "stopping"
    if launch.error:
        return "waiting for the model's server"
    return agent.action.replace("https://", "").replace("http://", "")


def _budget(agent: WorkingAgent, width: int) -> str:
    attempt, limits = agent.attempt, agent.attempt.budget.limits
    if not agent.session.kind.has_budget:
        return ""
    if width >= _WIDE:
        return attempt.spent
    return f"{attempt.searches}/{limits.searches}s {attempt.fetches}/{limits.fetches}f"


def _wrapped(parts: list[str], width: int) -> list[str]:
    """Break lines between figures, never inside one."""
    lines = parts[:1]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) + 3 > width:
            lines.append(part)
        else:
            lines[-1] += f" · {part}"
    return lines


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
