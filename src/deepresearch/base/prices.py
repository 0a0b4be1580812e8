"""What a price looks like in a line of text. `gate.amounts` is what reads its value and currency."""

from __future__ import annotations

import re

CURRENCY_SIGNS = "$€£¥₹₩₽₺₪"
CURRENCY = (
    rf"(?:[{CURRENCY_SIGNS}]|\b(?:USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF"
    r"|RON|ZAR|[Ee]uros?|kr|zł|Kč|lei|Ft|руб)\b)"
)
_FIGURE = r"\d[\d.,]{0,20}+"
# Apart from a figure, 元 and 円 are parts of ordinary words.
PRICE = re.compile(rf"{CURRENCY} ?{_FIGURE}|{_FIGURE} ?(?:{CURRENCY}|[元円]|(?i:usd|eur|gbp)\b)")
