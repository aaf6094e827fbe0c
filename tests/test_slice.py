import numpy as np
import pytest

DTYPES = ["u1", "i1", "?", "u2", "i2", "f2", "f4", "i4", "u4", "f8", "i8", "u8", "c8"]


def spell(term):
    if isinstance(term, slice):
        return ":".join(
            "" if part is None else str(part) for part in (term.start, term.stop, term.step)
        )
    return "..." if term is ... else str(term)


def random_index(random, shape):
    def bound(length):
        return None if random.random() < 0.6 else int(random.integers(-length - 2, length + 3))

    def term(length):
        if random.random() < 0.15:
            return int(random.integers(-length, length))
        return slice(bound(length), bound(length), random.choice([None, None, 1, -1, 2, -2, 3]))

    terms = [term(length) for length in shape]
    first, end = sorted(random.integers(0, len(shape) + 1, 2))
    if random.random() < 0.4:
        terms[first:end] = [...]
    if len(shape) < 8 and random.random() < 0.2:
        terms.insert(first, None)
    return tuple(terms)


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


@pytest.mark.parametrize("seed", range(40))
def test_slices_are_numpys(sfumo, device, seed):
    random = np.random.default_rng(seed)
    rank, dtype = seed % 8 + 1, np.dtype(DTYPES[seed % len(DTYPES)])
    shape = tuple(random.integers(2, 2 + round(20000 ** (1 / rank)), rank))
    array = random.integers(
        0, 2 if dtype.kind == "b" else 256, np.prod(shape) * dtype.itemsize, np.uint8
    )
    array = array.view(dtype).reshape(shape)
    for _ in range(8 if device.startswith("cpu") else 1):
        index = random_index(random, shape)
        got = sfumo.apply(f"slice --index '{', '.join(map(spell, index))}'", array, device)
        assert_same(got, np.asarray(array[index]))


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("-1:-9223372036854775808:-1", [4, 3, 2, 1, 0]),
        ("0:9223372036854775807:9223372036854775807", [0]),
        ("4:-99999999999999999999:-99999999999999999999", [4]),
        ("-100:-100:-1", []),
        ("-1:2147483647:-1", []),
        ("[ None : 3 , ]", [0, 1, 2]),
        ("-2", 3),
    ],
)
def test_extreme_indices(sfumo, index, expected):
    assert sfumo.apply(f"slice --index '{index}'", np.arange(5)).tolist() == expected


def test_a_view_is_a_picture_of_its_own(sfumo, picture):
    got = sfumo.apply("slice --index '5:-5, ::-2' | blur --sigma 3", picture)
    assert_same(got, sfumo.apply("blur --sigma 3", picture[5:-5, ::-2].copy()))


@pytest.mark.parametrize(
    ("shape", "index"),
    [
        ((14000, 1500), np.s_[:, 203:1230]),
        ((14000, 1500), np.s_[::-1, :1024]),
        ((14000, 1500), np.s_[1:,]),
        ((10000, 7, 300), np.s_[:, 2:, 43:]),
        ((2100, 10000), np.s_[:, 1:]),
    ],
)
def test_large_slices(sfumo, device, shape, index):
    array = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    got = sfumo.apply(f"slice --index '{', '.join(map(spell, index))}'", array, device)
    assert_same(got, array[index])
