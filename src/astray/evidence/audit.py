"""The evidence audit's parts, put together."""

from astray.answers import labels
from astray.evidence import analysis, cases, log, present
from astray.evidence.decisions import DECISIONS
from astray.evidence.protocol import EvidenceProtocol
from astray.inputs.items import Question
from astray.runs.audit import Audit

EVIDENCE = Audit(
    name="evidence",
    methods={"analysis": analysis.VERSION, "labeller": labels.VERSION},
    protocol=EvidenceProtocol,
    item=Question,
    log_row=log.LogRow,
    analyse=analysis.analyse,
    recheck=log.recheck,
    tables=present.tables,
    summarise=present.summarise,
    illustrate=cases.illustrate,
    decisions=DECISIONS,
    fitted=("result.barrier.fits",),
)
