"""Logs that were sorted, joined, or saved with grouped digits."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sc2agents.datasets.csv_log import read_csv
from sc2gym.errors import UsageError

PLAIN = "episode_id,state_feature_0,action,reward"
NUMBERED = f"{PLAIN},transition_number"
# Episodes of (state, action, reward).
STEPS = st.tuples(st.integers(0, 99), st.integers(0, 2), st.integers(-5, 5))
LOGS = st.lists(st.lists(STEPS, min_size=2, max_size=4), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log.csv"

    def read(*lines):
        path.write_text("\n".join(lines), "utf-8")
        return read_csv(path, time_limit=0)

    return read


def episodes_of(data):
    steps = [data.inputs["observation"][:, 0], data.actions[:, 0], data.rewards]
    rows = (data.rows_of([episode]) for episode in range(data.episodes))
    return sorted(list(zip(*(part[each].tolist() for part in steps), strict=True)) for each in rows)


def lines_of(log, header, first_id=0):
    return [
        ",".join(map(str, [episode, *step, number][: header.count(",") + 1]))
        for episode, steps in enumerate(log, first_id)
        for number, step in enumerate(steps)
    ]


@given(LOGS, st.randoms())
def test_numbered_rows_read_alike_in_any_order(read, log, random):
    lines = lines_of(log, NUMBERED)
    assert episodes_of(read(NUMBERED, *reversed(lines))) == sorted(log)
    assert episodes_of(read(NUMBERED, *random.sample(lines, len(lines)))) == sorted(log)


@given(LOGS)
def test_games_that_take_turns_need_no_numbers(read, log):
    by_turn = sorted(lines_of(log, NUMBERED), key=lambda line: line[-1])
    assert episodes_of(read(PLAIN, *(line[:-2] for line in by_turn))) == sorted(log)


@settings(max_examples=100)
@given(LOGS, LOGS, st.sampled_from([PLAIN, NUMBERED]), st.booleans(), st.booleans())
def test_joined_logs_keep_their_episodes_or_are_refused(read, a, b, header, repeats, ids_go_on):
    # With no numbers and no header, nothing parts a log of one episode from the next log.
    between = [header] if repeats or (header == PLAIN and len(a) == 1) else []
    first = [header, *lines_of(a, header), *between]
    lines = [*first, *lines_of(b, header, len(a) * ids_go_on)]
    if ids_go_on:
        assert episodes_of(read(*lines)) == sorted(a + b)
    else:
        with pytest.raises(UsageError, match=f"line {len(first) + 1}, .*an id of its own"):
            read(*lines)


def test_marked_ends_let_episodes_interleave_in_long_stretches(read):
    lines = ["a,1,0,0", "a,2,0,0", "b,5,0,0", "b,6,0,0", "a,3,0,0", "a,4,,", "b,7,0,0", "b,8,,"]
    assert read(PLAIN, *lines).inputs["observation"][:, 0].tolist() == [*range(1, 9)]


@pytest.mark.parametrize("number", ["", "1", "2"])
def test_a_closing_row_comes_last_whatever_its_number(read, number):
    data = read(NUMBERED, f"a,9,,,{number}", "a,8,1,0,1", "a,7,0,0,0")
    assert data.inputs["observation"][:, 0].tolist() == [7, 8, 9]


@pytest.mark.parametrize("mark", ",.")
def test_grouped_ids_and_step_numbers_are_thousands(read, mark):
    lines = ["1;1;0;0;999", "1;2;0;0;1_000", "1_000;3;0;0;0", "1_000;4;0;0;1"]
    data = read(NUMBERED.replace(",", ";"), *(line.replace("_", mark) for line in lines))
    assert episodes_of(data) == [[(1, 0, 0), (2, 0, 0)], [(3, 0, 0), (4, 0, 0)]]


@pytest.mark.parametrize("mark", ",.")
def test_a_grouped_reward_is_read_only_if_the_file_shows_its_decimal_mark(read, mark):
    header, row = PLAIN.replace(",", "\t"), f"0\t3\t0\t1{mark}250"
    with pytest.raises(UsageError, match=r"line 2, column 4 .*fraction or thousands"):
        read(header, row, "0\t4\t1\t900")
    assert read(header, row, f"0\t4{mark}5\t1\t900").returns.tolist() == [901.25]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            [PLAIN, "0,1,0,1", "episode_id,reward,action,state_feature_0", "1,1,0,3"],
            "line 3, column 2 .*a second header has 'reward'",
        ),
        ([PLAIN, "0,1,0,1", "action,state_feature_0,episode_id,reward", "0,1,1,3"], "line 3"),
        ([NUMBERED, "0,1,0,1,0", "0,2,0,1,1", "0,2,0,1,1"], "line 4, .*has a step '1' already"),
        ([PLAIN, "0,1,0,1", "0,2,1,1", "Total,3,1,2"], "line 4, .*sum up the rows"),
        ([NUMBERED, "0,1,0,1,0", "0,2,0,1,"], "line 3, column 5 .*not a number"),
        ([NUMBERED, *(f"0,1,0,1,{2**n}" for n in range(5))], "line 4, .*skips after most rows"),
        (["t,x,action,reward", *(f"{n // 2},1,0,1" for n in range(6))], "line 5, .*take turns"),
    ],
)
def test_what_could_be_read_two_ways_is_refused(read, lines, message):
    with pytest.raises(UsageError, match=message):
        read(*lines)


def test_the_step_before_missing_rows_is_left_out(read):
    gap = ["0,10,0,1,0", "0,11,0,1,1", "0,13,0,1,3"]
    data = read(NUMBERED, *gap)
    assert episodes_of(data) == [[(10, 0, 1), (13, 0, 1)]]
    assert data.inputs["observation"][:, 0].tolist() == [10, 11, 13, 13]
    assert data.left_out["a step before missing rows, with no next state"].tolist() == [3]
    assert read(NUMBERED, *gap, "1,1,0,1,2").lengths.sum() == 4  # one count for both episodes


def test_ids_that_count_down_give_a_warning(read):
    assert "count down" in read(PLAIN, "2,1,0,1", "1,1,0,1", "0,1,0,1").warnings[0]
