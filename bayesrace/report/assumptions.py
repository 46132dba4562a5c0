"""What a model assumes for one set of trials, and its priors there."""

from dataclasses import replace

import pandas as pd

from bayesrace.design.design import Design
from bayesrace.model.describing import Assumption, assumptions_of, list_fixings
from bayesrace.model.priors import SD_SHAPE, Hierarchy
from bayesrace.model.specification import Specification

_BAYESIAN_TOPICS = ("pooling", "covariance")


def assumptions_in_force(
    model: Specification, design: Design, hierarchy: Hierarchy | None
) -> dict[str, Assumption]:
    """One participant cannot be pooled, and maximum likelihood has no `hierarchy` at all."""
    if hierarchy:
        covariance = "full" if hierarchy.correlated else "diagonal"
        model = replace(model, pooling=hierarchy.pooling, covariance=covariance)
    fixings = [fixing for each in design.parameters.values() for fixing in each.fixings]
    found = assumptions_of(model) | {"fixed": list_fixings(fixings)}
    return {
        topic: text for topic, text in found.items() if hierarchy or topic not in _BAYESIAN_TOPICS
    }


def parameter_table(design: Design, hierarchy: Hierarchy | None) -> pd.DataFrame:
    free = design.free.values()
    table = pd.DataFrame(
        {
            "formula": [str(each.formula) for each in free],
            "meaning": [each.parameter.meaning for each in free],
            "link": [each.parameter.link for each in free],
            "coefficients": [each.size for each in free],
        }
    )
    if hierarchy:
        table["prior median"] = [
            float(f"{hierarchy.priors[name].centre:.3g}") for name in design.free
        ]
    return table


def prior_table(hierarchy: Hierarchy) -> pd.DataFrame:
    """A row per term, from the very arrays that the sampler used."""
    design, unpooled = hierarchy.design, hierarchy.pooling == "none"
    means, sds = hierarchy.unpooled if unpooled else (hierarchy.mean, hierarchy.sd)
    terms = [
        (name, term)
        for name, each in design.free.items()
        for term in (each.within if unpooled else each.group).terms
    ]
    scatter = hierarchy.between_sd[design.term_of_coefficient]
    own_terms = [(name, term) for name, each in design.free.items() for term in each.within.terms]
    between = {
        term: f"Gamma(shape {SD_SHAPE:g}, mean {sd:.3g})"
        for term, sd in zip(own_terms, scatter, strict=True)
    }
    table = pd.DataFrame(
        {
            "parameter": name,
            "term": " : ".join(term) or "(average)",
            "coefficients": terms.count((name, term)),
            "prior on each": f"Normal({mean:.3g}, {sd:.3g})",
            "SD between participants": between.get((name, term)),
        }
        for (name, term), (mean, sd) in dict(
            zip(terms, zip(means, sds, strict=True), strict=True)
        ).items()
    )
    return table if hierarchy.pooling == "partial" else table.iloc[:, :-1]
