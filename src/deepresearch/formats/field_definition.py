"""What one field's keys mean."""

from __future__ import annotations

import re

from deepresearch.base.clock import parse_span
from deepresearch.base.errors import UsageError, did_you_mean
from deepresearch.formats.keys import KnownKeys, PlanMapping, as_name, folded
from deepresearch.formats.yaml_file import text_of
from deepresearch.model.plan import DETAIL_LEVELS, FACT_TYPES, FIELD_TYPES, PRIMARY, Field

# A group of fields may set these for all of them.
INHERITED = ("required is_required mandatory", "sources", "module modules", "max_age", "manual")
LEVEL = "detail_level detail 详细程度"
FIELD_KEYS = KnownKeys(
    enforced=(
        "name field_name field 名称 字段 字段名 字段名称",
        "type data_type",
        "options enum",
        "unit units",
        "judgement judgment",
        "from",
        *INHERITED,
    ),
    other=(
        "description desc definition question prompt note notes hint 描述 说明",
        "category group",
        LEVEL,
        "id key",
        "label title",
        "values choices allowed_values",
    ),
)
_OTHER_TYPES = {
    "text": "string str object dict map mapping json any markdown paragraph freetext longtext table "
    "文本 字符串 对象",
    "number": "integer int float double decimal numeric percent percentage 数字 数值 整数",
    "money": "currency",
    "date": "datetime timestamp year 日期",
    "version": "semver",
    "boolean": "bool 布尔 布尔值",
    "enum": "choice select categorical 枚举",
    "list": "array set tags multiselect 列表 数组",
    "url": "uri link 链接",
}
_TYPES = {name: ours for ours in FIELD_TYPES for name in (ours, *_OTHER_TYPES.get(ours, "").split())}
_OTHER_LEVELS = {
    "brief": "short concise minimal low 极简 简要 简短 極簡 簡要",
    "moderate": "medium standard normal 标准 适中 中等 標準",
    "detailed": "long full high deep comprehensive 详细 詳細",
}
_LEVELS = {name: ours for ours, names in _OTHER_LEVELS.items() for name in names.split()}


def read_field(entry: PlanMapping, name: str, category: str, groups: tuple[PlanMapping, ...]) -> Field:
    """`groups` are those that contain the field, innermost first."""

    def source_of(key: str) -> PlanMapping:
        return next((mapping for mapping in (entry, *groups) if key in mapping), entry)

    for key, line, value in entry.unknown:
        if folded(key) == "sites" or ("source" in folded(key) and text_of(value).lower() == PRIMARY):
            entry.report(
                "sources", "unknown_key", f'A field has no key "{key}". Did you mean "sources"?', line
            )
    kind, options = _type(entry)
    fact = _fact(entry)
    if fact:
        kind = _type_for_fact(entry, fact, kind)
    return Field(
        name=as_name(name),
        description=entry.text("description") or entry.text("label"),
        category=as_name(entry.text("category")) or category,
        type=kind,
        unit=as_name(entry.text("unit")),
        options=options,
        required=source_of("required").switch("required"),
        detail_level=_detail_level(source_of("detail_level")),
        judgement=entry.switch("judgement"),
        sources=_sources(source_of("sources")),
        module=as_name(source_of("module").text("module")),
        max_age=_max_age(source_of("max_age")),
        fact=fact,
        label=as_name(entry.text("label")),
        described_by_label=bool(entry.text("label")) and not entry.text("description"),
        manual=source_of("manual").switch("manual"),
        line=entry.line,
    )


def _fact(entry: PlanMapping) -> str:
    """Return the fact that `from` names. A field with none, or with a wrong one, is left to an agent."""
    written = entry.text("from")
    fact = entry.keyword("from").replace("license", "licence")
    if not fact or fact in FACT_TYPES:
        return fact
    hint = did_you_mean(fact, FACT_TYPES)
    problem = f'"from" can\'t be "{written}".{hint} Use one of {", ".join(FACT_TYPES)}.'
    # Other tools' plans use this key for a note on where to look, which must not stop their research.
    is_meant_as_fact = any(word in fact for word in ("repo.", "package.")) or any(
        re.search(rf"(^|[._]){name.partition('.')[2]}$", fact) for name in FACT_TYPES
    )
    entry.findings.add(
        "error" if is_meant_as_fact else "warning", "unknown_from", entry.line_of("from"), problem
    )
    return ""


def _type_for_fact(entry: PlanMapping, fact: str, kind: str) -> str:
    """A field with no type takes its fact's. One with a type must be able to hold the fact."""
    natural = FACT_TYPES[fact]
    if entry.switch("judgement"):
        entry.report("from", "bad_value", f'{fact} is a fact, not a judgement. Delete "judgement" or "from".')
    if kind == "text":
        return kind if entry.text("type") else natural
    if kind != natural and not (natural == "text" and kind in ("enum", "list")):
        entry.report(
            "from", "bad_value", f'{fact} can\'t fill a field of type {kind}. Write "type: {natural}".'
        )
    return kind


def _type(entry: PlanMapping) -> tuple[str, tuple[str, ...]]:
    written = entry.keyword("type")
    kinds = {_our_type(part) for part in re.split(r"[|/;]| or ", written)} if written else {"text"}
    kinds.discard("null")
    if None in kinds:
        hint = did_you_mean(written, FIELD_TYPES)
        entry.report(
            "type", "unknown_type", f'There is no type "{written}".{hint} Use {", ".join(FIELD_TYPES)}.'
        )
    only_kind = kinds.pop() if len(kinds) == 1 else None
    kind = only_kind or "text"
    options = entry.texts("options") or (entry.texts("values") if kind == "enum" else ())
    if kind == "enum" and not options:
        entry.report("type", "missing_options", 'An enum needs its choices. Add "options: [a, b, other]".')
        return "text", ()
    if options and kind not in ("text", "enum", "list"):
        entry.report("options", "bad_value", f"A {kind} has no options. Delete them, or make the type enum.")
        return kind, ()
    if options and kind == "text":
        return "enum", options
    return kind, options


def _our_type(written: str) -> str | None:
    """Read `integer`, `list[str]`, `short_text`, `array of objects` and the like. None is unknown."""
    if written.strip() in ("null", "none"):
        return "null"
    if written.strip().endswith("[]"):
        return "list"
    joined = re.sub(r"[\s_-]", "", written)
    head = re.split(r"[\[<(?]|[ _]of[ _]", written)[0].strip()
    return _TYPES.get(joined) or _TYPES.get(re.split(r"[ _-]", head)[-1])


def _detail_level(entry: PlanMapping) -> str:
    other = _LEVELS.get(entry.keyword("detail_level"))
    return other or entry.choice("detail_level", DETAIL_LEVELS, "moderate")


def _sources(entry: PlanMapping) -> tuple[str, ...]:
    words = [PRIMARY if word.lower() == PRIMARY else word for word in entry.texts("sources")]
    if [word.lower() for word in words] == ["any"]:
        return ()
    sources = tuple(word for word in words if word == PRIMARY or entry.accepts_site("sources", word))
    for word in (word for word in words if word not in sources):
        problem = (
            f'"{word}" is not a source.{did_you_mean(word, [PRIMARY])} '
            "Write primary, or a list of sites such as [docs.acme.example]."
        )
        entry.report("sources", "bad_sources", problem)
    return sources


def _max_age(entry: PlanMapping) -> str:
    if span := entry.text("max_age"):
        try:
            parse_span(span)
        except UsageError as error:
            entry.report("max_age", error.code, error.message)
            return ""
    return span
