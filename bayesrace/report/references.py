"""The works that a methods paragraph may cite, and a record of those that it did."""

from typing import NamedTuple


class Reference(NamedTuple):
    in_text: str
    full: str
    doi: str = ""


_BUSHMAKIN = Reference(
    "Bushmakin et al., 2017",
    "Bushmakin, M. A., Eidels, A., & Heathcote, A. (2017). Breaking the rules in perceptual "
    "information integration. Cognitive Psychology, 95, 1-16.",
    "10.1016/j.cogpsych.2017.03.001",
)
_OTTO = Reference(
    "Otto & Mamassian, 2012",
    "Otto, T. U., & Mamassian, P. (2012). Noise and correlations in parallel perceptual decision "
    "making. Current Biology, 22(15), 1391-1396.",
    "10.1016/j.cub.2012.05.031",
)
# By the name of an architecture, an accumulator, an assumption, a criterion or a method.
REFERENCES = {
    **dict.fromkeys(("logical", "coactive", "rule breaking"), _BUSHMAKIN),
    **dict.fromkeys(("redundant", "two steps"), _OTTO),
    "lba": Reference(
        "Brown & Heathcote, 2008",
        "Brown, S. D., & Heathcote, A. (2008). The simplest complete model of choice response "
        "time: Linear ballistic accumulation. Cognitive Psychology, 57(3), 153-178.",
        "10.1016/j.cogpsych.2007.12.002",
    ),
    "later": Reference(
        "Carpenter & Williams, 1995",
        "Carpenter, R. H. S., & Williams, M. L. L. (1995). Neural computation of log likelihood in "
        "control of saccadic eye movements. Nature, 377(6544), 59-62.",
        "10.1038/377059a0",
    ),
    "lognormal": Reference(
        "Heathcote & Love, 2012",
        "Heathcote, A., & Love, J. (2012). Linear deterministic accumulator models of simple "
        "choice. Frontiers in Psychology, 3, 292.",
        "10.3389/fpsyg.2012.00292",
    ),
    "wald": Reference(
        "Tillman et al., 2020",
        "Tillman, G., Van Zandt, T., & Logan, G. D. (2020). Sequential sampling models without "
        "random between-trial variability: The racing diffusion model of speeded decision making. "
        "Psychonomic Bulletin & Review, 27(5), 911-936.",
        "10.3758/s13423-020-01719-6",
    ),
    "nuts": Reference(
        "Hoffman & Gelman, 2014",
        "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively setting path "
        "lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research, 15(47), "
        "1593-1623.",
    ),
    "nutpie": Reference(
        "Seyboldt et al., 2026",
        "Seyboldt, A., Carlson, E. L., & Carpenter, B. (2026). Preconditioning Hamiltonian Monte "
        "Carlo by minimizing Fisher divergence. arXiv:2603.18845.",
        "10.48550/arXiv.2603.18845",
    ),
    "pymc": Reference(
        "Abril-Pla et al., 2023",
        "Abril-Pla, O., Andreani, V., Carroll, C., Dong, L., Fonnesbeck, C. J., Kochurov, M., "
        "Kumar, R., Lao, J., Luhmann, C. C., Martin, O. A., Osthege, M., Vieira, R., Wiecki, T., & "
        "Zinkov, R. (2023). PyMC: A modern and comprehensive probabilistic programming framework "
        "in Python. PeerJ Computer Science, 9, e1516.",
        "10.7717/peerj-cs.1516",
    ),
    "r-hat": Reference(
        "Vehtari et al., 2021",
        "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). "
        "Rank-normalization, folding, and localization: An improved R-hat for assessing "
        "convergence of MCMC. Bayesian Analysis, 16(2), 667-718.",
        "10.1214/20-BA1221",
    ),
    **dict.fromkeys(
        ("loo", "waic", "kfold"),
        Reference(
            "Vehtari et al., 2017",
            "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation "
            "using leave-one-out cross-validation and WAIC. Statistics and Computing, 27(5), "
            "1413-1432.",
            "10.1007/s11222-016-9696-4",
        ),
    ),
    "stacking": Reference(
        "Yao et al., 2018",
        "Yao, Y., Vehtari, A., Simpson, D., & Gelman, A. (2018). Using stacking to average "
        "Bayesian predictive distributions. Bayesian Analysis, 13(3), 917-1007.",
        "10.1214/17-BA1091",
    ),
    "bayes_factor": Reference(
        "Meng & Wong, 1996",
        "Meng, X.-L., & Wong, W. H. (1996). Simulating ratios of normalizing constants via a "
        "simple identity: A theoretical exploration. Statistica Sinica, 6(4), 831-860.",
    ),
    "aic": Reference(
        "Akaike, 1974",
        "Akaike, H. (1974). A new look at the statistical model identification. IEEE Transactions "
        "on Automatic Control, 19(6), 716-723.",
        "10.1109/TAC.1974.1100705",
    ),
    "bic": Reference(
        "Schwarz, 1978",
        "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of Statistics, 6(2), "
        "461-464.",
        "10.1214/aos/1176344136",
    ),
}


class Bibliography:
    def __init__(self) -> None:
        self._cited: set[Reference] = set()

    def cite(self, key: str, remark: str = "") -> str:
        """What goes in brackets: the remark, and then the key's source if it has one."""
        reference = REFERENCES.get(key)
        if reference is None:
            return remark
        self._cited.add(reference)
        return "; ".join(filter(None, (remark, reference.in_text)))

    @property
    def references(self) -> list[Reference]:
        return sorted(self._cited, key=lambda reference: reference.full)
