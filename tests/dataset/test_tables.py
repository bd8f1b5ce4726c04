import pytest
from pandas.testing import assert_frame_equal

from bids_app.dataset import tables
from bids_app.dataset.tables import read_table
from bids_app.errors import DataError
from tests.dataset.studies import FILE, load, refusal, values, write

CLEAN = (
    "onset\tchoice\treward\tnote\n"
    "0\tleft\t1\tfine\n5\tn/a\tn/a\tn/a\n10\tright\t0\tfine\n15\tleft\t0\tlast\n"
)
SAVED_AS = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "padded cells": CLEAN.replace("\t", " \t\xa0"),
    "NaN": CLEAN.replace("n/a", "NaN"),
    "empty cells": CLEAN.replace("n/a", ""),
    "blank rows": "\n" + CLEAN + "\t\t\t\n\n",
    "trailing tabs": CLEAN.replace("\n", "\t\t\n"),
    "all quoted": '"' + CLEAN.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
    "quotes inside cells": CLEAN.replace("fine", '5" off').replace("last", '"so" good'),
    "a line break in a note": CLEAN.replace("fine", '"two\nlines"'),
    "capital header": CLEAN.replace("onset\tchoice", "Onset\tCHOICE"),
    "one capital value": CLEAN.replace("15\tleft", "15\tLeft").replace("0\tleft", "0\tLEFT"),
    "floats": CLEAN.replace("\t1\t", "\t1.0\t").replace("\t0\t", "\t0e0\t"),
    "an unused column of n/a": CLEAN.replace("fine", "n/a").replace("last", "n/a"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_as_people_save_it_gives_the_clean_trials(tmp_path, text):
    write(tmp_path / "clean", FILE, CLEAN)
    write(tmp_path / "saved", FILE, text)
    options = 'options = ["left", "right"]'
    assert_frame_equal(load(tmp_path / "saved", options), load(tmp_path / "clean", options))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("note", "reward"), "several columns are named reward"),
        (CLEAN.replace("reward\tnote", "Reward\tREWARD"), "could be Reward, REWARD"),
        (CLEAN.replace("right\t", ""), "line 4: the cells do not match"),
        (CLEAN.replace("right", "right\tx"), "line 4: the cells do not match"),
        (CLEAN.replace("fine", '"fine'), "line 2: a quotation mark is not closed"),
        (CLEAN.replace("0\tfine", '0\t"fine'), "line 4: a quotation mark is not closed"),
        (CLEAN.replace("\t", ","), "no tab in the header"),
        (CLEAN.replace("\t", ";"), "no tab in the header"),
        (CLEAN.replace("\t1\t", "\t0,5\t"), "comma in a number"),
        (CLEAN.replace("\t1\t", "\tinf\t"), "line 2 ('inf')"),
        (CLEAN.replace("\t1\t", "\t1_0\t"), "not a number"),
        (CLEAN.splitlines()[0], "must have from 1 to"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_file_and_cause(tmp_path, text, cause):
    write(tmp_path, FILE, text)
    message = refusal(tmp_path)
    assert cause in message
    assert FILE in message


def test_rows_keep_their_line_numbers(tmp_path):
    table = read_table(write(tmp_path, "t.tsv", 'a\tb\n\n1\t"x\ny"\n 2 \tNA\n'))
    assert list(table.index) == [3, 5]
    assert values(table["a"]) == ["1", "2"]
    assert values(table["b"]) == ["x\ny", None]


def test_unreadable_files_name_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "wide.tsv").write_text(CLEAN, encoding="utf-16")
    (tmp_path / "link.tsv").symlink_to("not-fetched")
    for name, remedy in [("wide.tsv", "UTF-8"), ("link.tsv", "fetched")]:
        with pytest.raises(DataError, match=remedy):
            read_table(tmp_path / name)
    monkeypatch.setattr(tables, "MOST_MEGABYTES", 1e-5)
    with pytest.raises(DataError, match="over the limit"):
        read_table(write(tmp_path, "large.tsv", CLEAN))
