import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from drypoint import DrypointError
from drypoint.holdout.samples import hold_out
from drypoint.labels import LabelOptions, check_samples, find_dataset, is_dataset, open_dataset
from drypoint.media.demo import photo
from scenes import save, scene, scene_with_regions, write_dataset


def write(root, *pairs):
    """Each pair is a picture's path and then its labels' paths, with spaces between."""
    for seed, names in enumerate(pairs):
        (rgb, outline, regions), (picture, *labels) = scene_with_regions(seed), names.split()
        save(root / picture, rgb)
        for label in (root / label for label in labels):
            if label.suffix == ".mat":
                label.parent.mkdir(parents=True, exist_ok=True)
                truth = {"Segmentation": regions + 1, "Boundaries": outline.astype(np.uint8)}
                scipy.io.savemat(label, {"groundTruth": truth})
            else:
                save(label, outline)
    return root


def found(root, dataset):
    def names(sample):
        return " ".join(path.relative_to(root).as_posix() for path in (sample.picture, *sample.labels))

    return {split: [names(sample) for sample in samples] for split, samples in dataset.splits.items()}


LAYOUTS = {
    "BIPED": (
        {
            "train": ["edges/imgs/train/rgbr/real/RGB_001.jpg edges/edge_maps/train/rgbr/real/RGB_001.png"],
            "test": ["edges/imgs/test/rgbr/RGB_008.jpg edges/edge_maps/test/rgbr/RGB_008.png"],
        },
        [],
    ),
    "UDED": ({"all": ["imgs/01-a.png gt/01-a.png"]}, ["imgs/01-a.png gt_mat/01-a.mat"]),
    "CrackForest": ({"all": ["image/001.jpg groundTruth/001.mat"]}, ["image/201.jpg"]),
    "DeepCrack": (
        {"train": ["train_img/1-2.jpg train_lab/1-2.png"], "test": ["test_img/1-2.jpg test_lab/1-2.png"]},
        [],
    ),
    "NYUD of RCF": (
        {"train": ["train/Images/img_5003.png train/GT/img_5003.png"]},
        ["train/HHA/img_5003.png", "test/Images/img_5001.png", "test/HHA/img_5001.png"],
    ),
    "NYUD of Gupta": (
        {"all": ["data/images/img_5001.png benchmarkData/groundTruth/img_5001.mat"]},
        ["data/depth/img_5001.png", "data/hha/img_5001.png"],
    ),
    "HED-BSDS": (
        {
            "train": [
                f"train/aug_data{scale}/{pose}/7.jpg train/aug_gt{scale}/{pose}/7.png"
                for scale in ("", "_scale_0.5")
                for pose in ("0.0_1_0", "0.0_1_1", "90.0_1_0")
            ]
        },
        ["test/9.jpg"],
    ),
    "BSDS500 as it unpacks": (
        {"val": ["BSDS500/data/images/val/3.jpg BSDS500/data/groundTruth/val/3.mat"]},
        ["bench/data/images/2018.jpg bench/data/groundTruth/2018.mat"],
    ),
    "splits above": (
        {"train": ["train/images/a.jpg train/masks/a.png"], "val": ["valid/images/a.jpg valid/masks/a.png"]},
        [],
    ),
    "one folder of masks": ({"train": ["images/train/a.jpg masks/a.png"], "val": ["images/val/b.jpg masks/b.png"]}, []),
    "scenes": ({"all": ["images/day/1.jpg masks/day/1.png", "images/night/1.jpg masks/night/1.png"]}, []),
    "annotators": (
        {"all": ["images/a.png masks/a.1.png masks/a.2.png", "images/b.png masks/one/b.png masks/two/b.png"]},
        [],
    ),
    "names with affixes": ({"all": ["photos/b.JPG labels/b.JPG.png", "photos/img_1.jpg labels/mask_1.png"]}, []),
    "side by side": ({"all": ["a.jpg a_mask.png", "cliff_edge.jpg cliff_edge_mask.png"]}, []),
    "beside an overlay": ({"all": ["a.jpg a_mask.png"]}, ["a_mask_overlay.jpg"]),
    "a folder each": ({"all": [f"{n}/image.png {n}/mask.png" for n in (1, 2)]}, []),
    "NYUD of RCF, scaled": (
        {"train": [f"train/Images{scale}/img_1.png train/GT{scale}/img_1.png" for scale in ("", "_05", "_15")]},
        ["train/HHA/img_1.png", "train/HHA_05/img_1.png"],
    ),
    "Cityscapes": (
        {
            split: [f"leftImg8bit/{split}/{n}_leftImg8bit.png gtFine/{split}/{n}_gtFine_labelIds.png" for n in names]
            for split, names in (("train", ["ulm/ulm_000_019", "ulm/ulm_001_019"]), ("val", ["bonn/bonn_000_019"]))
        },
        [],
    ),
    "CamVid": ({split: [f"{split}/1.png {split}annot/1.png"] for split in ("train", "val", "test")}, []),
    "CamVid in colour": ({"test": [f"test/f_{n}.png test_labels/f_{n}_L.png" for n in (1, 2)]}, []),
    "names of things": (
        {"all": [f"shots/{name}.jpg drawn/{name}.png" for name in ("red", "red_bus", "red_car", "tall_bus")]},
        ["shots/red_van.jpg"],
    ),
    "pictures at the top": ({"all": ["a.jpg masks/a.png"]}, []),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_rule_pairs_each_layout(tmp_path, layout):
    expected, others = LAYOUTS[layout]
    write(tmp_path, *others, *(pair for pairs in expected.values() for pair in pairs))
    if "BSDS500" in layout:
        write(tmp_path, train := "BSDS500/data/images/train/4.jpg BSDS500/data/groundTruth/train/4.mat")
        expected = expected | {"train": [train]}
    dataset = open_dataset(tmp_path)
    assert found(tmp_path, dataset) == expected
    assert set(check_samples(dataset.split("all"))) == {(80, 96)}


def test_unlabelled_pictures_are_counted_and_the_rest_are_scored(cli):
    write(Path("CFD"), "image/1.jpg groundTruth/1.mat", "image/2.jpg", "image/3.jpg")
    printed = cli("eval", "--data", "CFD", "--model", "canny", "--thresholds", "9", "--tolerance", "2px")
    assert "2 pictures (CFD/image/2.jpg, CFD/image/3.jpg) are unlabelled" in printed
    assert float(printed.split("ODS ")[1][:6]) > 0.8


def test_two_folders_of_labels_are_settled_by_an_option(tmp_path):
    write(tmp_path, "JPEGImages/a.jpg SegmentationClass/a.png SegmentationObject/a.png")
    with pytest.raises(DrypointError, match="--label-folder SegmentationClass"):
        open_dataset(tmp_path)
    dataset = open_dataset(tmp_path, options=LabelOptions(label_folder="SegmentationObject"))
    assert found(tmp_path, dataset) == {"all": ["JPEGImages/a.jpg SegmentationObject/a.png"]}


def test_folders_with_names_of_their_own_are_settled_by_options(tmp_path):
    write(tmp_path, "links/a.jpg Risse/a.png", "rechts/a.jpg")
    with pytest.raises(DrypointError, match="--picture-folder links\n  --picture-folder rechts"):
        open_dataset(tmp_path)
    dataset = open_dataset(tmp_path, options=LabelOptions(picture_folder="rechts"))
    assert found(tmp_path, dataset) == {"all": ["rechts/a.jpg Risse/a.png"]}


def test_one_scenes_labels_never_go_to_another_scenes_pictures(tmp_path):
    write(tmp_path, "images/night/1.jpg masks/night/1.png masks/day/1.png")
    with pytest.raises(DrypointError, match=r"several sets of labels, such as .*masks/day/1\.png"):
        open_dataset(tmp_path)
    (tmp_path / "masks/day/1.png").rename(tmp_path / "masks/day/2.png")
    with pytest.raises(DrypointError, match=r"masks/day/2\.png has no picture"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        "test/images/1_test.tif test/1st_manual/1_manual1.gif test/2nd_manual/1_manual2.gif test/mask/1_test_mask.gif",
        "images/a.png v1/labels/a.png v2/labels/a.png",
        "images/a.png masks/a.png edges/a.png",
        "images/a.png drawn/a.png old/drawn/a.png drawn/old/a.png",
        "images/a.png masks/a.png masks/a_old.png",
        "left/u_1_left.png gtFine/u_1_gtFine_color.png gtFine/u_1_gtFine_labelIds.png",
        "a.jpg a-1stHO.png a-2ndHO.png",
        "train_img/a.jpg train_edge/a.png train_region/a.png",
        "images/a.png Bob's/a.png Ann's/a.png",
    ],
)
def test_each_of_several_sets_of_labels_is_offered_and_opens_as_typed(tmp_path, files):
    picture, *labels = files.split()
    with pytest.raises(DrypointError) as refusal:
        open_dataset(write(tmp_path, files))
    typed = [shlex.split(line)[1] for line in re.findall("--label-folder .*", str(refusal.value))]
    opened = [open_dataset(tmp_path, options=LabelOptions(label_folder=choice)) for choice in typed]
    pairs = [pair for dataset in opened for some in found(tmp_path, dataset).values() for pair in some]
    assert sorted(pairs) == sorted(f"{picture} {label}" for label in labels)


def test_two_kinds_of_label_that_no_option_tells_apart_are_not_taken_for_annotators(tmp_path):
    with pytest.raises(DrypointError, match="pair the files in a list"):
        open_dataset(write(tmp_path, "images/1.jpg masks/gt_1.png masks/mask_1.png"))


@pytest.mark.parametrize("seed", range(25))
def test_folders_of_any_names_pair_by_any_constant_endings(tmp_path, seed):
    random = np.random.default_rng(seed)
    pictures, labels = random.choice(["Bilder", "cam_2", "set/raw", "x", "test results", "v1.0"], 2, replace=False)
    own, other = random.choice(["", "_left", "-L", "_gtFine_labelIds", " final", "_manual1", ".seg"], 2, replace=False)
    names = [f"{random.choice(['', 'p', 'site_a_'])}{number}" for number in range(random.integers(2, 6))]
    pairs = [f"{pictures}/{name}{own}.jpg|{labels}/{name}{other}.png".split("|") for name in names]
    for number, (picture, label) in enumerate(pairs):
        rgb, outline, regions = scene_with_regions(number)
        save(tmp_path / picture, rgb)
        save(tmp_path / label, [outline, regions, regions * np.uint8(80)][seed % 3])
    samples = find_dataset(tmp_path).split("all")
    assert {(one.picture, *one.labels) for one in samples} == {(tmp_path / a, tmp_path / b) for a, b in pairs}


def test_two_folders_of_photographs_with_the_same_names_are_no_dataset(tmp_path):
    save(tmp_path / "day/1.jpg", photo())
    save(tmp_path / "night/1.jpg", photo() // 8)
    assert not is_dataset(tmp_path)


def test_labels_alone_can_be_opened_but_not_beside_pictures_of_other_names(tmp_path):
    save(tmp_path / "masks/a.png", scene(0)[1])
    assert [sample.name for sample in open_dataset(tmp_path).split()] == ["a"]
    assert not is_dataset(tmp_path)
    with pytest.raises(DrypointError, match=r"a\.png has no picture"):
        open_dataset(write(tmp_path, "images/b.jpg"))


def test_splits_come_from_files_of_names_where_folders_give_none(tmp_path):
    write(tmp_path, *(f"images/img_500{n}.png groundTruth/img_500{n}.mat" for n in (1, 2, 3)))
    expected = {"train": ["img_5002"], "val": ["img_5003"], "test": ["img_5001"]}

    def splits():
        return {split: [one.name for one in some] for split, some in find_dataset(tmp_path).splits.items()}

    scipy.io.savemat(tmp_path / "eccv14-splits.mat", {"trainval": [5002, 5003], "val": [5003], "test": [5001]})
    assert splits() == expected
    (tmp_path / "eccv14-splits.mat").unlink()
    for split, (name,) in expected.items():
        (tmp_path / f"{split}.txt").write_text(f"{name}\r\n")
    assert splits() == expected


def test_multicue_has_two_tasks_and_three_seeded_splits(tmp_path):
    people = "edges/s{}.1", "edges/s{}.2", "edges/s{}.3", "boundaries/s{}.1", "boundaries/s{}.2"
    labels = " ".join(f"ground-truth/images/{person}.png" for person in people)
    write(tmp_path, *(f"images/s{index}.png {labels.replace('{}', str(index))}" for index in range(10)))
    tests = [[sample.name for sample in open_dataset(tmp_path, trial=trial).split()] for trial in (1, 2, 3)]
    assert tests == [["s7", "s1"], ["s1", "s0"], ["s4", "s7"]]
    assert len(open_dataset(tmp_path, "edges").split()[0].read_labels()) == 3
    assert len(open_dataset(tmp_path).split()[0].read_labels()) == 2


def test_bsds500_has_its_three_splits(shared):
    dataset = open_dataset(shared / "data/BSDS500")
    assert {name: len(samples) for name, samples in dataset.splits.items()} == {"train": 200, "val": 100, "test": 200}
    assert len(dataset.split()[0].read_labels()) >= 4


def test_pictures_with_captions_or_boxes_are_no_dataset(tmp_path):
    write(tmp_path, "a/1.jpg", "b/images/1.jpg")
    (tmp_path / "a/1.txt").write_text("Three discs.")
    (tmp_path / "a/1.json").write_text('{"exposure": 3}')
    (tmp_path / "b/labels").mkdir()
    (tmp_path / "b/labels/1.txt").write_text("0 0.5 0.5 0.2 0.2")
    assert not is_dataset(tmp_path / "a")
    assert not is_dataset(tmp_path / "b")
    with pytest.raises(DrypointError, match="only boxes"):
        open_dataset(tmp_path / "b")


PAIRS = [["images/0.png", "masks/0.png"], ["images/a b, c.png", "masks/a b, c.png"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.lst", b"images/0.png masks/0.png\nimages/a b, c.png masks/a b, c.png\n"),
        ("a.lst", b"\xef\xbb\xbfimages\\0.png\tmasks\\0.png \r\n\r\n  ./images/a b, c.png   masks/a b, c.png"),
        ("a.txt", "# pairs\rimages/0.png masks/0.png\rimages/a b, c.png\tmasks/a b, c.png".encode("utf-16")),
        ("a.csv", b'image,mask\nimages/0.png,masks/0.png\n"images/a b, c.png","masks/a b, c.png"\n,\n'),
        ("a.csv", b"Pairs\nimage;mask\nimages/0.png;masks/0.png\nimages/a b, c.png;masks/a b, c.png\n"),
        ("a.csv", b'mask,image\nmasks/0.png,images/0.png\n"masks/a b, c.png","images/a b, c.png"'),
        ("a.lst", json.dumps(PAIRS).encode()),
        ("a.json", json.dumps([{"mask": mask, "image": image} for image, mask in PAIRS], indent=2).encode("utf-8-sig")),
        ("a.lst", b"0.png 0.png\na b, c.png a b, c.png"),
        ("a.lst", b"images/0.png\nimages/a b, c.png"),
    ],
    ids=[
        "clean",
        "Windows",
        "UTF-16",
        "CSV",
        "semicolons",
        "swapped",
        "JSON",
        "objects",
        "two roots",
        "pictures alone",
    ],
)
def test_a_list_is_the_same_however_it_was_saved(tmp_path, name, content):
    for picture, mask in [*PAIRS, ["images/unlisted.png", "masks/unlisted.png"]]:
        save(tmp_path / picture, scene(0)[0])
        save(tmp_path / mask, scene(0)[1])
    (tmp_path / name).write_bytes(content)
    assert found(tmp_path, open_dataset(tmp_path / name)) == {"all": [" ".join(pair) for pair in PAIRS]}


def test_a_lists_bad_lines_are_named(tmp_path):
    (write_dataset(tmp_path, 2) / "a.lst").write_text(
        "images/0.png masks/0.png\nimages/1.png\nimages/0.png masks/9.png"
    )
    with pytest.raises(DrypointError, match=r"line 2 needs a picture and its label.\n.*line 3: .*9.png does not exist"):
        open_dataset(tmp_path / "a.lst")


def test_every_problem_is_named_before_work_starts(cli):
    data = write_dataset(Path("data"), 4)
    Path("data/masks/1.png").rename("data/masks/stray.png")
    message = cli("eval", "--data", data, "--model", "canny", fails=True)
    assert "1.png has no label" in message
    assert "stray.png has no picture" in message
    save(Path("data/masks/1.png"), scene(1, (50, 40))[1])
    Path("data/masks/stray.png").unlink()
    Path("data/images/2.png").write_bytes(b"")
    message = cli("eval", "--data", data, "--model", "canny", fails=True)
    assert "1.png is 50x40" in message
    assert "2.png" in message


@pytest.mark.parametrize("name", ["{copy}/p{photo}", "p{photo}_rot{copy}", "{number}"])
def test_no_copy_of_a_held_out_picture_is_trained_on(tmp_path, name):
    photograph_of = {}
    for number in range(80):
        original, copy = divmod(number, 8)
        stem = name.format(photo=original, copy=copy, number=number)
        rgb, outline = (np.rot90(one[:, :: 1 if copy < 4 else -1], copy).copy() for one in scene(original, (160, 120)))
        photograph_of[save(tmp_path / f"images/{stem}.jpg", rgb)] = original
        save(tmp_path / f"masks/{stem}.png", outline)
    trained, held = ([photograph_of[one.picture] for one in part] for part in hold_out(find_dataset(tmp_path), 30))
    assert len(set(held)) == len(held) == 2
    assert not set(trained) & set(held)
    assert len(trained) == 64


def test_validation_comes_from_val_and_never_from_test(tmp_path):
    for split, count in (("train", 3), ("val", 2), ("test", 4)):
        for index in range(count):
            # The first picture of train is also the first of val.
            rgb, outline = scene(index if split == "val" or index == 0 else index + 10 * count)
            save(tmp_path / split / f"images/{split}{index}.png", rgb)
            save(tmp_path / split / f"masks/{split}{index}.png", outline)
    trained, held = ([sample.name for sample in part] for part in hold_out(find_dataset(tmp_path), 30))
    assert (trained, held) == (["train1", "train2"], ["val0", "val1"])


def test_pictures_that_all_look_alike_and_share_a_name_can_still_be_held_out(tmp_path):
    for index in range(5):
        save(tmp_path / f"{index}/image.png", scene(0)[0])
        save(tmp_path / f"{index}/image_mask.png", scene(0)[1])
    assert [len(part) for part in hold_out(find_dataset(tmp_path), 30)] == [4, 1]
