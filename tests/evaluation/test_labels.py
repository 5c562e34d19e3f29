import pytest

from agefm_core.errors import UsageError
from agefm_core.labels import labels_for, two_classes

PATHS = ["001/a.jpg", "002/a.jpg", "024/a.jpg"]


@pytest.mark.parametrize(
    "text",
    [
        "id,age,hair_colour\n001,24,red\n002,30,grey\n024,1,NA\n",
        "\ufeffID;Age;Hair Colour\r\n001;24,5;Red\r\n002;30; grey \r\n;;\r\n",
        "Our sitters,,\n\nage\tid\thair_colour\n24\t1\tred.\n30\t2.0\tgrey\n",
        'sep=,\nphoto,hair_colour\n"001\\a.jpg",red\n./002/a,grey\n002,red\nnobody,red\n',
        "row,id,hair_colour\n1,002,grey\n2,001,red\n",
    ],
    ids=["plain", "semicolons", "title and lost zeros", "photos", "row numbers"],
)
def test_labels_are_read_as_people_save_them(text):
    assert labels_for(PATHS, text.encode(), "hair_colour") == {"001/a.jpg": "red", "002/a.jpg": "grey"}


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"id,age\n001,3\n", "no column hair. Its header is: id, age"),
        (b"id,hair\n001,red\n1,grey\n", "Lines 2 and 3"),
        (b"id,hair\nann,red\n", "No column .* names a person"),
        (b"id,hair\n001,NA\n", "empty for all"),
        (b"id,hair,Hair\n001,red,grey\n", "two columns"),
        (b"id,hair\n001,red, dyed\n", "Line 2 .* more cells"),
        (b"row,id,hair\n1,2,grey\n2,1,red\n", "Columns 1 and 2"),
        ("id,hair\n001,red\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(file, cause):
    with pytest.raises(UsageError, match=cause):
        labels_for(PATHS, file, "hair")


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        (["no"] * 20 + ["yes"] * 5, "", [False] * 20 + [True] * 5),
        (["0"] * 5 + ["1"] * 20, "", [False] * 5 + [True] * 20),
        ([str(age) for age in range(5, 20)], "", [False] * 5 + [None] * 5 + [True] * 5),
        (["red", "grey", "black"] * 5, "Grey", [False, True, False] * 5),
    ],
)
def test_a_column_is_split_into_two_classes(values, positive, expected):
    classes = two_classes({str(at): value for at, value in enumerate(values)}, "column", positive)
    assert [classes.get(str(at)) for at in range(len(values))] == expected


@pytest.mark.parametrize(("label", "cause"), [("1,5", "not a number"), ("1", "at least 5 of each")])
def test_a_column_without_two_classes_is_refused(label, cause):
    with pytest.raises(UsageError, match=cause):
        two_classes(dict.fromkeys("abcdefghijkl", label), "column")
