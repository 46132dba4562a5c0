"""How racers combine into responses. An architecture knows no accumulator's formula.

The logical and coactive ones are equations 1-12 of Bushmakin, Eidels & Heathcote (2017).
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from bayesrace.numerics.circuits import ONE, Term

ARCHITECTURES = ("race", "logical", "coactive", "redundant")
RULES = ("AND", "OR", "XOR")
NO_RESPONSE = -1


class Finish(NamedTuple):
    """The time at which something fires: its density, distribution and survivor function."""

    f: Term
    F: Term
    S: Term


class Outcomes(NamedTuple):
    """At one time: each response's density, and the probability of none so far."""

    densities: Sequence[Term]
    undecided: Term


def _first_of(a: Finish, b: Finish) -> Finish:
    return Finish(a.f * b.S + b.f * a.S, a.F + a.S * b.F, a.S * b.S)


def _last_of(a: Finish, b: Finish) -> Finish:
    return Finish(a.f * b.F + b.f * a.F, a.F * b.F, a.S + a.F * b.S)


def _times(a: Term, b: Term) -> Term:
    return b if a == Term(ONE) else a if b == Term(ONE) else a * b


def race(finishes: Sequence[Finish]) -> Outcomes:
    # Running products from both ends keep the steps for all responses together linear.
    before, after = [Term(ONE)], [Term(ONE)]
    for first, last in zip(finishes, reversed(finishes), strict=True):
        before.append(_times(before[-1], first.S))
        after.insert(0, _times(after[0], last.S))
    others = map(_times, before, after[1:])
    return Outcomes(
        [_times(x.f, rest) for x, rest in zip(finishes, others, strict=True)], before[-1]
    )


def by_rule(channels: Sequence[Sequence[Finish]], rule: str) -> Outcomes:
    """Each channel has a yes racer, and may have a no racer, and neither stops the other."""
    combiners = (_first_of, _last_of) if rule == "OR" else (_last_of, _first_of)
    return race(list(map(reduce, combiners, zip(*channels, strict=True))))


class Settled(NamedTuple):
    """A channel whose first finisher settles it: on yes, on no, or not yet."""

    yes: Finish
    no: Finish
    open: Term

    @classmethod
    def of(cls, racers: Sequence[Finish], both_finished: Sequence[Term]) -> "Settled":
        """`both_finished` are the probabilities of that, with yes first and with no first."""
        yes, no = racers
        on_yes, on_no = yes.F * no.S + both_finished[0], no.F * yes.S + both_finished[1]
        neither = yes.S * no.S
        return cls(
            Finish(yes.f * no.S, on_yes, on_no + neither),
            Finish(no.f * yes.S, on_no, on_yes + neither),
            neither,
        )


def _either(a: Settled, b: Settled) -> Settled:
    still_open = a.open * b.yes.S + a.no.F * b.open
    return Settled(_first_of(a.yes, b.yes), _last_of(a.no, b.no), still_open)


def _mirrored(channel: Settled) -> Settled:
    return Settled(channel.no, channel.yes, channel.open)


def by_settled_rule(channels: Sequence[Settled], rule: str) -> Outcomes:
    """A response fires as soon as the settled channels determine it."""
    if rule == "XOR":
        a, b = channels
        differ = _last_of(a.yes, b.no).f + _last_of(a.no, b.yes).f
        agree = _last_of(a.yes, b.yes).f + _last_of(a.no, b.no).f
        return Outcomes([differ, agree], a.open + (a.yes.F + a.no.F) * b.open)
    if rule == "OR":
        whole = reduce(_either, channels)
    else:
        whole = _mirrored(reduce(_either, map(_mirrored, channels)))
    return Outcomes([whole.yes.f, whole.no.f], whole.open)


def mixture(parts: Sequence[tuple[Term, Outcomes]]) -> Outcomes:
    """From each part's probability and outcomes."""
    columns = zip(
        *([*outcomes.densities, outcomes.undecided] for _, outcomes in parts), strict=True
    )
    *densities, undecided = (
        reduce(Term.__add__, (chance * x for (chance, _), x in zip(parts, column, strict=True)))
        for column in columns
    )
    return Outcomes(densities, undecided)
