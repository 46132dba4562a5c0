"""Our default fit beside the hand-written PyMC model and beside HSSM, in one run."""

import json
import subprocess

from bayesrace.inference.diagnostics import LEAST_ESS, MOST_R_HAT
from benchmarks import handwritten, workloads
from benchmarks.hssm_environment import hssm_python
from benchmarks.measuring import measured_fit, posterior_point
from benchmarks.options import parser_for, positive
from benchmarks.pymc_timing import CHAINS, compile_gradient, sample_for, seconds_per_call
from benchmarks.reporting import Table, Target, heading, note

TARGETS = {"handwritten": Target("ratio", at_least=300)}
_SECONDS_TO_COMPILE = 600


def main():
    parser = parser_for(__doc__, only=PEERS)
    parser.add_argument("--minutes", type=float, default=4, help="each peer's time to sample")
    parser.add_argument("--tune", type=positive, default=150, help="each peer's warm-up draws")
    options = parser.parse_args()
    heading("Beside other implementations")
    note(
        f"Each peer gets {CHAINS} chains of nutpie, {options.tune} warm-up draws and "
        f"{options.minutes:g} minutes, not counting compilation. The hand-written model starts at "
        "a draw of our posterior, and HSSM at typical values. A short run overweights warm-up, so "
        "the last ratio charges the peer only for its kept draws' gradients. ns per trial is for "
        "one gradient of the PyMC model (ours from `model.build`)."
    )
    table = Table(
        *("Work", "Sampler", "ns per trial", "CPU s", "Draws", "Steps per draw", "Divergences"),
        *("R-hat", "Bulk ESS", "ESS per CPU s", "Ratio", "Ratio, free warm-up", "Target", "Met"),
        "Status",
    )
    for name in options.only:
        work, workload, run_peer = PEERS[name]
        model, trials = workload()
        fit, ours = measured_fit(model, trials, 1, cores=CHAINS)
        table.row(work, "bayesrace", *_our_cells(fit, ours))
        label, peer = run_peer(fit, options)
        table.row(work, label, *_peer_cells(peer, ours, TARGETS.get(name)))


def _ns_per_trial(graph, fit):
    gradient = compile_gradient(graph, posterior_point(fit))
    return seconds_per_call(gradient, duration=1) * 1e9 / len(fit.trials)


def _run_handwritten(fit, options):
    graph = handwritten.build(fit.trials, fit.model.hierarchy(fit.trials).priors)
    names = ["group_mean", "group_sd", *(variable.name for variable in graph.deterministics)]
    start = posterior_point(fit)
    found = sample_for(graph, start, names, minutes=options.minutes, tune=options.tune)
    return "hand-written", found | {"ns": _ns_per_trial(graph, fit)}


def _run_hssm(fit, options):
    arguments = map(str, (workloads.forstmann_file(), options.minutes, options.tune))
    output = subprocess.check_output(
        [hssm_python(), "-m", "benchmarks.hssm_lba", *arguments],
        timeout=60 * options.minutes + _SECONDS_TO_COMPILE,
    )
    found = json.loads(output.splitlines()[-1])
    return f"HSSM {found['version']} `lba2`", found


def _our_cells(fit, ours):
    steps = float(fit.datatree["sample_stats"]["n_steps"].mean())
    return (
        *(_ns_per_trial(fit.model.build(fit.trials), fit), ours.cpu, ours.draws, steps),
        *(ours.divergences, f"{ours.r_hat:.3f}", ours.ess_bulk, ours.ess_per_cpu_second),
        *[None] * 4,
        "converged" if ours.converged else "NOT converged",
    )


def _peer_cells(peer, ours, target):
    effort = peer["ns"], peer["cpu"], peer["draws"], peer["steps_per_draw"]
    if not peer["draws"]:
        status = f"NOT converged: time ran out after {peer['tuned']} warm-up draws per chain"
        return *effort, *[None] * 6, target, None, status
    efficiency = peer["ess_bulk"] / peer["cpu"]
    ratio = ours.ess_per_cpu_second / efficiency
    converged = peer["r_hat"] <= MOST_R_HAT and peer["ess_bulk"] >= LEAST_ESS
    return (
        *(*effort, peer["divergences"], f"{peer['r_hat']:.3f}", peer["ess_bulk"]),
        *(efficiency, ratio, ratio * peer["kept_share"], target, target and target.is_met(ratio)),
        "converged" if converged else "NOT converged: a rough estimate",
    )


PEERS = {
    "handwritten": ("Study 2, OR", workloads.study2_or, _run_handwritten),
    "hssm": ("Forstmann", workloads.forstmann, _run_hssm),
}

if __name__ == "__main__":
    main()
