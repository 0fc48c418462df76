import numpy as np
import pytest
from PIL import Image

from adequacy.data import ImageSet, InputError, load_set, open_set, save_set

pytestmark = pytest.mark.filterwarnings("error")


def training_set(class_names=None):
    return ImageSet(np.zeros((1, 4, 4), np.uint8), [0], class_names=class_names)


def test_classes_are_numbered_in_text_order(make_folder):
    folder = make_folder("train", "cab")
    images = load_set(f"{folder}/")
    assert images.name == f"{folder}/"
    assert images.class_names == ("a", "b", "c")
    assert images.labels.tolist() == [0, 1, 2]
    assert images.images[:, 0, 0, 0].tolist() == [20, 30, 10]
    assert images.metadata["path"].tolist() == ["a/0.png", "b/0.png", "c/0.png"]


def test_a_missing_class_shifts_no_label(make_folder):
    train = load_set(make_folder("train", "abc"))
    folder = make_folder("test", "ac")
    for source in (folder, load_set(folder)):
        test = load_set(source, like=train)
        assert (test.labels.tolist(), test.class_names) == ([0, 2], ("a", "b", "c"))


@pytest.mark.parametrize(
    ("class_names", "folders", "labels"),
    [
        (None, ["00007", "11"], [7, 11]),
        (["cat", "dog", "eel"], ["00002", "1"], [2, 1]),
        (["cat", "dog"], ["Dog "], [1]),
        (["A", "a"], ["a"], [1]),
        (["tea", "caf\u00e9"], ["cafe\u0301"], [1]),
        (["0", "1", "10", "2"], ["002", "10"], [3, 2]),
        (["30", "50", "stop"], ["50"], [1]),
    ],
)
def test_folders_take_the_training_sets_numbers(make_folder, class_names, folders, labels):
    assert load_set(make_folder("test", folders), like=training_set(class_names)).labels.tolist() == labels


@pytest.mark.parametrize(
    ("class_names", "folder"), [("ab", "zebra"), (None, "zebra"), ("ab", "2"), (["30", "stop"], "1")]
)
def test_an_unknown_class_is_named(make_folder, class_names, folder):
    with pytest.raises(InputError, match=f"'{folder}'"):
        load_set(make_folder("test", [folder]), like=training_set(class_names))


def test_folders_0_to_11_hold_their_numbers(make_folder):
    images = load_set(make_folder("train", map(str, range(12))))
    assert (images.images[:, 0, 0, 0] == 10 * (images.labels + 1)).all()


def test_a_word_among_numbered_folders_is_pointed_out(make_folder):
    with pytest.raises(InputError, match=r"beside 'misc'.*text order"):
        load_set(make_folder("train", [*map(str, range(12)), "misc"]))


def test_numeric_names_out_of_order_cannot_meet_bare_labels():
    named, bare = training_set(["0", "1", "10", "2"]), training_set()
    for images, like in ((named, bare), (bare, named)):
        with pytest.raises(InputError, match="numeric order"):
            load_set(images, like=like)


def test_clutter_changes_nothing(make_folder):
    folder = make_folder("train", "ab")
    clean = load_set(folder)
    for junk in (".ipynb_checkpoints/0.png", "a/.ipynb_checkpoints/0.png", "__MACOSX/a/0.png", "a/._0.png"):
        (folder / junk).parent.mkdir(parents=True, exist_ok=True)
        (folder / junk).write_text("junk")
    (folder / "README.txt").write_text("junk")
    (folder / "a/Thumbs.db").write_text("junk")
    (folder / "b/more").mkdir()
    (folder / "b/0.png").rename(folder / "b/more/0.PNG")
    cluttered = load_set(folder)
    assert (cluttered.digest, cluttered.class_names) == (clean.digest, clean.class_names)


def test_what_is_left_out_is_pointed_out(make_folder):
    folder = make_folder("train", "ac")
    (folder / "b").mkdir()
    Image.new("L", (4, 4)).save(folder / "loose.png")
    with pytest.raises(InputError, match="'b' hold no images"):
        load_set(folder)
    (folder / "b").rmdir()
    assert "loose.png" in open_set(folder).notes[0]


def test_a_saved_set_does_not_hide_class_folders_in_silence(make_folder):
    folder = make_folder("test", "ab")
    save_set(training_set(), folder / "images.npz")
    with pytest.raises(InputError, match=r"images\.npz.*'a', 'b'"):
        load_set(folder)
    for picture in folder.glob("*/0.png"):
        picture.rename(picture.with_suffix(".html"))
    assert len(load_set(folder)) == 1


def test_the_wrong_level_of_folders_is_refused(make_folder):
    folder = make_folder("all", ["train/a", "test/a"])
    with pytest.raises(InputError, match="splits, not classes"):
        load_set(folder)
    with pytest.raises(InputError, match="no class folders"):
        load_set(folder / "train/a")


def test_a_class_may_be_called_train(make_folder):
    assert load_set(make_folder("vehicles", ["bus", "train"])).class_names == ("bus", "train")


@pytest.mark.parametrize(("link", "target"), [("loop", ".."), ("gone.png", "nothing")])
def test_bad_links_are_named(make_folder, link, target):
    folder = make_folder("train", "a")
    (folder / "a" / link).symlink_to(target)
    with pytest.raises(InputError, match=link):
        load_set(folder)
