"""Logs with their authors' own names, next states, marks of an end, and no ids."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sc2agents.datasets.csv_log import read_csv
from sc2agents.datasets.summary import summary
from sc2gym.errors import UsageError


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log.csv"

    def read(*lines, **options):
        path.write_text("\n".join(lines), "utf-8")
        return read_csv(path, **options)

    return read


def transitions_of(data):
    """(state, action, reward, next state), with None for what follows a terminal step."""
    states = [tuple(state) for state in data.inputs["observation"].tolist()]
    return {
        (
            states[i],
            data.actions[i, 0],
            data.rewards[i],
            None if data.terminated[i] else states[i + 1],
        )
        for i in data.live.nonzero()[0]
    }


ROWS = ["1,2,0,5,3,4,False", "3,4,1,6,5,6,True", "7,8,1,7,9,10,False"]
TRANSITIONS = {((1, 2), 0, 5, (3, 4)), ((3, 4), 1, 6, None), ((7, 8), 1, 7, (9, 10))}


@pytest.mark.parametrize(
    "header",
    [
        "cart_position,pole_angle,action,reward,next_cart_position,next_pole_angle,done",
        "Cart Position, Pole Angle, Action, Reward, Next Cart Position, Next Pole Angle, Done",
        "CARTPOS,ANGLE,ACTIONS,REWARDS,NEXTCARTPOS,NEXTANGLE,TERMINALS",
        "obs[0],obs[1],act,rew,obs_next[0],obs_next[1],terminated",
        "current_x,current_y,action,reward,new_x,new_y,isDone",
        "obs_action,obs_time,action,reward,next_obs_action,next_obs_time,terminal",
        "s0,s1,a,r,s0',s1',done",
        "x_t,y_t,a_t,r_t,x_t+1,y_t+1,done",
    ],
)
def test_peoples_own_names_are_understood(read, header):
    assert transitions_of(read(header, *ROWS)) == TRANSITIONS


def test_a_state_may_be_a_list_in_one_cell(read):
    rows = ['"(1, 2)",[0],5,[3. 4.],0', "[[3 4]],tensor([[1]]),6,None,1", '[7 8],1,7,"[9,10]",0']
    assert transitions_of(read("state,action,reward,next_state,done", *rows)) == TRANSITIONS
    data = read("hand,ace,action,reward,done", '"(14, False)",True,0,1,1')
    assert transitions_of(data) == {((14, 0, 1), 0, 1, None)}


def test_the_summary_says_how_the_columns_were_understood(read):
    header = ",X,Y,Action,Reward,Next X,Next Y,Done,Total reward,next action"
    lines = summary(read(header, *(f"{i},{row},0,0" for i, row in enumerate(ROWS)))).splitlines()
    assert "Columns: action = Action, reward = Reward, done = Done" in lines
    assert {"State, in this order: X, Y", "Next state: Next X, Next Y"} <= set(lines)
    assert "Ignored columns: Total reward, next action" in lines


@pytest.mark.parametrize(
    ("header", "cause", "columns"),
    [
        ("x,y,move,reward,next_x,next_y,done", "no column action", {"action": ["Move"]}),
        ("x,y,action,reward,next_x,next_y,end", "where an episode ends", {"done": ["end"]}),
        (
            "x,y,action,reward,next_x,next_z,done",
            "next_z may or may not",
            {"state": ["x", "y"], "next_state": ["next*"]},
        ),
        (
            "x,y,action,reward,score,q_value,done",
            "score, q_value may or may not",
            {"state": ["x", "y"], "next_state": ["score", "q value"]},
        ),
    ],
)
def test_what_is_ambiguous_is_refused_until_the_columns_are_named(read, header, cause, columns):
    with pytest.raises(UsageError, match=f"line 1: .*{cause}.*--set columns."):
        read(header, *ROWS)
    assert transitions_of(read(header, *ROWS, columns=columns)) == TRANSITIONS


# Episodes of (steps, whether the last is terminal).
EPISODES = st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1, max_size=4)
MARKS = [("terminated", "truncated"), ("terminals", "timeouts"), ("done", "TimeLimit.truncated")]


@given(
    EPISODES, st.sampled_from(MARKS), st.sets(st.sampled_from(["episode", "step"])), st.randoms()
)
def test_every_way_of_logging_gives_the_steps_that_were_played(read, log, marks, counts, random):
    rows, played = [], set()
    for episode, (steps, is_terminal) in enumerate(log):
        for step in range(steps):
            x, is_last = 10 * episode + step, step == steps - 1
            ends = is_last and (is_terminal or marks[0] == "done"), is_last and not is_terminal
            row = {"episode": episode, "step": step, "x": x, "action": 0, "reward": 1}
            rows.append(row | {"next_x": x + 1} | dict(zip(marks, ends, strict=True)))
            played.add(((x,), 0, 1, None if is_last and is_terminal else (x + 1,)))

    def found(rows, *more):
        names = ["x", "action", "reward", *marks, *sorted(counts), *more]
        lines = (",".join(str(row[name]) for name in names) for row in rows)
        return transitions_of(read(",".join(names), *lines))

    assert found(rows, "next_x") == played
    sample = random.sample(rows, random.randint(1, len(rows)))  # as from a replay buffer
    if counts != {"episode"}:
        assert found(sample, "next_x") == {t for t in played if t[0][0] in [r["x"] for r in sample]}
    if lasting := played - {((r["x"],), 0, 1, (r["next_x"],)) for r in rows if r[marks[1]]}:
        assert found(rows) == lasting  # a time-out's last step has no next state


@pytest.mark.parametrize("mark", ["done", "terminal", "episode"])
def test_episodes_that_all_last_the_environments_limit_timed_out(read, mark):
    rows = [f"{n},0,-1,{n // 5 if mark == 'episode' else n % 5 == 4}" for n in range(15)]
    for limit, terminal in ((5, 0), (6, 3), (None, 3)):
        assert read(f"x,action,reward,{mark}", *rows, env_limit=limit).terminated.sum() == terminal


def test_a_time_out_that_is_not_marked_joins_no_episodes(read):
    rows = [f"{n},0,-1,{n == 7}" for n in range(8)]
    data = read("x,action,reward,terminated", *rows, env_limit=5)
    assert (data.lengths.tolist(), data.terminated.sum()) == ([4, 3], 1)
