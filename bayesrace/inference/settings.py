"""What a user can set about sampling."""

from dataclasses import dataclass

from bayesrace.errors import check_probability, check_whole


@dataclass(frozen=True)
class Settings:
    """The arguments of `Model.fit`, which documents them."""

    seed: int
    chains: int
    draws: int | None
    cores: int
    target_accept: float | None
    compress: bool
    progress: bool

    def __post_init__(self) -> None:
        # R-hat needs two chains, and halves of at least a few draws.
        for name, least in (("seed", 0), ("chains", 2), ("draws", 10), ("cores", 1)):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), least)
        if self.target_accept is not None:
            check_probability("target_accept", self.target_accept)
