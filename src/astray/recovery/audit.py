"""The recovery audit's parts, put together."""

from astray.answers import labels
from astray.inputs.items import Question
from astray.recovery import analysis, cases, log, present
from astray.recovery.decisions import DECISIONS
from astray.recovery.protocol import RecoveryProtocol
from astray.runs.audit import Audit

RECOVERY = Audit(
    name="recovery",
    methods={"analysis": analysis.VERSION, "labeller": labels.VERSION},
    protocol=RecoveryProtocol,
    item=Question,
    log_row=log.LogRow,
    analyse=analysis.analyse,
    recheck=log.recheck,
    tables=present.tables,
    summarise=present.summarise,
    illustrate=cases.illustrate,
    decisions=DECISIONS,
)
