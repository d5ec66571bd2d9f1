import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.vision.pictures import save, tray
from traplake.errors import DataError
from traplake.sources.codes import SampleCodes
from traplake.sources.photo_names import FileNames, samples_and_trays
from traplake.sources.photo_sheet import read_photo_sheet
from traplake.sources.photos import oriented_masks, read_header, read_photo, require_whole
from traplake.vision.detections import Detections

FORMATS = ("jpg", "png", "tif", "webp", "bmp")


def difference(one, other):
    return np.abs(np.asarray(one, int) - other).mean()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", FORMATS[:4])
def test_pixels_sizes_and_masks_are_as_displayed(tmp_path, orientation, ending):
    stored = tray(13)[:90, :130]
    path = str(save(tmp_path / f"a.{ending}", stored, orientation))
    with Image.open(save(tmp_path / "exact.png", stored, orientation)) as image:
        displayed = np.asarray(ImageOps.exif_transpose(image))
    assert difference(read_photo(path), displayed) < 2
    header = read_header(path)
    assert (header.size, header.orientation) == (displayed.shape[1::-1], orientation)
    turned = oriented_masks(Detections.from_labels((stored[..., 0] < 99).astype(int)), orientation)
    assert (turned.labels() == (displayed[..., 0] < 99)).all()


@pytest.mark.parametrize(
    ("mode", "ending"), [("L", "jpg"), ("CMYK", "jpg"), ("P", "png"), ("I;16", "tif"), ("RGBA", "png")]
)
def test_colour_modes(tmp_path, mode, ending):
    pixels = tray(5)
    image = Image.fromarray(pixels).convert("L")
    if mode == "RGBA":
        image = Image.fromarray(np.dstack([0 * pixels, 255 - pixels[..., 0]]))
    elif mode == "I;16":
        image = Image.fromarray(pixels[..., 0].astype(np.uint16) * 257)
    image.convert(mode).save(tmp_path / f"a.{ending}")
    assert difference(read_photo(str(tmp_path / f"a.{ending}")), pixels) < 2


@pytest.mark.parametrize("ending", FORMATS)
def test_a_damaged_photo_is_refused_by_name_and_never_crashes(tmp_path, ending):
    noise = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    whole, rng = save(path := tmp_path / f"a.{ending}", noise, 6).read_bytes(), random.Random(0)
    unfinished = [whole[: len(whole) // 2].ljust(len(whole), b"\0")] if ending in ("jpg", "png") else []
    for content in [whole[: int(share * len(whole))] for share in (0, 0.01, 0.5, 0.9)] + unfinished:
        path.write_bytes(content)
        with pytest.raises(DataError, match=path.name):
            require_whole(str(path))
    for _ in range(60):
        content = bytearray(whole)
        content[rng.choice([1, -1]) * rng.randrange(160)] = rng.choice([0, 1, 9, 255])
        path.write_bytes(content)
        try:
            assert read_photo(str(path)).shape == (*read_header(str(path)).size[::-1], 3)
        except DataError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("side", [23_000, 200_000])
def test_too_many_pixels_are_refused_before_decoding(cli, tmp_path, side):
    content = bytearray(save(path := tmp_path / "huge.png", tray(1)).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    error = cli("detect", path, "--out", tmp_path / "out.json", "--model", "watershed", code=1).err
    assert "huge.png is over the limit of 500,000,000 pixels" in error
    assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize(
    ("names", "sheet", "others", "expected"),
    [
        ("G1P4N6.jpg G2_1.JPG G2_2.png 007_2.jpg", "", "", "G1P4N6 G2 G2 007"),
        ("IMG_0107.jpg IMG_0112.jpg DSC_1.jpg sample_1.jpg", "", "", "IMG_0107 IMG_0112 DSC_1 sample_1"),
        ("MT_1.jpg MT_2.jpg MT_45.jpg dev-01.jpg", "", "", "MT_1 MT_2 MT_45 dev-01"),
        ("A_1.jpg A_2.jpg A_2_2.jpg", "A_1 A_2", "", "A_1 A_2 A_2"),
        ("A_1.jpg A_2.jpg B_2.jpg", "", "A_1 A_2", "A_1 A_2 B"),
        ("a1.jpg A1-2.jpg 7.jpg A1/IMG_0001.jpg A10.jpg", "A1 007", "", "A1 A1 007 A1 None"),
    ],
)
def test_names_give_samples(names, sheet, others, expected):
    places = samples_and_trays(names.split(), SampleCodes(sheet.split()), SampleCodes(others.split()))
    assert [str(code) for code, _ in places] == expected.split()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("C:\\data\\A 1.JPG", 0),
        ("images/0f3a9c21-A_1.jpg", 0),
        ("A%201.png", 0),
        ("A_1_jpg.rf.0a1b2c.jpg", 0),
        ("val/1.jpg", 2),
        ("1.jpg", None),
        ("08038ade-01", 3),
        ("5595c586-01.jpg", None),
    ],
)
def test_other_tools_names_find_the_photo(name, expected):
    assert (
        FileNames(["p/A 1.jpg", "p/train/1.jpg", "p/val/1.jpg", "p/08038ade-01.jpg"]).find(name) == expected
    )


def test_a_photo_sheet_as_a_spreadsheet_saves_it(tmp_path):
    lines = [
        "Photos 2024;;;;",
        "File name;Tray;Retake;Fraction;mm/px",
        "a.jpg;1,0;no;0,25;0,05",
        "b;2;;1/4;",
        "c;;X;25 %;",
    ]
    (path := tmp_path / "photos.csv").write_text("\r\n".join(lines), "utf-8-sig")
    rows = [(row.tray, row.retake, row.fraction, row.px_per_mm) for row in read_photo_sheet(str(path))[0]]
    assert rows == [("1", False, 0.25, 20), ("2", None, 0.25, None), (None, True, 0.25, None)]


@pytest.mark.parametrize("cell", ["25", "0", "1/0", "half", "04-Jan", "1/2/2024"])
def test_a_fraction_that_is_none_is_refused(tmp_path, cell):
    (path := tmp_path / "photos.csv").write_text(f"photo,fraction\na.jpg,{cell}\n")
    with pytest.raises(DataError, match="line 2, column `fraction`"):
        read_photo_sheet(str(path))
