"""Reads a saved layout study, cost plan or autoscaling plan, to show it in a report page."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from gpuscale.capacity.autoscale.results import AutoscalePlan
from gpuscale.capacity.cost.results import CostPlan
from gpuscale.core.errors import InputError
from gpuscale.core.files.text import read_text
from gpuscale.studies.layout.results import LayoutStudy

Attachment = LayoutStudy | CostPlan | AutoscalePlan


def read_attachment(path: str | Path) -> Attachment:
    adapter: TypeAdapter[Attachment] = TypeAdapter(
        Annotated[Attachment, Field(discriminator="kind")]
    )
    try:
        return adapter.validate_json(read_text(path, "result", 2**26))
    except ValidationError:
        raise InputError(f"{path} is not the JSON output of layout, plan or autoscale.") from None
