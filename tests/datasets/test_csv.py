import gzip
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sc2agents.datasets import table
from sc2agents.datasets.csv_log import read_csv
from sc2agents.datasets.summary import summary
from sc2gym.errors import UsageError

HEADER = "episode_id,state_feature_9,state_feature_10,action,reward,all_action_probabilities,note"
ROWS = [
    '1,0.5,-1.25,0,1.5,"[0.5, 0.25, 0.25]",café',
    '1,1.5,2.0,2,-1.0,"[0.1, 0.1, 0.8]",b',
    "1,2.5,3.0,,,,c",
    '2,7.0,8.0,0,2.0,"[0.2, 0.4, 0.4]",d',
    '2,9.0,9.5,2,0.0,"[0.3, 0.3, 0.4]",e',
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(contents, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_csv(path, **options)

    return read


def parted_by(delimiter):
    return re.sub(r",(?! )", delimiter, CLEAN)


def reordered(text):
    rows = (re.split(r",(?! )", line) for line in text.splitlines())
    return "\n".join(",".join(reversed(row)) for row in rows)


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": parted_by("\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": parted_by(";"),
    "decimal commas": parted_by(";").replace(".", ","),
    "spaces": parted_by(", "),
    "header's case": CLEAN.replace(HEADER, HEADER.title().replace("_", " ").replace(",", " , ")),
    "column order": reordered(CLEAN),
    "title": f'Log, "final\nsep=,\n\n{CLEAN}',
    "empty rows": CLEAN.replace(",c\n", ",c\n\n,,,,,,\n  \n,,\n") + "\n\n",
    "repeated header": CLEAN.replace(",c\n", f",c\n{HEADER}\n"),
    "index": "\n".join(f"{i or ''},{line}" for i, line in enumerate(CLEAN.splitlines())),
    "float actions": CLEAN.replace(",2,", ",2.0,").replace("\n1,1.5", "\n1.0,1.5"),
    "text ids": CLEAN.replace("\n1,", "\nzèbre,").replace("\n2,", "\nant,"),
    "interleaved": "\n".join([HEADER, *(ROWS[i] for i in (3, 0, 1, 4, 2))]),
    "NaN in a closing row": CLEAN.replace(",,,,c", ",NaN,NaN,NaN,c"),
    "numpy's lists": CLEAN.replace(", 0.25,", "  0.25\n").replace(", ", " "),
    "NumPy 2's scalars": re.sub(r"(0\.\d+)(?=, |\])", r"np.float64(\1)", CLEAN),
    "arrays": CLEAN.replace("[", "array([").replace("]", "], dtype=float32)"),
    "tensors": CLEAN.replace("[", "tensor([").replace("]", "])").replace("-1.0", "tensor(-1.)"),
    "joined, with marks": CLEAN.replace(",c\n", f",c\n\ufeff{HEADER.upper()}\n"),
    "a header within an episode": CLEAN.replace(",d\n", f",d\n{HEADER}\n"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    data = read(SAVED[form])
    states = [[0.5, -1.25], [1.5, 2], [2.5, 3], [7, 8], [9, 9.5], [9, 9.5]]
    order = [0, 1, 2, 3, 4, 5] if data.inputs["observation"][0, 0] == 0.5 else [3, 4, 5, 0, 1, 2]
    assert data.inputs["observation"][order].tolist() == states
    assert data.actions[order, 0].tolist() == [0, 2, 0, 0, 2, 0]
    assert data.rewards[order].tolist() == [1.5, -1, 0, 2, 0, 0]
    assert data.live.tolist() == [True, True, False] * 2
    assert data.terminated.tolist() == [False, True, False] * 2
    assert data.probabilities[order][data.live] == pytest.approx([0.5, 0.8, 0.2, 0.4])
    assert data.checksum() == read(CLEAN).checksum()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reward", "gain", "line 1: the header has no column reward"),
        ("note", "Reward", "line 1: columns 5 and 7 are both reward"),
        ("1.5,2.0", "NaN,2.0", r"line 3, column 2 \(state_feature_9\): an empty or NaN cell"),
        ("1.5,2.0", "1.5,inf", "line 3, column 3 .*'inf' is beyond"),
        ("1.5,2.0", "1.5,high", "line 3, column 3 .*'high' is not a number"),
        ("1.5,2.0", '1.5,"1,234"', "line 3, column 3 .*fraction or thousands"),
        ("1.5,2.0", '1.5,"1,234.5"', "line 3, column 3 .*not a number"),
        ("2.0,2,", "2.0,3,", r"line 3, column 4 \(action\): '3' is out of range"),
        ("2.0,2,", "2.0,-1,", "line 3, column 4 .*out of range"),
        ("2.0,2,", "2.0,1.5,", "line 3, column 4 .*not a whole number"),
        ("2,-1.0", ",", "line 3, column 4 .*last row"),
        ("2,0.0", "2,", r"line 6, column 5 \(reward\)"),
        ("3.0,,,", "3.0,,5,", r"line 4, column 4 \(action\)"),
        ("\n2,7.0", "\n,7.0", "line 5, column 1 .*id is missing"),
        (",b\n", "\n", r"line 3, column 7 \(note\): the row has 6 cells"),
        (",b\n", ",b,c\n", "line 3, column 8: the row has 8 cells"),
        (",d\n2,9.0", ',"d\nd"\n\n2,x', "line 8, column 2"),
        (",e\n", ',"e\n2,1,1,0,0,,f\n', "line 6: .*quote"),
        ("0.1, 0.1, 0.8", "0.2, 0.8", "line 3, column 6 .*3 numbers"),
        ("0.1, 0.1, 0.8", "0.1, 0.1, 0.1", "line 3, column 6 .*add up to 1"),
        ("0.1, 0.1, 0.8", "0.5, 0.5, 0.0", "line 3, column 6 .*no chance"),
        ("0.1, 0.1, 0.8", "0.1, x, 0.8", "line 3, column 6 .*not a list"),
        ("0.1, 0.1, 0.8", "", "line 3, column 6 .*not a list"),
        (CLEAN, "", "is empty"),
        (CLEAN, HEADER, "no rows below its header"),
        (CLEAN, f"{HEADER}\n\n", "no transition"),
        (CLEAN, f"{HEADER}\n{ROWS[2]}", "no transition"),
        (CLEAN, "PK\x03\x04\x00\x00", "not text"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_fault_is_named_with_its_place(read, old, new, message):
    assert old in CLEAN
    with pytest.raises(UsageError, match=message):
        read(CLEAN.replace(old, new, 1))


@given(st.integers(0, len(CLEAN)), st.integers(0, 3), st.text(',;"\n [].-e0\té', max_size=3))
def test_a_damaged_file_is_read_or_refused_in_words(tmp_path_factory, at, cut, inserted):
    path = tmp_path_factory.mktemp("log") / "log.csv"
    path.write_bytes((CLEAN[:at] + inserted + CLEAN[at + cut :]).encode())
    try:
        assert np.isfinite(read_csv(path).inputs["observation"]).all()
    except UsageError as error:
        assert "line " in str(error)


def test_limits(read, monkeypatch):
    with pytest.raises(UsageError, match="num_actions is 4"):
        read(CLEAN, num_actions=4)
    with pytest.raises(UsageError, match="out of range"):
        read("episode_id,state_feature_0,action,reward\n1,0,1e9,0")
    with pytest.raises(UsageError, match="damaged gzip"):
        read(gzip.compress(CLEAN.encode())[:-20])
    monkeypatch.setattr(table, "MAX_CELLS", 30)
    with pytest.raises(UsageError, match="over the limit"):
        read(CLEAN)
    monkeypatch.setattr(table, "MAX_BYTES", 1000)
    for large in (CLEAN * 9, gzip.compress(b"0" * 2000), gzip.compress(b"0" * 900) * 2):
        with pytest.raises(UsageError, match="over the limit"):
            read(large)


def of_lengths(*lengths):
    rows = [
        f"{episode},{step},{'0,1' if step < length else ','}"
        for episode, length in enumerate(lengths)
        for step in range(length + 1)
    ]
    return "\n".join(["episode_id,state_feature_0,action,reward", *rows])


@pytest.mark.parametrize(
    ("lengths", "time_limit", "terminal"),
    [
        ((4, 12, 12, 12), None, [4]),
        ((4, 12, 12, 12), 0, [4, 12, 12, 12]),
        ((4, 11, 12), None, [4, 11, 12]),
        ((12, 12, 12), None, [12, 12, 12]),
        ((2, 3, 3, 3), None, [2, 3, 3, 3]),
        ((2, 3, 3, 3), 3, [2]),
    ],
)
def test_how_ends_are_read_where_the_file_does_not_say(read, lengths, time_limit, terminal):
    data = read(of_lengths(*lengths), time_limit=time_limit)
    assert sorted(data.lengths[data.terminated[data.starts[1:] - 2]]) == terminal


def test_columns_that_say_how_episodes_end(read):
    text = "episode_id,state_feature_0,action,reward,terminated\n"
    text += "a,0,0,1,False\na,1,0,1,TRUE\nb,5,0,1,0\nb,6,0,7,0\n"
    data = read(text)
    assert data.inputs["observation"][:, 0].tolist() == [0, 1, 1, 5, 6]
    assert data.terminated.tolist() == [False, True, False, False, False]
    assert data.returns.tolist() == [2, 8]
    assert "with no next state: line 5" in summary(data)
    assert read(text.replace("terminated", "truncated")).terminated.tolist() == [0, 0, 0, 1, 0]
    with pytest.raises(UsageError, match=r"line 2, column 5 .*later steps"):
        read(text.replace("False", "1"))
    with pytest.raises(UsageError, match=r"line 2, column 5 .*neither true nor false"):
        read(text.replace("False", "maybe"))


def test_the_summary(read):
    text = summary(read("Title\n" + SAVED["empty rows"].replace("note", "\x1b[2J")))
    for line in (
        "Episodes: 2 (2 terminal, 0 cut short)",
        "Transitions: 4",
        "Features: 2",
        "Returns: mean 1.25, std 0.75, from 0.5 to 2",
        r"Ignored columns: '\x1b[2J'",
        "Actions (3), with counts: 0: 2, 1: 0, 2: 2",
        "Rows left out: 7",
        "  above the header: line 1",
        "  empty: lines 6-9, 12-13",
        "Warning: Actions that never occur, and that the agent never picks: 1",
    ):
        assert line in text.splitlines()


def test_probabilities_on_some_rows_only_give_a_warning(read):
    data = read(CLEAN.replace('"[0.1, 0.1, 0.8]"', ""))
    assert data.probabilities is None
    assert "from line 3" in data.warnings[0]


def test_the_acrobot_file(shared):
    data = read_csv(shared / "offline" / "acrobot_dataset.csv")
    assert (data.episodes, data.lengths.sum(), data.terminated.sum()) == (30, 9804, 17)
    assert round(data.returns.mean()) == -326


def test_reading_needs_no_torch():
    code = "import sys, sc2agents.datasets.csv_log; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("block", range(100, 160, 7))
def test_cells_that_span_lines_may_also_span_blocks(read, monkeypatch, block):
    whole = read(CLEAN)
    monkeypatch.setattr(table, "_BLOCK_BYTES", block)
    data = read(CLEAN.replace(", ", "\n "))
    assert data.checksum() == whole.checksum()
    assert data.probabilities.tolist() == whole.probabilities.tolist()
