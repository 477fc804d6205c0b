import pytest
from toys import trainer

from sc2agents import UsageError
from sc2agents.runs import recipes
from sc2agents.runs.config import Config
from sc2agents.runs.config_file import read_options, write_options

CLEAN = "# Café run\nenv: CartPole-v1\nlearning_rate: 1e-3\nsteps: 1.5M\nseed: 010\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("é", "e").replace("env: ", "env:\xa0").encode(),
        CLEAN.replace(": ", ":\t").rstrip().encode(),
    ],
)
def test_a_config_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    (tmp_path / "run.yaml").write_bytes(data)
    flat = Config.of(read_options(tmp_path / "run.yaml")).flat()
    wanted = {"env": "CartPole-v1", "learning_rate": 0.001, "steps": 1_500_000, "seed": 10}
    assert {key: flat[key] for key in wanted} == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gamma: 0.9\ngamma: 0.8\n", "line 2.*gamma is given twice"),
        ("gamma: [0.9\n", "line 2 is not valid YAML"),
        ("", "one option on each line"),
        ("- gamma\n", "one option on each line"),
        ("gamma: !!python/name:os.getcwd\n", "not valid YAML"),
        ("gamma: &g 0.9\ngae_lambda: *g\n", "write the value out"),
        ("format: 99\n", "Upgrade sc2agents"),
        ("#" * 100_000, "too large"),
        ("learning_rat: 0.1\n", "Did you mean 'learning_rate'"),
        ("clip: 0.1\n", "an option of ppo, not of a2c"),
        ("gamma: 1.5\n", "gamma cannot be 1.5: it should be less than or equal to 1"),
        ("gamma: 0,9\n", "gamma cannot be '0,9'"),
        ("learning_rate: .nan\n", "finite"),
        ("games: yes\n", "not a yes-or-no option"),
        ("steps: lots\n", "200k"),
        ("steps: 0.5\n", "steps cannot be 0.5"),
        ("steps: 200.000\n", "ambiguous. Write 200 or 200000"),
        ("steps: '200.000'\n", "ambiguous"),
        ("eval_every: 10.000\n", "ambiguous"),
        ("games: 1.000\n", "ambiguous"),
        ("algo: [a2c]\n", "Unknown algorithm"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_config_names_the_cause(tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        Config.of(read_options(tmp_path / "run.yaml"))


def test_an_environments_options_are_numbers_unless_quoted(tmp_path):
    path = tmp_path / "run.yaml"
    text = "{a: 1e-1, b: -.5, c: 1_000, d: 09, e: 9.000, f: None, g: '1e-1', h: '1:30', i: 1E3}"
    path.write_text(f"max_grad_norm: 2.000\nenv_options: {text}")
    wanted = dict(
        zip("abcdefghi", [0.1, -0.5, 1000, 9, 9, None, "1e-1", "1:30", 1000], strict=True)
    )
    for _ in range(2):
        flat = Config.of(read_options(path)).flat()
        assert (flat["env_options"], flat["max_grad_norm"]) == (wanted, 2)
        write_options(path, flat)


def test_a_resolved_config_survives_its_file(tmp_path):
    config = trainer("DefeatRoaches", algo="ppo").run.config
    write_options(tmp_path / "config.yaml", config.flat())
    assert recipes.resolve(read_options(tmp_path / "config.yaml")) == config


def test_the_bare_command_is_a2c_on_move_to_beacon_and_options_override_recipes():
    run = recipes.resolve({}).run
    assert (run.env, run.algo) == ("MoveToBeacon", "a2c") and run.steps <= 10**6
    assert recipes.resolve({"gamma": 0.5}).learner.gamma == 0.5
    assert recipes.resolve({"env": "SC2Game-v0"}).learner == recipes.resolve({}).learner
