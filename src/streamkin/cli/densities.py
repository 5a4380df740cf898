"""The options of the density paper, as a part of the `Alike` bundle."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Annotated, Any

from typer import Option

from streamkin.errors import InputError

_option = partial(Option, rich_help_panel="Density as in its paper", show_default=False)


@dataclass(kw_only=True)
class Probing:
    granularity: Annotated[int | None, _option(help="L + 1 even probes a channel.", metavar="L")] = None
    bounds: Annotated[
        list[str] | None, _option(help="The grid's range. Repeat it by channel.", metavar="[COL=]LOW:HIGH")
    ] = None
    bandwidth: Annotated[
        list[str] | None, _option(help="The kernel's deviation. Repeat it by channel.", metavar="[COL=]H")
    ] = None
    kernel: Annotated[str | None, _option(help="gaussian or epanechnikov.", metavar="NAME")] = None
    estimator: Annotated[str | None, _option(help="binned or localized.", metavar="NAME")] = None
    radius: Annotated[float | None, _option(help="Localized: reach in bandwidths (4).", metavar="D")] = None
    distance: Annotated[
        str | None, _option(help="hellinger or l2. For Trend: shape, dpla or unit-dpla.", metavar="NAME")
    ] = None
    window_readings: Annotated[
        int | None, _option(help="Forget by windows of so many readings, not by a half-life.", metavar="N")
    ] = None
    drift_by: Annotated[
        str | None,
        _option(help="Report drift by each window, or by its densest regions.", metavar="window|regions"),
    ] = None
    regions: Annotated[int | None, _option(help="The densest regions to follow (3).", metavar="K")] = None

    def probing(self) -> dict[str, Any]:
        """The options that were given, by their own names."""
        given = {each.name: getattr(self, each.name) for each in fields(Probing)}
        return {name: value for name, value in given.items() if value not in (None, [])}

    def density_settings(self, *, drift: bool) -> dict[str, Any]:
        """The same, as Density takes them."""
        given = self.probing()
        given |= {name: _by_channel(name, given[name]) for name in ("bounds", "bandwidth") if name in given}
        return {"drift": given.pop("drift_by", drift), **given}


def _by_channel(name: str, texts: list[str]) -> object:
    values = {}
    for channel, _, text in (each.rpartition("=") for each in texts):
        try:
            numbers = tuple(map(float, text.split(":")))
        except ValueError:
            raise InputError(f"--{name} takes numbers, and {text!r} is not one.") from None
        values[channel] = numbers if len(numbers) > 1 else numbers[0]
    if len(texts) > len(values) or ("" in values and len(values) > 1):
        raise InputError(f"Give --{name} once for all channels, or once for each, as in --{name} COL=...")
    return values.get("", values)
