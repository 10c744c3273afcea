"""Times that users write, and what they are told about those that make no sense."""

import pytest

from marketsim.core.durations import parse_duration

MARKET = '[market]\nschedule = "continuous"\nduration = "2d"\n'
PEOPLE = "person,kind,item,price,limit,budget,arrives,leaves\nAna,sell,Bike,60,30,0,{}\nBen,buy,Bike,,90,100,{}\n"


@pytest.fixture
def run(paid):
    def run(market=MARKET, stays=(",", ",")):
        (paid.folder / "people.csv").write_text(PEOPLE.format(*stays))
        paid.file.write_text(f'{market}\n[population]\npeople = "people.csv"\n[tiers]\nflagship = "flagship"\n')
        return paid.run("--replicates=1")

    return run


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1.5h", 5400), ("2d 6h", 194_400), ("1 Week", 604_800)])
def test_a_length_of_time_is_read(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "1 month", "5 ms", "1h30", "1,5h", "-2d", "09:30", True, -1, float("inf")])
def test_what_might_be_misread_is_refused(text):
    with pytest.raises(ValueError, match="length of time"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("market", "words"),
    [
        (MARKET.replace("2d", "a fortnight"), ["market.duration", "a fortnight"]),
        (MARKET.replace('duration = "2d"', ""), ["needs a duration"]),
        (MARKET + 'offer_life = "0s"', ["market.offer_life"]),
        (MARKET + 'check_every = "1s"', ["check_every", "10,000"]),
        (MARKET + 'shocks = [{ at = "3d", notice = "Late" }]', ["shock 1, at 3d", "close at 2d"]),
        (MARKET + 'shocks = [{ at = "noon", notice = "Hi" }]', ["shocks", "noon"]),
        (MARKET + 'shocks = [{ at = "1d" }]', ["does nothing"]),
        (MARKET + 'shocks = [{ at = "1d", set = { fee = 2 } }]', ["shock 1", "fee"]),
        (MARKET + 'shocks = [{ at = "1d", set = { duration = "3d" } }]', ["cannot set 'duration'"]),
        (MARKET + 'shocks = [{ at = "1d", swap = { flagship = "huge" } }]', ["market.shocks", "huge"]),
    ],
)
def test_a_bad_setting_exits_2_and_is_named(run, market, words):
    code, said = run(market)
    assert (code, [word for word in words if word not in said]) == (2, []), said


@pytest.mark.parametrize(
    ("stay", "words"), [("1d,6h", "Ben leaves at 6h, which is not after arriving at 1d"), ("Monday,", "monday")]
)
def test_a_bad_stay_exits_2_and_is_named(run, stay, words):
    code, said = run(stays=(",", stay))
    assert (code, words.lower() in said.lower(), "people.csv" in said) == (2, True, True), said


@pytest.mark.parametrize(
    ("ben", "stay", "first_best"), [("6h,9d", (21_600, 172_800), 6000), ("1d,", (86_400, 172_800), 0)]
)
def test_people_in_a_file_come_and_go(run, paid, ben, stay, first_best):
    assert run(stays=(",1d", ben))[0] == 0
    results = paid.load()
    assert results.agents.select("arrives", "leaves").rows() == [(0, 86_400), stay]
    assert (results.markets["first_best_cents"].item(), results.deals.height) == (first_best, bool(first_best))


@pytest.mark.parametrize(
    ("market", "key"), [(MARKET + "rounds = 5", "rounds"), ('[market]\noffer_life = "1h"', "offer_life")]
)
def test_a_setting_of_the_other_kind_of_schedule_draws_a_note(run, market, key):
    code, said = run(market)
    assert (code, f"market.{key} has no effect" in said) == (0, True), said


@pytest.mark.parametrize(("market", "words"), [("", "arrives and leaves have no effect"), (MARKET, "after the close")])
def test_stays_that_cannot_be_played_draw_a_note(run, market, words):
    code, said = run(market, stays=(",", "3d,"))
    assert (code, words in said) == (0, True), said


def test_stays_in_bare_numbers_that_leave_no_turn_draw_a_note(run):
    assert "A stay of 2s leaves no time for a turn of 1m" in run(stays=("1,3", "2,5"))[1]


def test_a_shock_that_a_swept_schedule_drops_draws_a_note(run):
    sweep = '[sweep]\n"market.schedule" = ["continuous", "overlapping"]'
    said = run(MARKET + 'shocks = [{ at = "1d", notice = "Hello" }]\n' + sweep)[1]
    assert "market.shocks has no effect in some markets" in said
