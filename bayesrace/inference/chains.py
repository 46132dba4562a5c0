"""Run nutpie's chains, pause them, and carry on where they stopped."""

import time
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Any

import numpy as np
import nutpie
import pyarrow
from nutpie.compile_pymc import CompiledPyMCModel

from bayesrace.inference.coordinates import Coordinates, Parameters
from bayesrace.inference.density import address_table
from bayesrace.numerics.arrays import Floats

STATISTICS = (
    "diverging",
    "energy",
    "logp",
    "depth",
    "maxdepth_reached",
    "n_steps",
    "step_size",
    "mean_tree_accept",
)
_POLL_MILLISECONDS = 10


class _Chain:
    """One chain is one nutpie sampler, so that it has its own start and can be paused alone."""

    def __init__(
        self, coordinates: Coordinates, rng: np.random.Generator, settings: dict[str, Any]
    ) -> None:
        self._model = _as_nutpie_model(coordinates, coordinates.start(rng))
        self._settings = settings | {"seed": int(rng.integers(2**32))}
        self.sampler: Any = None
        self.finished_draws = 0

    def run(self) -> None:
        if self.sampler is not None:
            self.sampler.resume()
            return
        self.sampler = nutpie.sample(
            self._model,
            chains=1,
            cores=1,
            blocking=False,
            progress_bar=False,
            return_raw_trace=True,
            progress_callback=self._note_progress,
            progress_rate=_POLL_MILLISECONDS,
            **self._settings,
        )

    def check_alive(self) -> None:
        with suppress(TimeoutError):
            self.sampler.wait(timeout=1e-4)
            raise RuntimeError("A chain stopped before it had made its draws.")

    def _note_progress(self, progress: list[Any]) -> None:
        self.finished_draws = progress[0].finished_draws


class Chains:
    """Chains that can be extended up to `most_draws`. Draws depend on the seed, never on timing."""

    def __init__(
        self,
        coordinates: Coordinates,
        rng: np.random.Generator,
        count: int,
        cores: int,
        tune: int,
        most_draws: int,
        **options: Any,
    ) -> None:
        settings = {"tune": tune, "draws": most_draws + 10**4, **options}
        self._chains = [_Chain(coordinates, child, settings) for child in rng.spawn(count)]
        self._coordinates, self._cores, self._tune = coordinates, cores, tune
        self._trace: dict[str, np.ndarray] = {}

    def __enter__(self) -> "Chains":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        for chain in self._chains:
            if chain.sampler is not None:
                chain.sampler.cancel()
                chain.sampler = None

    def extend_to(self, draws: int, report: Callable[[int, int], None], planned: int = 0) -> None:
        """Run until each chain has this many draws, of the `planned` that progress is shown for."""
        goal = self._tune + draws
        waiting = [chain for chain in self._chains if chain.finished_draws < goal]
        running: list[_Chain] = []
        while waiting or running:
            while waiting and len(running) < self._cores:
                running.append(waiting.pop(0))
                running[-1].run()
            time.sleep(_POLL_MILLISECONDS / 2000)
            for chain in running[:]:
                if chain.finished_draws >= goal:
                    chain.sampler.pause()
                    running.remove(chain)
                else:
                    chain.check_alive()
            done = sum(min(chain.finished_draws, goal) for chain in self._chains)
            report(done, (self._tune + max(draws, planned)) * len(self._chains))
        self._collect(draws)

    def parameters(self) -> Parameters:
        """The draws so far, by chain and draw."""
        return Parameters(*(self._trace[name] for name in Parameters._fields))

    def statistics(self) -> dict[str, np.ndarray]:
        return {name: self._trace[name] for name in STATISTICS}

    def _collect(self, draws: int) -> None:
        """Add each chain's new draws, up to this many, to the trace."""
        old = self._trace["diverging"].shape[1] if self._trace else 0
        new = slice(self._tune + old, self._tune + draws)
        trace: dict[str, np.ndarray] = {}
        for i, chain in enumerate(self._chains):
            (positions,), (statistics,) = chain.sampler.inspect().get_arrow_trace()
            flat = pyarrow.array(positions.column("position"))[new].flatten().to_numpy()
            found = self._coordinates.parameters(flat.reshape(draws - old, -1))._asdict()
            found |= {name: statistics.column(name).to_numpy()[new] for name in STATISTICS}
            for name, values in found.items():
                if name not in trace:
                    trace[name] = np.empty(
                        (len(self._chains), draws, *values.shape[1:]), values.dtype
                    )
                    trace[name][:, :old] = self._trace.pop(name, 0)
                trace[name][i, old:] = values
        self._trace = trace


def _as_nutpie_model(coordinates: Coordinates, start: Floats) -> CompiledPyMCModel:
    """What `nutpie.compile_pymc_model` would return, without compiling again for each data set."""
    size = len(start)
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=coordinates.density.logp,
        compiled_expand_func=coordinates.density.expand,
        initial_point_func=lambda seed: start,
        shared_data={str(i): array for i, array in enumerate(coordinates.arrays)},
        shared_var_keys={},
        user_data=address_table(coordinates.arrays),
        n_expanded=size,
        shape_info=(["position"], [slice(size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"position": (size,)},
        _coords={},
    )
