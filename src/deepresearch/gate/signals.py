"""Words and signs that say yes, no, not yet, no longer or only sometimes. Most are English."""

from __future__ import annotations

import re

from deepresearch.model.answers import NONE, UNLIMITED


def _words(pattern: str, signs: str = "(?!)") -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?:{pattern})(?!\w)|{signs}", re.IGNORECASE)


TICK = re.compile(r"[✓✔✅☑🟢]|\[x\]", re.IGNORECASE)
CROSS = re.compile(r"[✗✘❌✕✖☐🚫⛔🔴]|\[ \]")
# At the start of a table's cell, or as a whole clause.
PLAIN_YES = re.compile(r"\W*(?:yes|true|ja|oui|sí|included|supported|available)\b", re.IGNORECASE)
PLAIN_NO = re.compile(
    r"(?:.*: )?\W*(?:no|false|nein|non|none|n/a|off)\W*(?:\(.*)?$|\s*[-–—−×]\s*$", re.IGNORECASE
)
# These deny their whole clause.
NOT = _words(
    r"not(?! (?:only|just|need|require|have to|limited|cost))|cannot|never|neither|no longer|lacks?"
    r"|\w+n['’]t(?! (?:just|need|require|have to|cost|worry))|unsupported|unavailable|excluded"
    r"|no (?:\w+ )?(?:support|plans?|way)|nicht|pas|não|no (?:es|está|se|admite|incluye)|не",
    "不支持|不提供|不包含|暂不|非対応|できません|していません",
)
# A negation in a condition denies nothing: "requests that don't succeed are retried".
CONDITION = _words(r"(?:that|who|(?:if|when|unless) \w+) (?:(?:do|does|is|are|can) not|\w+n['’]t)")
# These deny only what follows them: "SSO at no extra cost" is a yes.
WITHOUT = _words(r"no|without|except|excluding|kein\w*|ohne|sans|sin")
NOT_YET = _words(
    r"planned|plan(?:s|ning) to|coming (?:soon|later|in|next)|(?<!as )soon|roadmap|upcoming|not yet|yet to"
    r"|wait ?list|todo|considering|will (?:launch|arrive|come|land|ship)|(?:in (?:the|a)|^) ?future"
    r"|working (?:on|towards?)|(?:in|under) (?:progress|development|consideration|the works)|proposed"
    r"|(?:will|to) be (?:added|available|supported|released)|(?:will|hope to|intend to) (?:add|support|ship)"
    r"|feature requests?|wish ?list|geplant|demnächst|bientôt|próximamente",
    "即将|计划中|予定",
)
NO_LONGER = _words(
    r"deprecat\w+|discontinued|(?:^|was |were |been |we |have )removed|removed in|shut down"
    r"|retired|sunset\w*|end[- ]of[- ]life|dropped|withdrawn|obsolete"
    r"|(?<!be )(?<!is )(?<!are )used to (?:be|have|offer|support)|veraltet|eingestellt",
    "已弃用|廃止",
)
# Headings under which a bare name is a thing that is missing.
MISSING = _words(r"limitations|non-goals|out of scope|missing")
LIMITED = _words(
    r"experimental\w*|beta|alpha|(?:in|public|private|technical|developer) preview|early access|add-on"
    r"|partial(?:ly)?|unofficial\w*|third-party (?:plugin|extension|package|library)|community[- ]\w+ plugin"
    r"|(?:enterprise|business|pro|premium|paid|cloud)(?: \w+)?[ -]only|only (?:available )?(?:on|in|for|with)"
)
_UNLIMITED = _words(
    r"unlimited|unmetered|uncapped|unbounded|unrestricted|limitless|infinite|any (?:number|size|amount)"
    r"|as (?:many|much|long)|(?:no|without|not|\w+n['’]t) (?:[\w-]+ ){0,3}(?:limit\w*|caps?|capped|maximum"
    r"|restrict\w+|quotas?)|forever|indefinite\w*|unbegrenzt\w*|illimit\w+|ilimitad\w+|onbeperkt"
    r"|безлимит\w*|неогранич\w+",
    "∞|♾|无限|無限|不限|無制限|무제한",
)
# Any negation, whatever it denies.
NEGATION = _words(
    r"no|none|not|\w+n['’]t|cannot|never|nothing|neither|nor|without|lack\w*"
    r"|nicht|kein\w*|ohne|pas|aucun\w*|sans|non(?!-)|não|niet|geen|sin|не|нет",
    "[不没无未]|ない|なし|ません|없|않",
)
_NOTHING = _words(r"zero|n/a|\w+-free", rf"{NEGATION.pattern}|{CROSS.pattern}|(?<=\| )[-–—](?!\S)")
# How a page says each word that a number or a price may be.
IN_PLACE_OF_A_FIGURE = {UNLIMITED: _UNLIMITED, NONE: _NOTHING}

_MOST = _words(r"max|maximum|most|largest|highest|up to")
_LEAST = _words(r"min(?= [a-z])|minimum|at least|smallest|fewest")
_BILLED_MONTHLY = _words(r"(?:billed|paid|paying) monthly|monthly billing|month[- ]to[- ]month")
_BILLED_YEARLY = _words(r"(?:billed|paid|paying) (?:annually|yearly)|(?:annual|yearly) (?:billing|contract)")
_PAIRS = (
    (_MOST, _LEAST),
    (_BILLED_MONTHLY, _BILLED_YEARLY),
    (_words("input"), _words("output")),
    (_words("uploads?"), _words("downloads?")),
)
# Where a field asks for the first, a figure that stands only with the second is another figure.
OPPOSITES = (*_PAIRS, *((second, first) for first, second in _PAIRS))
# What stands just before a figure that has been replaced, and the words of a field that asks for one.
REPLACED = re.compile(
    r"\b(?:previously|formerly|used to (?:be|cost)|instead of|(?:up|down) from|was(?=[^.]*\bnow\b)"
    r"|(?:raised|lowered|increased|reduced|cut|changed|rose|dropped|moved|switched|relicensed)\b[^.\d]{0,40}"
    r" from):? (?:[^\s\d]{0,3} ?(?=\d))?",
    re.IGNORECASE,
)
PAST = _words(r"was|were|did|previous\w*|former\w*|original\w*|before|old|earlier|list price|\d{4}")
