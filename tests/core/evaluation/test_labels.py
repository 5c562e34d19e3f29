import pytest

from agefm_core.errors import UsageError
from agefm_core.evaluation.labels import identities_for, labels_for, truths_for, two_classes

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


@pytest.mark.parametrize(
    "text",
    [
        "3\r\nBald Big_Nose Male \r\n01.jpg -1  1  1\r\n02.jpg  1  1 -1\r\n03.jpg  1  1  1\r\n",
        "image_id,Male,Bald\n02.jpg,-1.0,1\n01.jpg,1e+00,\u22121\n",
        "person;male;bald\n1;yes;0\n7;No;TRUE\n",
    ],
    ids=["celeba", "csv", "people"],
)
def test_attributes_are_read_as_celeba_and_spreadsheets_give_them(text):
    assert truths_for(["1/01.jpg", "7/02.jpg"], text.encode(), ["Bald", "Male"]) == [[False, True], [True, False]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Bald Male\na.jpg 1 1\nb.jpg 1\n", "Line 3 .* lacks a value"),
        ("Bald Male\na.jpg 1 1\n", "no Bald for 1 of the photos, such as y/b.jpg"),
        ("Bald Young\na.jpg 1 1\n", "no column Male"),
        ("Bald Male\na.jpg 1 1\nb.jpg 1 0.5\n", "Male holds '0.5'"),
        ("Bald Male\na.jpg 0 1\nb.jpg -1 1\n", "both 0 and -1"),
    ],
)
def test_doubtful_attributes_are_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        truths_for(["x/a.jpg", "y/b.jpg"], text.encode(), ["Bald", "Male"])


def test_a_file_name_that_two_folders_share_names_no_photo():
    with pytest.raises(UsageError, match="No column"):
        labels_for(PATHS, b"photo,hair\na.jpg,red\n", "hair")


@pytest.mark.parametrize("text", ["000001.jpg 2\n000002.jpg 1\n", "person,photo\n2,000001.jpg\n1,000002.JPG\n"])
def test_identities_need_no_header(text):
    found = identities_for(["000001.jpg", "000002.jpg", "000003.jpg"], text.encode())
    assert found == {"000001.jpg": "2", "000002.jpg": "1"}
