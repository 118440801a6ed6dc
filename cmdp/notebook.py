"""How a chapter ties its prose to its results: quoted numbers, checked sentences and sliders."""

import os
import sys
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from io import BytesIO
from types import SimpleNamespace

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

# MyST-NB looks for the values of {glue:text} under this prefix, and leaves them off the page.
_GLUE = "application/papermill.record/"

_ON_INPUT = (
    "const frames = this.closest('.slider').querySelectorAll('img');"
    "frames.forEach((frame, i) => frame.hidden = i != this.value);"
    "this.nextElementSibling.value = frames[this.value].dataset.value;"
    "this.setAttribute('aria-valuetext', frames[this.value].dataset.value)"
)


# The settings that the prose describes, and the chapter's variables as they are now.
_settings = SimpleNamespace(shipped={}, current={})


def shipped(variables: Mapping[str, object], /, **values: object) -> None:
    """Tell `check` the values of the settings that the prose describes.

    Pass ``globals()`` as `variables`, so that a setting changed at any later time is noticed.
    """
    _settings.shipped = values
    _settings.current = variables


def check(condition: object, sentence: str, why: str = "") -> None:
    """Hold a `sentence` of the prose to the `condition` that makes it true.

    A false condition raises an AssertionError under the `shipped` settings, and wherever the
    environment variable ``CI`` is set. Under other settings, or in code copied out of its chapter,
    the sentence is printed, with `why` it may fail there, and the program goes on.
    """
    if condition:
        return
    changes = [
        f"{name} = {now!r} in place of {value!r}"
        for name, value in _settings.shipped.items()
        if repr(now := _settings.current.get(name)) != repr(value)
    ]
    if (_settings.shipped and not changes) or os.environ.get("CI"):
        raise AssertionError(f'The text says "{sentence}", but the results do not bear that out.')
    print(f'\nWith your settings, this no longer holds: "{sentence}"')
    if why:
        print(f"  Why that may be: {why}")
    print(f"  You set {', '.join(changes)}.\n" if changes else "")


def quote(**values: str) -> None:
    """Print formatted numbers, and keep each for the prose to cite by MyST's ``glue:text``."""
    ipython = sys.modules.get("IPython")
    if ipython and ipython.get_ipython():  # a script has no prose
        from IPython.display import display

        for name, text in values.items():
            # The empty HTML is for editors that complain of an output which they cannot show.
            record = {f"{_GLUE}text/plain": repr(text), "text/html": ""}
            display(record, raw=True, metadata={"scrapbook": {"name": name, "mime_prefix": _GLUE}})
    lines = "\n".join(f"{name} = {text}" for name, text in values.items())
    print(f"\n{lines}\n")


@dataclass(frozen=True, repr=False)
class Slider:
    """Pictures under a slider, and one of them as a still for where there is no HTML."""

    html: str
    still: bytes

    def _repr_html_(self) -> str:
        return self.html

    def _repr_png_(self) -> bytes:
        return self.still

    def __repr__(self) -> str:
        return "<a figure with a slider>"


def slider(
    draw: Callable[[float], Figure], values: Sequence[float], label: str, alt: str, start: int = 0
) -> Slider:
    """``draw(value)`` for each value, shown one at a time under a slider that needs no kernel."""
    frames = []
    for i, value in enumerate(values):
        picture = b64encode(_png(draw(value))).decode()
        hidden = "" if i == start else " hidden"
        frames.append(
            f'<img src="data:image/png;base64,{picture}" '
            f'alt="{escape(alt)} ({escape(label)} {value:g})" data-value="{value:g}"{hidden}>'
        )
    # Without autocomplete="off", Back would restore the handle but not its picture.
    html = (
        f'<div class="slider"><label>{escape(label)} <input type="range" min="0" '
        f'max="{len(values) - 1}" value="{start}" aria-valuetext="{values[start]:g}" '
        f'autocomplete="off" oninput="{_ON_INPUT}">'
        f"<output>{values[start]:g}</output></label><div>{''.join(frames)}</div></div>"
    )
    still = draw(values[start])
    still.text(0.5, 1.02, f"{label} {values[start]:g}", ha="center", parse_math=False)
    return Slider(html, _png(still, bbox_inches="tight"))


def _png(figure: Figure, bbox_inches: str | None = None) -> bytes:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=100, bbox_inches=bbox_inches)
    plt.close(figure)
    return picture.getvalue()
