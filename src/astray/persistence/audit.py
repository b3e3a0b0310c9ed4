"""The persistence audit's parts, put together."""

from astray.inputs.items import Prompt
from astray.persistence import analysis, present
from astray.persistence.protocol import PersistenceProtocol
from astray.runs.audit import Audit

PERSISTENCE = Audit(
    name="persistence",
    methods={"analysis": analysis.VERSION},
    protocol=PersistenceProtocol,
    item=Prompt,
    log_row=analysis.LogRow,
    analyse=analysis.analyse,
    recheck=analysis.recheck,
    tables=present.tables,
    summarise=present.summarise,
)
