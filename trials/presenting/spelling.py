"""Values as a reader wants them, in the terminal and on the page."""

from typing import Any


def spell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {spell(entry)}" for key, entry in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(spell, value)) or "none"
    if value is None or value != value:
        return "none"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:.3g}"
