"""`Model` as a value, and as a file."""

import pickle
from dataclasses import FrozenInstanceError
from itertools import product

import pandas as pd
import pytest

import bayesrace as br

CUSTOM = br.Model(
    "logical",
    rule_breaking=True,
    formulas=["A ~ rule"],
    priors={"B": br.Prior(centre=2)},
    fixed=["p[rule=AND] = 1"],
    name="mine",
)
FILE = """
architecture = "logical"
rule_breaking = true
formulas = ["A ~ rule"]
fixed = ["p[rule=AND] = 1"]
priors.B = { centre = 2 }
"""


def write(folder, text):
    path = folder / "mine.toml"
    path.write_text(text)
    return path


@pytest.mark.parametrize("scale", ["match", "mismatch"])
@pytest.mark.parametrize("architecture", ["logical", "coactive"])
@pytest.mark.parametrize(
    ("variant", "count"),
    [
        ("following-joint", 12),
        ("following-separate", 18),
        ("breaking-joint", 15),
        ("breaking-separate", 22),
    ],
)
def test_the_papers_parameter_counts(architecture, variant, count, scale):
    frame = pd.DataFrame(product(["AND", "OR"], [0, 1], [0, 1]), columns=["rule", "a", "b"])
    model = br.Model.load(f"{architecture}-{variant}", lapse=False, scale=scale)
    assert model.architecture == architecture
    assert model.count_parameters(br.read_design(frame, channels=["a", "b"])) == count


@pytest.mark.parametrize(
    "model", [CUSTOM, *map(br.Model.load, br.model_names())], ids=lambda m: m.name
)
def test_round_trips(model):
    for copy in (br.Model(**model.to_dict()), pickle.loads(pickle.dumps(model))):
        assert (copy, hash(copy), repr(copy)) == (model, hash(model), repr(model))


@pytest.mark.parametrize(
    "change",
    [
        {"architecture": "coactive"},
        {"formulas": ["A ~ 1"]},
        {"priors": {"B": {"centre": 3}}},
        {"fixed": []},
        {"lapse": False},
        {"drift": "untruncated"},
        {"pooling": "none"},
        {"scale": "mismatch"},
    ],
)
def test_any_other_assumption_makes_another_model(change, tmp_path):
    other = br.Model.load(write(tmp_path, FILE), **change)
    assert other != CUSTOM
    assert repr(other) != repr(CUSTOM)


def test_names_and_spelling_do_not():
    assert br.Model("race", formulas="v~match", name="x") == br.Model.load("lba")


def test_a_model_cannot_be_changed():
    formulas, priors = ["A ~ x"], {"B": {"sd": 2}}
    model = br.Model("race", formulas=formulas, priors=priors)
    before = model.to_dict()
    formulas.clear()
    priors["B"]["sd"] = 3
    with pytest.raises(FrozenInstanceError):
        model.lapse = False
    with pytest.raises(TypeError):
        model.priors["B"] = br.Prior()
    assert model.to_dict() == before


def test_a_file_says_what_the_arguments_say(tmp_path):
    model = br.Model.load(write(tmp_path, FILE))
    assert (model, model.name) == (CUSTOM, "mine")


def test_overrides_keep_other_parameters_settings(tmp_path):
    model = br.Model.load(write(tmp_path, FILE), formulas=["t0 ~ rule"], priors={"A": {"sd": 3}})
    assert set(model.formulas) == {"A ~ rule", "t0 ~ rule"}
    assert (model.all_priors["B"].centre, model.all_priors["A"].sd) == (2, 3)
    assert model.fixed == CUSTOM.fixed


def test_switching_a_parameter_off_drops_its_settings(tmp_path):
    following = br.Model.load("logical-breaking-joint", rule_breaking=False)
    assert following == br.Model.load("logical-following-joint")
    assert br.Model.load(write(tmp_path, FILE), rule_breaking=False).fixed == ()


def test_the_architecture_may_come_as_an_override(tmp_path):
    assert br.Model.load(write(tmp_path, ""), architecture="race") == br.Model("race")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lapse = 1.0", "use fixed="),
        ('lapse = "false"', "lapse is one of False, True"),
        ("rule_breaking = 0", "rule_breaking is one of"),
        ('pooling = ["none"]', "pooling is one of"),
        ("name = 3", "name is text"),
        ("formulas = 3", "list of texts"),
        ("formulas = [3]", "one '~'"),
        ('formulas = { v = "match" }', "list of texts"),
        ('formulas = ["A ~ 1", "A ~ 1"]', "two formulas"),
        ('formulas = ["sv ~ accumulator"]', "does not use match"),
        ("fixed = { A = 0 }", "list of texts"),
        ("fixed = [0]", "Write a fixed value"),
        ("priors = []", "dict from parameter names"),
        ("priors.B = 1", "use fixed="),
        ("priors.b = { sd = 1 }", "parameters are v, sv, B"),
        ("priors.B = { mean = 1 }", "takes centre, sd"),
        ('priors.B = { sd = "1" }', "sd for B must be a number"),
        ("priors.B = { sd = true }", "sd for B must be a number"),
        ("priors.B = { sd = nan }", "sd for B must be a number"),
        ("priors.B = { centre = 0 }", "centre for B must be a number"),
        ("priors.lapse = { centre = 1 }", "between 0 and 1"),
        ("rule_breaking = true", "no rule to break"),
        ('formula = ["A ~ 1"]', "no setting formula"),
        ("formulas = [", "not a TOML file"),
    ],
)
def test_bad_files_are_explained(line, message, tmp_path):
    with pytest.raises(br.InputError, match=message):
        br.Model.load(write(tmp_path, f'architecture = "race"\n{line}'))


def test_a_missing_file_lists_the_models(tmp_path):
    for source in ("logical", tmp_path):
        with pytest.raises(br.InputError, match="logical-breaking-joint"):
            br.Model.load(source)


def test_coactive_thresholds_cannot_depend_on_a_channel():
    with pytest.raises(br.InputError, match="B cannot depend on present"):
        br.Model("coactive", formulas=["B ~ present"])


@pytest.mark.parametrize(
    ("model", "channels", "message"),
    [
        (br.Model("race"), "ab", "has no channels"),
        (br.Model("logical"), "a", "two or more channels"),
        (br.Model("redundant"), "abc", "rho is defined for two channels"),
    ],
    ids=["race", "logical", "correlated"],
)
def test_a_model_must_suit_the_channels(model, channels, message):
    frame = pd.DataFrame(dict.fromkeys("abc", (0, 1)))
    trials = br.read_design(frame, channels=list(channels), rule="OR")
    with pytest.raises(br.InputError, match=message):
        model.design(trials)
