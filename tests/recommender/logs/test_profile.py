import pytest

from recommender import InputError, Profile
from recommender.logs.profile import load_profile


def test_options_are_laid_over_the_file_and_its_paths_are_relative_to_it(tmp_path):
    path = tmp_path / "plant.toml"
    path.write_text('date_order = "dmy"\nfuncloc_table = "tree.csv"\n[columns]\ntext = "Was"\ndatetime = "Wann"\n')
    profile = load_profile(path, {"columns": {"text": "Notiz"}})
    assert profile.columns == {"text": ("Notiz",), "datetime": ("Wann",)}
    assert (profile.date_order, profile.funcloc_table) == ("dmy", tmp_path / "tree.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('timezone = "Berlin"', "timezone is 'Berlin', but should be a time zone such as Europe/Berlin"),
        ('dateorder = "dmy"', "no setting 'dateorder'; use .*date_order"),
        ('[columns]\ntxt = "Was"', "columns.txt is 'txt', but should be 'record_id'"),
        ('encoding = "ansi-ish"', "should be an encoding"),
        ('encoding = "idna"', "should be an encoding"),
        pytest.param("sheets = " + "[" * 5000, "is not TOML", id="nested"),
        ("type = problem", "is not TOML"),
    ],
)
def test_a_wrong_setting_is_named_with_what_would_be_right(tmp_path, content, message):
    (tmp_path / "plant.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        Profile.load(tmp_path / "plant.toml")


def test_a_profile_made_in_python_is_refused_alike_and_shows_only_what_is_set():
    assert repr(Profile(date_order="DMY")) == "Profile(date_order='dmy')"
    with pytest.raises(InputError, match="date_order is 'x', but should be 'dmy'"):
        Profile(date_order="x")
