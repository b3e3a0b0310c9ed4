"""A dry run: how the data was understood, what would be sent, and how much."""

from typing import Any

from astray.base import Record
from astray.report.summary import Remark, Summary, Table, counted
from astray.runs.crew import Solo
from astray.runs.job import Job


class Preview(Record):
    audit: str
    protocol: dict[str, Any]
    fields: dict[str, str]
    """The data's format, and the column that each field was read from."""
    items: int
    left_out: tuple[str, ...]
    prompts: int
    prompt_tokens: int
    longest_prompt: int
    context_window: int | None
    work: str
    notices: tuple[str, ...]
    first_item: tuple[dict[str, Any], ...]
    """Its prompts, as prompts.jsonl would hold them."""

    def summary(self) -> Summary:
        window = f", of the {self.context_window:,} that the model reads" if self.context_window else ""
        left_out = f"Left out: {counted(len(self.left_out), 'item')}, such as {', '.join(self.left_out[:3])}."
        rows = self.first_item
        shown = [rows[at] for at in sorted({0, len(rows) // 2, len(rows) - 1})]
        others = f"The first item has {len(rows):,} prompts in all; --json lists them."
        return Summary(
            title=f"Dry run of the {self.audit} audit of {self.protocol['model']['name']}",
            finding=(
                f"It would send {counted(self.prompts, 'prompt')} for {counted(self.items, 'item')}: "
                f"{'about ' * bool(self.protocol['model']['server'])}{self.prompt_tokens:,} tokens, "
                f"and at most {self.longest_prompt:,} in one{window}. "
                f"For each prompt, {self.work}."
            ),
            tables=[Table("The data", ["field", "read as"], [*self.fields.items()])] if self.fields else [],
            remarks=[
                *map(Remark, [*self.notices, *[left_out] * bool(self.left_out)]),
                *(Remark(f"The prompt for {_place(row)}:", quote=row["prompt"]) for row in shown),
                *[Remark(others)] * (len(shown) < len(rows)),
            ],
            figures=[],
        )


def preview(job: Job) -> Preview:
    """Every item's prompts are made, so whatever the run would refuse is refused here."""
    assert isinstance(job.crew, Solo)
    assert job.crew.model is not None
    meter, model = job.crew.meter, job.crew.model
    rows = (row for item in job.items for row in meter.prompts(meter.prepare(item)))
    lengths = [row["prompt_tokens"] or len(model.tokenizer.spans(row["prompt"])) for row in rows]
    return Preview(
        audit=job.audit.name,
        protocol=job.protocol.model_dump(mode="json"),
        fields=job.fields(),
        items=len(job.items),
        left_out=job.left_out,
        prompts=len(lengths),
        prompt_tokens=sum(lengths),
        longest_prompt=max(lengths),
        context_window=model.context_window,
        work=job.protocol.work(),
        notices=job.notices,
        first_item=tuple(meter.prompts(meter.prepare(job.items[0]))),
    )


def _place(row: dict[str, Any]) -> str:
    return ", ".join(f"{name} {row[name]}" for name in ("item", "L", "condition", "distance") if name in row)
