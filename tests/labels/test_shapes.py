import base64
import json

import cv2
import numpy as np
import pytest

from drypoint import DrypointError
from drypoint.labels import LabelOptions, check_samples, open_dataset
from scenes import save, scene

WIDTH, HEIGHT = 96, 80
TRIANGLE, ZIGZAG = [[10, 10], [70, 20], [31, 61]], [[80, 5], [90, 40], [75, 70]]
BLOCK = np.zeros((HEIGHT, WIDTH), np.uint8)
BLOCK[20:50, 30:70] = 1


def drawn(closed=(), open=()):
    canvas = np.zeros((HEIGHT, WIDTH), np.uint8)
    cv2.polylines(canvas, [np.array(points) for points in closed], True, 255)
    return cv2.polylines(canvas, [np.array(points) for points in open], False, 255)


def labelme(*shapes):
    listed = [{"shape_type": kind, "points": points, **dict(more)} for kind, points, *more in shapes]
    return json.dumps({"shapes": listed, "imageWidth": WIDTH, "imageHeight": HEIGHT, "imagePath": "..\\a.jpg"})


def coco(*outlines, width=WIDTH):
    images = [{"id": 7, "file_name": "a.jpg", "width": width, "height": HEIGHT}]
    return json.dumps({"images": images, "annotations": [{"image_id": 7, "segmentation": one} for one in outlines]})


def cvat(shapes):
    return f'<annotations><image id="0" name="a.jpg" width="{WIDTH}" height="{HEIGHT}">{shapes}</image></annotations>'


def spelt(points):
    return ";".join(f"{x}.00,{y}.00" for x, y in points)


YOLO = "3 " + " ".join(f"{x / WIDTH:.6f} {y / HEIGHT:.6f}" for x, y in TRIANGLE) + "\n"
FLAT = np.ravel(TRIANGLE).tolist()
FILES = {
    "labelme": ("a.jpg", "a.json", labelme(("polygon", TRIANGLE), ("linestrip", ZIGZAG), ("point", [[3, 3]]))),
    "labelme apart": ("images/a.jpg", "annotations/a.json", labelme(("polygon", TRIANGLE), ("linestrip", ZIGZAG))),
    "CVAT": (
        "images/a.jpg",
        "annotations.xml",
        cvat(f'<polygon points="{spelt(TRIANGLE)}"/><polyline points="{spelt(ZIGZAG)}"/><box xtl="1"/>'),
    ),
    "COCO": ("val2017/a.jpg", "annotations/instances_val2017.json", coco([FLAT])),
    "COCO of Roboflow": ("valid/a.jpg", "valid/_annotations.coco.json", coco([FLAT], [])),
    "YOLO": ("images/val/a.jpg", "labels/val/a.txt", YOLO),
}


def read(root, picture, name, text, encoding="utf-8", data=""):
    save(root / picture, scene(0)[0])
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text, encoding, newline="\n" if encoding == "utf-8" else "\r\n")
    samples = open_dataset(root / data).split()
    check_samples(samples)
    return samples[0].read_labels()[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FILES)
def test_polygons_give_outlines_and_polylines_stay_open(tmp_path, form, encoding):
    expected = drawn([TRIANGLE], [] if form[:4] in {"COCO", "YOLO"} else [ZIGZAG])
    np.testing.assert_array_equal(read(tmp_path, *FILES[form], encoding), expected)


def test_a_yolo_dataset_can_be_named_by_its_yaml_file(tmp_path):
    (tmp_path / "data.yaml").write_text("val: images/val")
    assert read(tmp_path, *FILES["YOLO"], data="data.yaml")[10, 10] == 255


@pytest.mark.parametrize("form", ["CVAT", "COCO", "COCO of Roboflow"])
def test_a_file_of_many_pictures_can_be_named_as_the_dataset(tmp_path, form):
    assert read(tmp_path, *FILES[form], data=FILES[form][1])[10, 10] == 255


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("all.json", coco({"size": [HEIGHT, WIDTH], "counts": [2420, *[30, 50] * 39, 30, 2110]})),
        (
            "all.json",
            coco(
                {
                    "size": [HEIGHT, WIDTH],
                    "counts": "d[2n0b1" + "0" * 77 + "\\P2",
                }
            ),
        ),
        ("all.xml", cvat('<mask rle="0, 1200" left="30" top="20" width="40" height="30"/>')),
        (
            "a.json",
            labelme(
                (
                    "mask",
                    [[30, 20], [69, 49]],
                    ("mask", base64.b64encode(cv2.imencode(".png", BLOCK[20:50, 30:70])[1]).decode()),
                )
            ),
        ),
    ],
    ids=["COCO", "COCO compressed", "CVAT", "labelme"],
)
def test_run_length_masks_give_their_outlines(tmp_path, name, text):
    expected = np.zeros_like(BLOCK)
    expected[[19, 49], 30:70] = expected[20:50, [29, 69]] = 255
    np.testing.assert_array_equal(read(tmp_path, "a.jpg", name, text), expected)


def test_circles_and_rectangles_give_their_outlines(tmp_path):
    circle = read(tmp_path, "a.jpg", "a.json", labelme(("circle", [[48.5, 40.5], [48.5, 60.5]])))
    assert np.abs(np.hypot(*(np.argwhere(circle) - [40, 48]).T) - 20).max() < 0.75
    rectangle = read(tmp_path, "a.jpg", "a.json", labelme(("rectangle", [[60, 50], [10, 20]])))
    np.testing.assert_array_equal(rectangle, cv2.rectangle(np.zeros_like(BLOCK), (10, 20), (60, 50), 255))


def test_the_frame_that_cuts_an_object_off_is_no_edge(tmp_path):
    labels = read(tmp_path, "a.jpg", "all.json", coco([[0, 30, WIDTH, 30, WIDTH, HEIGHT, 0, HEIGHT]]))
    assert np.flatnonzero(labels.any(axis=1)).tolist() == [30]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("all.json", coco([FLAT], width=50), r"all\.json is 50x80, but .*a\.jpg is 96x80"),
        ("all.json", coco([FLAT]).replace("a.jpg", "b.jpg"), r"labels b\.jpg, which is not in"),
        ("all.json", coco([]), "holds no polygon"),
        ("all.json", coco([FLAT])[:-9], r"Cannot read .*all\.json"),
        ("all.json", coco({"size": [HEIGHT, WIDTH], "counts": [10**12]}), "do not add up"),
        ("all.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("labels/a.txt", "0 .5 .5 .4 .4 .4 .4 2 .6 .6 1", "key points of a pose"),
        ("labels/a.txt", "0 .5 .5 .4 .4 .4 .4 1 .6 .6 1 0 0 0", "key points of a pose"),
        (
            "all.json",
            coco([FLAT]).replace("[{", '[{"id": 7, "file_name": "b.jpg"}, {', 1),
            "several images have the id 7",
        ),
        ("all.json", coco([FLAT]).replace("[{", '[{"id": 8, "file_name": "a.jpg"}, {', 1), "have the name a.jpg"),
        ("labels/a.txt", YOLO + "0 10 10 70 20 31 61", "line 2"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(DrypointError, match=cause):
        read(tmp_path, "images/a.jpg", name, text)


def test_poses_with_no_visibility_are_known_by_their_yaml_file(tmp_path):
    (tmp_path / "data.yaml").write_text("kpt_shape: [1, 2]", "utf-8-sig")
    with pytest.raises(DrypointError, match="kpt_shape"):
        read(tmp_path, *FILES["YOLO"])


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1252", 'pièce "é" b'), ("gbk", "裂缝"), ("gbk", "淺"), ("shift_jis", "表示"), ("big5", "成功")],
)
def test_labelme_files_in_a_windows_code_page_are_read(tmp_path, encoding, name):
    document = json.loads(labelme(("polygon", TRIANGLE, ("label", name)))) | {"imagePath": f"{name}\\a.jpg"}
    labels = read(tmp_path, "a.jpg", "a.json", json.dumps(document, ensure_ascii=False), encoding)
    np.testing.assert_array_equal(labels, drawn([TRIANGLE]))


@pytest.mark.parametrize("form", ["COCO", "CVAT"])
def test_an_exports_unlabelled_pictures_are_counted_and_left_out_unless_kept(tmp_path, form):
    for name in "abc":
        save(tmp_path / f"{name}.jpg", scene(0)[0])
    if form == "COCO":
        images = [{"id": name, "file_name": f"{name}.jpg"} for name in "abc"]
        shapes = [{"image_id": "a", "segmentation": [FLAT]}, {"image_id": "b", "segmentation": [[]]}]
        (tmp_path / "all.json").write_text(json.dumps({"images": images, "annotations": shapes}))
    else:
        shapes = {"a": f'<polygon points="{spelt(TRIANGLE)}"/>', "b": '<polygon points=""/>', "c": ""}
        images = "".join(f'<image name="{name}.jpg">{shape}</image>' for name, shape in shapes.items())
        (tmp_path / "all.xml").write_text(f"<annotations>{images}</annotations>")
    dataset = open_dataset(tmp_path)
    assert [sample.name for sample in dataset.split()] == ["a"]
    assert any(note.startswith("2 pictures") and "--keep-unlabelled" in note for note in dataset.notes)
    kept = open_dataset(tmp_path, options=LabelOptions(keep_unlabelled=True)).split()
    assert [sample.read_labels().any() for sample in kept] == [True, False, False]


@pytest.mark.parametrize(
    ("suffix", "texts"),
    [("txt", [YOLO, ""]), ("json", [labelme(("polygon", TRIANGLE)), labelme(), labelme(("polygon", []))])],
)
def test_a_pictures_own_empty_file_stays_and_its_empty_polygon_does_not(tmp_path, suffix, texts):
    for number, text in enumerate(texts):
        save(tmp_path / f"{number}.jpg", scene(0)[0]).with_suffix(f".{suffix}").write_text(text)
    assert [sample.read_labels().any() for sample in open_dataset(tmp_path).split()] == [True, False]


def test_masks_in_a_customary_folder_come_before_polygons_and_others_are_offered_beside_them(tmp_path):
    save(tmp_path / "masks/a.png", drawn(open=[ZIGZAG]))
    np.testing.assert_array_equal(read(tmp_path, "images/a.jpg", "all.json", coco([FLAT])), drawn(open=[ZIGZAG]))
    (tmp_path / "masks").rename(tmp_path / "results")
    with pytest.raises(DrypointError, match=r"--label-folder all\.json\n  --label-folder results"):
        open_dataset(tmp_path)
    (sample,) = open_dataset(tmp_path, options=LabelOptions(label_folder="all.json")).split()
    np.testing.assert_array_equal(sample.read_labels()[0], drawn([TRIANGLE]))


@pytest.mark.parametrize("seed", range(20))
def test_a_path_of_no_width_that_joins_pieces_or_a_hole_is_no_edge(tmp_path, seed):
    random = np.random.default_rng(seed)

    def ring(x, radius):
        angles = np.linspace(0, 2 * np.pi, 7)[:-1] + random.uniform(0, 1)
        return np.rint([x, 40] + radius * np.column_stack([np.cos(angles), np.sin(angles)])).astype(int).tolist()

    first, second = (ring(48, 35), ring(48, 12)) if seed % 2 else (ring(22, 16), ring(70, 16))
    second = second[3:] + second[:3] if seed % 2 == 0 else second
    # The way back may have a corner that the way out lacks.
    back = [np.mean([first[0], second[0]], axis=0).tolist()] * (seed % 4 // 2)
    joined = [*first, first[0], *second, second[0], *back]
    labels = read(tmp_path, "a.jpg", "all.json", coco([np.ravel(joined).tolist()]))
    np.testing.assert_array_equal(labels, drawn([first, second]))


def test_a_join_that_carries_on_from_a_true_side_loses_only_itself(tmp_path):
    joined = [10, 10, 80, 10, 80, 30, 60, 30, 60, 10, 30, 10, 30, 30, 10, 30]
    squares = [[[x, 10], [x + 20, 10], [x + 20, 30], [x, 30]] for x in (10, 60)]
    np.testing.assert_array_equal(read(tmp_path, "a.jpg", "all.json", coco([joined])), drawn(squares))


@pytest.mark.parametrize(
    "points", [[[5, 5], [90, 5], [90, 6], [5, 6]], [[5, 5], [90, 40], [90, 42]], [[5, 5], [50, 9], [70, 60], [50, 9]]]
)
def test_thin_polygons_are_drawn_whole(tmp_path, points):
    labels = read(tmp_path, "a.jpg", "a.json", labelme(("polygon", points)))
    np.testing.assert_array_equal(labels, drawn([points]))


@pytest.mark.parametrize(("gap", "is_edge"), [(0.7, False), (1.5, False), (3, True)])
def test_sides_clicked_close_to_the_frame_are_no_edges(tmp_path, gap, is_edge):
    points = [[gap, 30], [WIDTH - gap, 30], [WIDTH - gap, HEIGHT - gap], [gap, HEIGHT - gap]]
    labels = read(tmp_path, "a.jpg", "a.json", labelme(("polygon", points)))
    assert labels[30, 5:-5].all()
    assert labels[31:].any() == is_edge


def test_what_labelme_ignores_has_no_edges_but_a_band_between_regions_is_one_line(tmp_path):
    def box(left, top, right, bottom, label="part"):
        return "rectangle", [[left, top], [right, bottom]], ("label", label)

    band, area = box(38, 5, 44, 75, "__ignore__"), box(60, 20, 92, 60, "__ignore__")
    labels = read(tmp_path, "a.jpg", "a.json", labelme(box(10, 10, 38, 70), box(44, 10, 76, 70), band, area))
    assert np.flatnonzero(labels[40]).tolist() == [10, 41]
    assert np.flatnonzero(labels[15]).tolist() == [10, 41, 76]
