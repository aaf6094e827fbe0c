"""Masks, doubles and options of the vision stages from Python, fused and not."""

import numpy as np
import pytest
from test_python import noise, same

import sfumo as sf

RGB, GREY = noise(11, 19, 3), noise(11, 19)
MASK = GREY > 99
CPU = {"device": "cpu"}


@pytest.mark.parametrize(
    "function",
    [
        lambda a: sf.erode(a > 40, **CPU),
        lambda a: ~sf.median((a > 99)[2:], **CPU)[1:],
        lambda a: ~sf.pad(a > 99, top=2, border_value=255, **CPU),
        lambda a: ~sf.rotate(a > 99, angle=9, method="nearest", **CPU),
        lambda a: sf.convert(a > 99, type="u8", scale="auto", **CPU),
        lambda a: sf.calc(a > 99, "~x + 2 * ~dark", dark=a < 50, **CPU),
    ],
)
def test_a_fused_comparison_is_bool_to_a_stage(function):
    same(sf.fuse(function, **CPU)(GREY), function(GREY))


def test_a_stage_that_refuses_bool_takes_a_fused_comparison_as_bytes():
    fused = sf.fuse(lambda a: sf.box(a > 99, type="f32"), **CPU)
    same(fused(GREY), sf.box(MASK.astype("u1"), type="f32", **CPU))


def test_fused_planes_are_indexed_as_planes_and_refuse_arithmetic():
    def planes(a):
        return sf.normalize(a, mean=0.5, std=0.2, layout="chw", **CPU)

    same(sf.fuse(lambda a: planes(a)[..., 0], **CPU)(RGB), planes(RGB)[..., 0])
    with pytest.raises(TypeError, match='after layout="chw": do it before'):
        sf.fuse(lambda a: planes(a) * 2, **CPU)(RGB)


def test_a_fused_angle_may_decide_the_size():
    turn = sf.fuse(lambda a, angle: sf.rotate(a, angle=angle, expand=True), **CPU)
    for quarters in 1, 2:
        same(turn(GREY, 90 * quarters), np.rot90(GREY, quarters))


def test_a_fused_option_refuses_arithmetic_on_samples():
    with pytest.raises(TypeError, match="an option that is computed from an array"):
        sf.fuse(lambda a: sf.threshold(a, value=sf.stats(a)[0, 2] / 2), **CPU)(GREY)


def test_doubles_are_tested_without_rounding():
    same(sf.inrange(GREY + 1e9, low=1e9 + 99.5, **CPU), MASK * np.uint8(255))
    same(sf.components(MASK * -1e-60, **CPU), sf.components(MASK, **CPU))


def test_a_border_may_be_true():
    expected = np.pad(MASK, ((1, 0), (0, 0)), constant_values=True)
    same(sf.pad(MASK, top=1, border_value=True, **CPU), expected)


def test_a_map_may_be_nested_lists():
    same(sf.remap(GREY, map=[[[3, 2], [0, 1]]], **CPU), GREY[[[2, 1]], [[3, 0]]])
    with pytest.raises(ValueError, match="a map is height x width x 2"):
        sf.remap(GREY, map=(GREY / 9, GREY / 9), **CPU)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_number_that_is_not_finite_is_no_name(value):
    with pytest.raises(ValueError, match="not a finite number"):
        sf.threshold(GREY, value=value, **CPU)


def test_a_big_endian_table_keeps_its_type():
    same(sf.lut(GREY, table=np.arange(256, dtype=">u2"), **CPU), GREY.astype("u2"))
