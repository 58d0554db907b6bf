"""Recognising units of concentration, in options and in headings."""

import re

LOG_S = "log mol/L"
CONVERTED = ", from "  # in a stated unit, comes between log mol/L and what the shots were given in
LOG = re.compile("log(?![iyu])", re.IGNORECASE)  # not "physiological" or "analogue"
MOLAR = (0, False)
_POWERS = {"": 0, "m": -3, "u": -6, "n": -9, "l": 0, "dm": 0, "dl": -1, "100ml": -1, "ml": -3, "cm": -3}


def concentrations(text: str) -> set[tuple[int, bool]]:
    """The units that ``text`` names, each as a power of ten times g/L or mol/L, and whether it is by mass."""
    text = text.casefold().replace("μ", "u").replace("100 m", "100m")
    text = re.sub(r"(?<![a-z\d.])[\d.]+ ?[mun]m(?![a-z])", "", text)  # "in 50 mM buffer" is a condition
    text = re.sub(r"(?<![a-z])([mun])m(?![a-z])|(?<=[(\[])m(?=[)\]])", r"\1mol/l", text)  # mM, µM, nM and (M)
    found = re.findall(r"(?<![a-z])([mun]?)(g|mol)(?:[ /_·]|per)*(100ml|[md]?l|[dc]m)(?![a-z])", text)
    return {(_POWERS[prefix] - _POWERS[volume], amount == "g") for prefix, amount, volume in found}
