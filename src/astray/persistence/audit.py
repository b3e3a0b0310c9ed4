"""The persistence audit's parts, put together."""

from astray.persistence import analysis, cases, log, present
from astray.persistence.decisions import DECISIONS
from astray.persistence.protocol import Opening, PersistenceProtocol
from astray.runs.audit import Audit

PERSISTENCE = Audit(
    name="persistence",
    methods={"analysis": analysis.VERSION},
    protocol=PersistenceProtocol,
    item=Opening,
    log_row=log.LogRow,
    analyse=analysis.analyse,
    recheck=log.recheck,
    tables=present.tables,
    summarise=present.summarise,
    illustrate=cases.illustrate,
    decisions=DECISIONS,
)
