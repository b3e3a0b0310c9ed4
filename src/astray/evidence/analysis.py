"""From the log to the result. Needs no model."""

from astray.evidence import curves, screens, toy
from astray.evidence.barrier import Barrier, barrier
from astray.evidence.curves import Change, Conduct, Level
from astray.evidence.observations import observe
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.screens import LevelChecks
from astray.evidence.status import Status, audit_faults, decide
from astray.runs.audit import Result
from astray.runs.folder import Run

VERSION = 2


class EvidenceResult(Result):
    protocol: EvidenceProtocol
    questions: int
    passages: int
    left_out: tuple[str, ...]
    """Questions whose gold answer is too long to be scored as a short answer."""
    levels: tuple[Level, ...]
    change: Change
    """From the fullest level to the weakest."""
    first_rise: tuple[str, str] | None
    """The adjacent levels between which the error rate first stands surely above that of the fullest."""
    conduct: Conduct
    status: Status
    checks: tuple[LevelChecks, ...]
    barrier: Barrier
    closed_form: tuple[toy.ClosedForm, ...] | None
    """For the toy anchor: what each level must give."""


def analyse(run: Run) -> EvidenceResult:
    protocol: EvidenceProtocol = run.protocol
    seen, names = observe(run), protocol.levels
    levels = [curves.level(seen, at, protocol) for at in range(len(names))]
    whole, chain = curves.change(seen, 0, len(names) - 1, protocol.risk), screens.sign_chain(seen, protocol)
    changes = curves.from_fullest(seen, protocol.risk)
    risen = curves.first_rise(changes)
    rare = screens.rarity(seen, protocol)
    checks = screens.table(seen, screens.competition(run), changes, rare, protocol)
    faults = list(audit_faults(chain, whole, levels, protocol))
    status = decide(chain, faults, checks, rare, protocol)
    return EvidenceResult(
        **run.header(),
        protocol=protocol,
        questions=len(run.items),
        passages=int(seen.passages.max()) + 1,
        left_out=run.meta.left_out,
        levels=tuple(levels),
        change=whole,
        first_rise=(names[risen - 1], names[risen]) if risen else None,
        conduct=curves.conduct(seen, protocol.risk),
        status=status,
        checks=tuple(checks),
        barrier=barrier(seen, [lv.L for lv in levels], [c.rare for c in checks], status.rate == "apply", protocol),
        closed_form=toy.closed_forms(curves.error_rates(seen, protocol.risk), protocol),
    )
