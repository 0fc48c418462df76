import pytest

from adequacy.data import InputError, load_set

CLEAN = "path,label\nimg/a/0.png,cat\nimg/b/0.png,dog\n"


@pytest.fixture
def read(make_folder, tmp_path):
    make_folder("img", "ab")

    def save_and_load(text, encoding="utf-8", like=None):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return load_set(tmp_path / "labels.csv", like=like)

    return save_and_load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        '"Pets" 2024,\n,\n' + CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("path,label", "File Name,Class_ID"),
        CLEAN.replace("img/", ".\\IMG\\").replace("png", "PNG"),
        CLEAN.replace("cat\n", "cat\npath,label\n"),
        ',"Label","Path"\n0,"cat","img/a/0.png"\n1,"dog","img/b/0.png"',
    ],
)
def test_as_spreadsheets_save_it(read, text):
    images = read(text)
    assert images.images[:, 0, 0, 0].tolist() == [10, 20]
    assert (images.labels.tolist(), images.class_names) == ([0, 1], ("cat", "dog"))
    assert images.metadata.columns.tolist() == ["path"]


@pytest.mark.parametrize("eleven", ["11", "011", "11.0", '"11,0"', f"{11:.18e}", "１１"])
def test_numbers_are_labels(read, eleven):
    images = read(CLEAN.replace("cat", eleven).replace("dog", "2"))
    assert (images.labels.tolist(), images.class_names) == ([11, 2], None)


def test_test_labels_match_in_any_letter_case(read):
    assert read("path,label\nimg/a/0.png,DOG", like=read(CLEAN)).labels.tolist() == [1]


def test_further_columns_are_metadata(read):
    images = read(
        "path;label;class;speed;id;count;gap\nimg/a/0.png;0;NA;1,5;007;1,234;n/a\nimg/b/0.png;1;=1+1;2;8;5;3"
    )
    assert images.metadata.drop(columns="path").fillna({"gap": -1}).to_dict("list") == {
        "class": ["NA", "=1+1"],
        "speed": [1.5, 2],
        "id": ["007", "8"],
        "count": ["1,234", "5"],
        "gap": [-1, 3],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("path,label\n", "no inputs"),
        (CLEAN.removeprefix("path,label\n"), "has no header"),
        ("img/a/0.png cat\nimg/b/0.png dog\n", "has no header"),
        (CLEAN.replace("dog", ""), "line 3: the label is missing"),
        (CLEAN.replace("dog", "dog, small"), "line 3: more cells"),
        (CLEAN.replace("dog", "Cat"), "line 3: are 'Cat' and 'cat' one class"),
        (CLEAN.replace("dog", "#N/A"), "line 3: is '#N/A' a class"),
        (CLEAN.replace("dog", "cat\0"), "line 3: is .* a class"),
        (CLEAN.replace("cat", "0").replace("dog", "-1"), "line 3: the label is missing, and '-1'"),
        (CLEAN.replace("cat", "0").replace("dog", "1.000"), "line 3: is '1.000' a class"),
        (CLEAN.replace("cat", "0").replace("dog", "todo"), "line 3: is 'todo' a class"),
        (CLEAN.replace("b/", "c/"), "line 3: there is no file 'img/c/0.png'"),
        (CLEAN.replace("b/", "b" * 5000), "line 3: there is no file"),
        ('Title\npath,label,note\nimg/a/0.png,cat,"open\nimg/b/0.png,dog,\n', "line 3: .*quotation mark"),
        ("path,class,category\nimg/a/0.png,cat,pet", "'class', 'category' could each be the label"),
    ],
    ids=lambda text: text[-20:],
)
def test_what_is_ambiguous_or_wrong_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_say_how_to_save(read, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(CLEAN.replace("cat", "café"), encoding)
