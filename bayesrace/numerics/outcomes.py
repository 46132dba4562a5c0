"""A wiring's circuits: its architecture, within rule breaking, omissions, lapses and windows."""

from functools import reduce
from itertools import batched, product
from typing import Any

from bayesrace.numerics import circuits
from bayesrace.numerics.architectures import (
    Finish,
    Outcomes,
    Settled,
    by_rule,
    by_settled_rule,
    mixture,
    race,
)
from bayesrace.numerics.arrays import Indices
from bayesrace.numerics.circuits import FIRST_PROBABILITY, ONE, ZERO, Circuit, Term, record

_PAIR_MODES = {
    "OR": (circuits.FIRST_DENSITY, circuits.FIRST_SURVIVOR),
    "AND": (circuits.LAST_DENSITY, circuits.LAST_SURVIVOR),
}


class Recorder:
    """For each rule there are circuits for no response, each response and the window, in pairs.

    The second of a pair is for trials whose channels are all alike, and evaluates only one; or, if
    rates correlate, for trials with a lone signal. Partners come after all of those.
    """

    def __init__(self, wiring: Any) -> None:
        self.wiring = wiring
        self.chances = [x.name for x in wiring.probabilities for _ in range(wiring.width(x))]
        first_joint = FIRST_PROBABILITY + 2 * len(self.chances)
        self.first_racer = first_joint + wiring.n_joint
        self.joint = [Term(register) for register in range(first_joint, self.first_racer)]
        registers = range(self.first_racer, self.first_racer + 3 * len(wiring.racers))
        racers = [Finish(*map(Term, three)) for three in batched(registers, 3)]
        self.groups = list(batched(racers, wiring.n_responses))
        self.rules = wiring.rules if wiring.follows_rules else wiring.rules[:1]
        self.n_cases = 2 * len(self.rules) * (wiring.n_responses + 2)
        self.partners: list[Circuit] = []

    def record(self) -> Indices:
        found = [self._circuits(*case) for case in product(self.rules, (False, True))]
        cases = [x for pair in batched(found, 2) for both in zip(*pair, strict=True) for x in both]
        return record([*cases, *self.partners], self.first_racer, len(self.wiring.racers))

    def _circuits(self, rule: str, simple: bool) -> list[Circuit]:
        wiring, nothing = self.wiring, [Term(ZERO)] * self.wiring.n_responses
        process = self._process(rule, simple)
        # Only the process needs integrating. A guess has closed forms, and comes before t0 too.
        rates = self._attended(Outcomes(process.densities, Term(ZERO)), guessing=False).densities
        guess_only = self._attended(Outcomes(nothing, Term(ZERO)), omitting=False).undecided
        whole = self._attended(process)
        density, survivor = (circuits.SETTLED if wiring.settled else circuits.APART,) * 2
        if wiring.correlated and not simple:
            density, survivor = _PAIR_MODES[rule]

        unanswered, window = Circuit(whole.undecided, survivor), Circuit(Term(ZERO))
        if wiring.window:
            overt = Circuit(reduce(Term.__add__, (rates[i] for i in wiring.overt)), density)
            window = Circuit(guess_only, kind=circuits.BETWEEN, partner=self._partner(overt))
        if wiring.withheld is not None:
            partner = self._partner(Circuit(rates[wiring.withheld], density))
            unanswered = unanswered._replace(kind=circuits.UNTIL, partner=partner)
        elif wiring.window:
            window = unanswered._replace(kind=circuits.DROP, partner=self._partner(window))
        answers = list(whole.densities)
        if wiring.settled:
            answers = [
                Term(circuits.SAID_YES) * answers[0] + Term(circuits.SAID_NO) * answers[1]
            ] * 2
        return [unanswered, *(Circuit(each, density) for each in answers), window]

    def _partner(self, circuit: Circuit) -> int:
        self.partners.append(circuit)
        return self.n_cases + len(self.partners) - 1

    def _process(self, rule: str, simple: bool) -> Outcomes:
        wiring = self.wiring
        channels: list[Any] = self.groups[wiring.architecture == "coactive" :]
        alike = simple and not wiring.correlated
        channels = channels[:1] * len(channels) if alike else channels
        if wiring.settled:
            integrals = [self.joint[:2]] * len(channels) if alike else batched(self.joint, 2)
            followed = by_settled_rule(list(map(Settled.of, channels, integrals)), rule)
        elif wiring.correlated and not simple:
            followed = Outcomes(self.joint, self.joint[0])
        else:
            followed = by_rule(channels, rule) if wiring.follows_rules else race(self.groups[0])
        if not wiring.rule_breaking:
            return followed
        weights = self._chance("q")
        if len(channels) > 2:
            weights = [self._chance("q", channel)[0] for channel in range(len(channels))]
        alone = mixture(list(zip(weights, map(race, channels), strict=True)))
        return self._mix("p", followed, alone)

    def _attended(
        self, process: Outcomes, guessing: bool = True, omitting: bool = True
    ) -> Outcomes:
        """The process among omissions and guesses, either of which may be left out of the sum."""
        wiring = self.wiring
        nothing = Outcomes([Term(ZERO)] * wiring.n_responses, Term(ZERO))
        if wiring.omission:
            omitted = nothing._replace(undecided=Term(ONE)) if omitting else nothing
            process = self._mix("omission", omitted, process)
        if wiring.lapse:
            guess = Outcomes(
                [Term(circuits.GUESS)] * wiring.n_responses, Term(circuits.NO_GUESS_YET)
            )
            process = self._mix("lapse", guess if guessing else nothing, process)
        return process

    def _chance(self, name: str, offset: int = 0) -> list[Term]:
        register = FIRST_PROBABILITY + 2 * (self.chances.index(name) + offset)
        return [Term(register), Term(register + 1)]

    def _mix(self, name: str, chosen: Outcomes, otherwise: Outcomes) -> Outcomes:
        return mixture(list(zip(self._chance(name), (chosen, otherwise), strict=True)))
