"""From the log to the result. Needs no model."""

from collections.abc import Iterator, Sequence

from astray.evidence import curves, screens, toy
from astray.evidence.barrier import Barrier, barrier
from astray.evidence.curves import Change, Conduct, Level
from astray.evidence.observations import Observations, observe
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.screens import Chain, LevelChecks
from astray.evidence.status import Status, audit_faults, decide
from astray.runs.audit import Result
from astray.runs.folder import Run
from astray.stats.intervals import Floats

VERSION = 1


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
    whole, chain = chain_of(seen, protocol)
    from_fullest = [curves.change(seen, 0, at, protocol.alpha / (len(names) - 1)) for at in range(1, len(names))]
    risen = (at for at, change in enumerate(from_fullest) if change.error_rise and change.error_rise.above(0))
    checks = list(_checks(seen, levels, from_fullest, screens.competition(run), protocol))
    status = decide(chain, list(audit_faults(chain, whole, levels, protocol)), checks, protocol.thresholds.rare)
    return EvidenceResult(
        **run.header(),
        protocol=protocol,
        questions=len(run.items),
        passages=int(seen.passages.max()) + 1,
        left_out=run.meta.left_out,
        levels=tuple(levels),
        change=whole,
        first_rise=next(((names[at], names[at + 1]) for at in risen), None),
        conduct=curves.conduct(seen, protocol.alpha),
        status=status,
        checks=tuple(checks),
        barrier=barrier(seen, [lv.L for lv in levels], [c.rare for c in checks], status.rate == "apply", protocol),
        closed_form=tuple(toy.closed_form(lv, protocol) for lv in levels) if toy.has_closed_form(protocol) else None,
    )


def chain_of(seen: Observations, protocol: EvidenceProtocol) -> tuple[Change, Chain]:
    steps = len(protocol.levels) - 1
    whole = curves.change(seen, 0, steps, protocol.alpha)
    # A step can reverse in two ways: by its errors, or by its diagnostics.
    adjacent = [curves.change(seen, at, at + 1, protocol.alpha / (2 * steps)) for at in range(steps)]
    return whole, screens.sign_chain(whole, adjacent, protocol.thresholds)


def _checks(
    seen: Observations,
    levels: Sequence[Level],
    from_fullest: Sequence[Change],
    findings: dict[str, Floats],
    protocol: EvidenceProtocol,
) -> Iterator[LevelChecks]:
    limits = protocol.thresholds
    for at, level in enumerate(levels):
        found = {}
        for name, (surely, possibly) in findings.items():
            alpha = protocol.alpha / (len(levels) - (name != "prefix_switch"))
            found[name] = screens.screen(surely[:, at], possibly[:, at], seen.passages[:, 0], alpha, limits.tolerance)
        yield LevelChecks(
            level=level.name,
            **found,
            decoupling=screens.decoupling(from_fullest[at - 1], limits) if at else "not assessed",
            rare=level.p_err_high is not None and level.p_err_high <= limits.rare,
        )
