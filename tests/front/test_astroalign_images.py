"""The astroalign drop-in on images, against astroalign."""

import astroalign
import numpy as np
import pytest
from astropy.nddata import CCDData
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from skimage.transform import SimilarityTransform

import fastmatch.dropin.astroalign as aa

TRUE = SimilarityTransform(rotation=0.3, translation=(25, -20))
STARS = np.random.default_rng(0).uniform(10, 190, (30, 2))
MASK = np.zeros((200, 200), bool)
MASK[90:110, 60:100] = True


def photograph(stars, seed):
    image = np.zeros((400, 400))
    columns, rows = stars.round().astype(int).T + 100
    image[rows, columns] = np.linspace(2000, 9000, len(stars))
    return gaussian_filter(image, 1.3)[100:300, 100:300] + np.random.default_rng(seed).normal(
        100, 2, (200, 200)
    )


SOURCE, TARGET = photograph(STARS, 1), photograph(TRUE(STARS), 2)
FORMS = {
    "array": np.asarray,
    "counts": lambda image: image.astype(np.uint16),
    "colour": lambda image: np.dstack([image] * 3),
    "masked": lambda image: np.ma.array(image, mask=MASK),
    "CCDData": lambda image: CCDData(image, unit="adu", mask=MASK),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_images_are_aligned_as_by_astroalign(form):
    source, target = form(SOURCE), form(TARGET)
    transform, _ = aa.find_transform(source, target)
    assert_allclose(transform(STARS), TRUE(STARS), atol=0.7)
    for options in {}, {"fill_value": -1, "propagate_mask": True}:
        ours = aa.register(source, target, **options)
        theirs = astroalign.apply_transform(transform, source, target, **options)
        assert_allclose(ours[0], theirs[0], atol=1e-6)
        assert_array_equal(ours[1], theirs[1])


def test_big_endian_images_with_blank_pixels():
    source = np.where(MASK, np.nan, SOURCE).astype(">f4")
    assert_allclose(aa.find_transform(source, TARGET)[0](STARS), TRUE(STARS), atol=0.7)
    assert np.isfinite(aa.apply_transform(TRUE, source, TARGET)[0]).mean() > 0.95


def test_known_pairs_and_projective_matrices():
    assert_allclose(
        aa.estimate_transform("affine", STARS, TRUE(STARS)).params, TRUE.params, atol=1e-9
    )
    matrix = np.array([[1, 0.1, 3], [0, 1, 4], [0.002, 0.001, 1]])
    assert_allclose(aa.matrix_transform(STARS, matrix), astroalign.matrix_transform(STARS, matrix))


def test_what_holds_no_stars_is_refused():
    with pytest.raises(ValueError, match="0 stars"):
        aa.find_transform(np.ones((64, 64)), TARGET)
    with pytest.raises(TypeError, match="source not supported"):
        aa.find_transform("frame.fits", TARGET)
