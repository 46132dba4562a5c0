"""A methods paragraph, every sentence of which is read from the fit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from bayesrace.bayesian import BayesianFit
from bayesrace.custom.definition import OwnAccumulator
from bayesrace.data import Trials
from bayesrace.errors import count, listing
from bayesrace.maximised import MaximisedFit
from bayesrace.ml.steps import INTERACTIONS
from bayesrace.model.describing import ABSENT, NOTHING_FIXED, TAPER, Assumption
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.report.references import Bibliography, Reference
from bayesrace.report.subject import Subject

CRITERIA = {
    "loo": "Pareto-smoothed leave-one-trial-out cross-validation",
    "waic": "the widely applicable information criterion",
    "kfold": "K-fold cross-validation over trials",
    "bayes_factor": "their marginal likelihoods, estimated by bridge sampling",
    "aic": "Akaike's information criterion",
    "bic": "the Bayesian information criterion",
}
# Names that are spelled otherwise in a sentence.
_IN_PROSE = {
    "lba": "linear ballistic",
    "later": "LATER",
    "wald": "Wald",
    "redundant": "redundant-signals",
    "lapse": "lapses",
    "omission": "omissions",
    "settled": "settled channels",
}
# These have sentences of their own.
_SPELLED_OUT = ("architecture", "accumulator", "pooling", "covariance", "fixed")


@dataclass(frozen=True)
class Methods:
    text: str
    references: list[Reference]

    @classmethod
    def of(cls, subject: Subject, ranking: pd.DataFrame | None) -> "Methods":
        fit, sources = subject.fit, Bibliography()
        sentences = [*_data(subject), *_no_responses(fit.trials), *_model(subject, sources)]
        if isinstance(fit, BayesianFit):
            sentences += [*_priors(subject), *_sampling(fit, sources), *_convergence(fit, sources)]
        else:
            sentences += _search(fit, sources)
        if ranking is not None:
            sentences += _comparison(ranking, sources)
        versions = fit.versions
        sentences.append(
            f"The fit used bayesrace {versions['bayesrace']} on Python {versions['Python']}, with "
            f"seed {fit.seed}."
        )
        return cls(" ".join(sentences), sources.references)


def _spelled(name: str) -> str:
    return _IN_PROSE.get(name, name)


def _series(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _counts(pairs: Iterable[tuple[str, int]]) -> str:
    return "; ".join(f"{number:,} {reason}" for reason, number in pairs)


def _data(subject: Subject) -> Iterator[str]:
    trials = subject.fit.trials
    yield f"We analysed {subject.extent}."
    if trials.exclusions:
        total = sum(number for _, number in trials.exclusions)
        yield f"Before that, we left out {count(total, 'row')} ({_counts(trials.exclusions)})."
    if trials.window is not None:
        low, high = trials.window
        span = f"from {low:g} to {high:g} s" if high < float("inf") else f"of {low:g} s or more"
        yield f"Only response times {span} were kept, and the likelihood was renormalised to match."
    if trials.channels:
        rules = [str(rule) for rule in trials.frame["rule"].unique().sort_values()]
        yield (
            f"The channels were {_series(trials.channels)}, under the {_series(rules)} "
            f"rule{'s' * (len(rules) > 1)}."
        )
    for channel, column in trials.onsets:
        yield f"The {channel} channel started late by each trial's {column}."


def _no_responses(trials: Trials) -> Iterator[str]:
    if trials.recoded:
        yield f"Some trials were read as having no response ({_counts(trials.recoded)})."
    if trials.withheld is not None:
        yield f'The response "{trials.withheld}" was given by not responding.'
    if isinstance(trials.deadline, str):
        when = f"by its own deadline ({trials.deadline})"
    else:
        when = "at all" if trials.deadline is None else f"by the deadline of {trials.deadline:g} s"
    if silent := int(trials.frame["response"].isna().sum()):
        yield (
            f"Each trial without a response ({silent:,} in all) contributed the probability of no "
            f"overt response {when}."
        )
    elif trials.deadline is not None:
        yield f"Every trial analysed had a response {when}."


def _model(subject: Subject, sources: Bibliography) -> Iterator[str]:
    assumptions = subject.assumptions
    architecture, wiring = assumptions["architecture"]
    yield (
        f"We modelled the trials with the {_spelled(architecture)} architecture "
        f"({sources.cite(architecture, wiring)}) and "
        f"{_accumulators(assumptions['accumulator'], sources)}."
    )
    if further := [
        f"{_spelled(topic)} ({sources.cite(topic, each.meaning)})"
        for topic, each in assumptions.items()
        if topic not in _SPELLED_OUT and each != ABSENT
    ]:
        yield f"The model also included {_series(further)}."
    if assumptions["lapse"] != ABSENT and subject.fit.trials.withheld is not None:
        yield "A guess was always an overt response."
    design = subject.design
    formulas = (f"{each.formula} ({each.parameter.meaning})" for each in design.free.values())
    yield f"Its free parameters followed the formulas {_series(formulas)}."
    if assumptions["fixed"] != NOTHING_FIXED:
        yield f"We fixed {assumptions['fixed']}."


def _accumulators(accumulator: Assumption, sources: Bibliography) -> str:
    name, rates = accumulator
    if isinstance(ACCUMULATORS[name], OwnAccumulator):
        # Its name is the user's, and may be spelled like something that has a source.
        return f'accumulators of our own definition ("{name}")'
    return f"{_spelled(name)} accumulators ({sources.cite(name, rates)})"


def _priors(subject: Subject) -> Iterator[str]:
    pooling, meaning = subject.assumptions["pooling"]
    name = "no" if pooling == "none" else pooling
    yield f"We used {name} pooling: {meaning.removesuffix(' (if 2 or more)')}."
    spread = ""
    if pooling == "partial":
        covariance, meaning = subject.assumptions["covariance"]
        yield f"The covariance was {covariance}: {meaning}."
        spread = ", and the SDs between participants had gamma priors"
    yield f"Coefficients had normal priors on the link scale{spread} (see the table of priors)."
    if subject.hierarchy and subject.hierarchy.taper:
        yield f"The priors were tapered: {TAPER}."
    priors = subject.fit.model.all_priors
    if scaled := [name for name in subject.design.free if priors[name].relative]:
        median = subject.fit.trials.frame["rt"].median()
        yield f"The priors of {_series(scaled)} were scaled to the median RT, {median:.3g} s."


def _sampling(fit: BayesianFit, sources: Bibliography) -> Iterator[str]:
    stats, versions = fit.datatree["sample_stats"], fit.versions
    yield (
        f"After a pilot run and warm-up, we drew {stats.sizes['chain']} chains of "
        f"{stats.sizes['draw']:,} draws with the No-U-Turn sampler ({sources.cite('nuts')}) of "
        f"nutpie {versions['nutpie']} ({sources.cite('nutpie')}), from a model built in PyMC "
        f"{versions['PyMC']} ({sources.cite('pymc')})."
    )
    if error := fit.diagnostics.likelihood_error:
        yield (
            "For speed, the sampler summed over each cell's trials by Gaussian quadrature; checked "
            f"against the exact log-likelihood on posterior draws, the error's SD was {error:.1g}."
        )


def _convergence(fit: BayesianFit, sources: Bibliography) -> Iterator[str]:
    found = fit.diagnostics
    verdict = "converged" if found.converged else "did NOT converge"
    yield (
        f"The fit {verdict}: over all parameters, the largest R-hat was {found.max_r_hat:.3f} and "
        f"the smallest effective sample sizes were {found.min_ess_bulk:,.0f} (bulk) and "
        f"{found.min_ess_tail:,.0f} (tail; {sources.cite('r-hat')}), and {found.divergences:,} of "
        f"{found.n_draws:,} transitions diverged."
    )
    yield "We report posterior means and 95% equal-tailed intervals."


def _search(fit: MaximisedFit, sources: Bibliography) -> Iterator[str]:
    yield (
        f"We maximised each participant's likelihood separately{' and in two steps' * fit.two_step}"
        f", by Newton's method from {count(int(fit.estimates.attrs['starts']), 'starting point')}, "
        f"with {count(fit.parameters, 'parameter')} in all."
    )
    if fit.two_step:
        late = listing(name for name in INTERACTIONS if name in fit.design.free)
        yield (
            f"Trials with several signals served only for the interaction parameters ({late}), "
            "with all others held at their estimates from the remaining trials "
            f"({sources.cite('two steps')})."
        )
    if distorted := fit.diagnostics.distorted:
        yield (
            f"The second step's estimates are NOT sound for {_series(distorted)}, some of whose "
            "trials look like guesses or omissions."
        )
    if failed := fit.diagnostics.failed:
        yield f"The search did NOT converge for {_series(failed)}."
    else:
        yield "Every search ended at a maximum."


def _comparison(ranking: pd.DataFrame, sources: Bibliography) -> Iterator[str]:
    criterion, weight = ranking.attrs["criterion"], ranking.attrs["weight"]
    if criterion == "bayes_factor":
        weights = "equal prior probabilities"
    else:
        source = sources.cite(weight)
        weights = f"{weight} weights{f' ({source})' if source else ''}"
    yield (
        f"We compared {len(ranking)} models ({_series(map(str, ranking.index))}) by "
        f"{CRITERIA[criterion]} ({sources.cite(criterion)}), with {weights}."
    )
    if criterion == "bayes_factor":
        error = ranking["mcse"].max()
        yield f"The Monte Carlo error of each log marginal likelihood was at most {error:.2g}."
    if criterion == "loo" and (most := int(ranking["high_k"].max())):
        yield f"In each model, at most {count(most, 'trial')} had too high a Pareto k."
    if failed := list(map(str, ranking.index[~ranking["converged"]])):
        yield f"That comparison is unsound, because {_series(failed)} did NOT converge."
