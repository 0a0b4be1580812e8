"""Creating and changing outline.yaml and fields.yaml."""

from deepresearch.runs.edit.create import create_run
from deepresearch.runs.edit.fields import add_fields, drop_field, rename_field
from deepresearch.runs.edit.items import add_items, drop_item, rename_item, update_item

__all__ = [
    "add_fields",
    "add_items",
    "create_run",
    "drop_field",
    "drop_item",
    "rename_field",
    "rename_item",
    "update_item",
]
