"""A run folder or an experiment may be damaged, or come from a stranger."""

import json
from hashlib import sha256
from pathlib import Path

import pytest
from paid_study import PRICE

import marketsim
from marketsim import InputError


@pytest.fixture
def scripted(paid):
    overrides = {"population.size": 5, "market.rounds": 3}
    return marketsim.run("project-deal", out="shared/run", replicates=1, overrides=overrides, report=False).path


def edit_study(folder, change):
    path = folder / "inputs" / "study.json"
    frozen = json.loads(path.read_bytes())
    change(frozen)
    path.write_text(json.dumps(frozen))


@pytest.mark.parametrize("name", ["../../x", "prompts/../../../x", "ABSOLUTE", "a\\..\\..\\..\\x", "C:/x"])
def test_a_frozen_file_cannot_lie_outside_the_folder(paid, scripted, name):
    Path("shared/x").write_text("theirs")
    Path("x").write_text("mine")
    name = name.replace("ABSOLUTE", str(paid.folder / "shared" / "x"))
    edit_study(scripted, lambda frozen: frozen["files"].update({name: sha256(b"theirs").hexdigest()}))
    code, said = paid.cli("replay", scripted, "--out", "again")
    assert (code, Path("x").read_text(), Path("again").exists()) == (2, "mine", False)
    assert "study.json is damaged" in said


def test_an_arm_cannot_be_a_path(paid, scripted):
    edit_study(scripted, lambda frozen: frozen["scenarios"][0].update(arm="../../x"))
    code, said = paid.cli("replay", scripted, "--out", "again")
    assert (code, "'../../x' is not a name" in said, list(Path().glob("x*"))) == (2, True, [])


def test_a_link_among_the_prompts_cannot_lead_outside(paid):
    Path("secret").write_text("not for any server")
    Path("mine").mkdir()
    Path("mine/reply.j2").symlink_to(paid.folder / "secret")
    paid.write(prompts="mine")
    code, said = paid.run()
    assert (code, "reply.j2 is a link that leads out" in said, paid.server.calls) == (2, True, [])


@pytest.mark.parametrize("name", ["settlement", "parts", "journal.sqlite", "inputs"])
def test_a_run_is_not_written_through_a_link(paid, name):
    paid.server.fault = lambda call: "quota" if call.number else None
    paid.run()
    inside = Path("run", name)
    inside.rename("outside") if inside.exists() else Path("outside").mkdir()
    inside.symlink_to(paid.folder / "outside")
    code, said = paid.cli("run", "run", "--max-cost", 5)
    assert (code, "is a link that leads out" in said) == (2, True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda frozen: frozen.pop("scenarios"),
        lambda frozen: frozen.update(files=[]),
        lambda frozen: frozen["files"].pop("styles/office.toml"),
        lambda frozen: frozen["scenarios"][0]["market"].update(rounds="many"),
        lambda frozen: frozen["scenarios"][0]["tiers"]["small"].pop("policy"),
        lambda frozen: frozen["scenarios"][0].update(unheard_of=1),
    ],
)
def test_a_damaged_study_is_named(paid, scripted, damage):
    edit_study(scripted, damage)
    for command in (("replay", scripted, "--out", "again"), ("run", scripted)):
        code, said = paid.cli(*command)
        assert (code, "study.json is damaged" in said) == (2, True), said


@pytest.mark.parametrize(
    "cut", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:4] + bytes(200) + data[204:]]
)
def test_a_damaged_table_is_named(paid, scripted, cut):
    (scripted / "deals.parquet").write_bytes(cut((scripted / "deals.parquet").read_bytes()))
    for command in ("report", "export", "run"):
        code, said = paid.cli(command, scripted)
        assert (code, "deals.parquet is damaged" in said) == (2, True), said
    with pytest.raises(InputError, match=r"deals\.parquet is damaged"):
        marketsim.load(scripted).welfare()
    assert paid.cli("replay", scripted, "--out", "again", "--no-report")[0] == 0


@pytest.mark.parametrize("damage", [lambda file: file.write_bytes(file.read_bytes()[:50]), Path.unlink])
def test_a_damaged_part_is_played_again_at_no_cost(paid, damage):
    paid.write(replicates=2, tier={"concurrency": 1})
    assert paid.run(cap=0.14)[0] == 3
    saved = paid.load().events
    damage(next(Path("run/parts").glob("*/events.parquet")))
    code, said = paid.run()
    assert (code, "was damaged, so its markets are played again" in said) == (0, True)
    assert saved.height
    assert paid.load().events.filter(market=1).equals(saved)
    assert len(paid.server.calls) == paid.load().calls.height


def test_where_each_key_goes_is_said_before_any_call(paid, monkeypatch):
    monkeypatch.setenv("MY_KEY", "dummy-key")
    paid.write(tier={"api_key_env": "MY_KEY"})
    paid.server.fault = lambda call: "quota"
    for said in (paid.cli("check", paid.file)[1], paid.run()[1]):
        assert f"MY_KEY goes to {paid.server.url.removeprefix('http://')}" in said
        assert "WILL BE SENT" not in said


@pytest.mark.parametrize(
    ("tier", "host"),
    [
        ({"base_url": "https://models.invalid/v1", "price": {"input": 0, "output": 0}}, "models.invalid"),
        ({"base_url": "https://api.openai.com.invalid/v1", "price": PRICE}, "api.openai.com.invalid"),
    ],
)
def test_a_key_for_another_host_is_announced_prominently(paid, tier, host):
    """The variable is not set, so that nothing is sent."""
    paid.write("openai", tier | {"api_key_env": "OPENAI_UNSET_KEY"})
    for code, said in (paid.cli("check", paid.file), paid.run()):
        assert (code, f"Warning: YOUR OPENAI_UNSET_KEY WILL BE SENT TO {host}," in said) == (2, True)
