"""A JSON Schema for the paper's three artifacts, made from the classes that write them."""

from typing import Any

from pydantic import Field, create_model

from astray.evidence.curves import Level
from astray.evidence.log import LogRow
from astray.evidence.protocol import EvidenceProtocol
from astray.runs.folder import LOG, META, Meta
from astray.runs.tables import flat_fields


def artifacts() -> dict[str, Any]:
    meta = create_model("RunMeta", __base__=Meta, protocol=(EvidenceProtocol, ...))
    result: Any = create_model("ResultRow", **flat_fields(Level))
    run = create_model(
        "EvidenceRun",
        __doc__="Each CSV file is an array of its rows. An empty cell is null, and a list is JSON in one cell.",
        meta=(meta, Field(alias=META)),
        log=(list[LogRow], Field(alias=LOG)),
        results=(list[result], Field(alias="results.csv")),
    )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **run.model_json_schema()}
