import pytest

from agefm.schemas.nightly import NightlySettings
from agefm.schemas.settings import NIGHTLY_ONLY, Settings
from agefm_core.errors import UsageError
from agefm_core.options import Options

TEXT = 'pack = "builtin"\non_weak = "cover"\nkeep_faceless = true\nexclude = ["raw"]\n\n[thresholds]\ndlib = 0.5\n'
OPTIONS = Options(pack="builtin", on_weak="cover", keep_faceless=True, thresholds={"dlib": 0.5})


@pytest.fixture
def config(tmp_path):
    return tmp_path / "agefm.toml"


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("on_weak", "On-Weak").replace("cover", " Cover").replace("dlib", "DLIB"),
        TEXT.replace('["raw"]', '"raw"').replace("0.5", '"0.5"').replace("true", '"Yes"'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(config, text):
    config.write_bytes(text.encode())
    settings = Settings.load(config)
    assert (settings.options, settings.exclude) == (OPTIONS, ("raw",))


def test_flags_win_even_when_they_switch_something_off(config):
    config.write_text(TEXT)
    assert Settings.load(config, keep_faceless=False, pack=None).options == OPTIONS.model_copy(
        update={"keep_faceless": False}
    )


def test_a_target_is_found_beside_the_file(config):
    config.write_text('target = "me.jpg"')
    assert Settings.load(config).target == str(config.parent / "me.jpg")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'strenght = "strong"', "no setting called 'strenght' in .*agefm.toml: did you mean strength"),
        (b'strength = "max"', "strength in .* cannot be 'max': input should be 'subtle', 'balanced' or 'strong'"),
        (b"pack: builtin", "not valid TOML.*line 1"),
        (b'pack = "builtin"\nPack = "standard"', "pack is set twice"),
        (b"thresholds.dlib = nan", "thresholds.dlib .* finite"),
        (b"", "is empty"),
        (b"workers = 0", "workers .* greater than 0"),
        (TEXT.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_wrong_file_gets_its_cause(config, content, message):
    config.write_bytes(content)
    with pytest.raises(UsageError, match=message):
        Settings.load(config)


def test_one_file_serves_the_protection_and_the_nightly_evaluation(tmp_path):
    (config := tmp_path / "shared.toml").write_text('seed = 3\nsample = 50\nqueue = true\nsource = "in"')
    assert (Settings.load(config).seed, NightlySettings.load(config).sample) == (3, 50)
    assert {*NightlySettings.names()} - {*Settings.names()} == NIGHTLY_ONLY
    with pytest.raises(UsageError, match="no setting called 'sample'"):
        Settings.load(sample=50)
