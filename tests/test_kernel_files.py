"""--kernel @FILE: each file is read back as the response to an impulse."""

import numpy as np
import pytest

KERNEL = [[0.25, -1, 0], [2, 0.5, -0.125]]


def read_kernel(sfumo, name):
    impulse = np.zeros((9, 9), np.float32)
    impulse[4, 4] = 1
    taps = sfumo.apply(f"filter --kernel @{name} --anchor 0,0 --border constant", impulse)[
        4::-1, 4::-1
    ]
    height, width = np.argwhere(taps).max(axis=0) + 1
    return taps[:height, :width].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "0.25 -1 0\n2 0.5 -0.125",
        "  .25   -1.  +0\n\n\n 2e0  5E-1 -1/8 \n\n",
        "0.25,-1,0\r\n2,0.5,-0.125\r\n,,\r\n",
        "1/4, -1, 0,\r2, 1/2, -1/8,\r",
        "0.25\t-1\t\t0\n2\t0.5\t-0.125\t\n",
        "0.25;-1;0\n2;0.5;-0.125\n",
        "sep=;\n0,25;-1;0\n2;0,5;-0,125\n",
        "0,25\t-1\t0\n2\t0,5\t-0,125\n",
        "0.25 -1 0; 2 0.5 -0.125\n",
        "0.25,-1,0;\n2,0.5,-0.125;\n",
        "\ufeff0.25,-1,0\n2,0.5,-0.125",
        "My 3x2 kernel, v1\n\n0.25 -1 0\n2 0.5 -0.125",
        'a,b,c\n"0.25","-1","0"\n"2","0.5","-0.125"',
        "Title,,,\n,0.25,-1,0\n,2,0.5,-0.125",
        "# 1 2 3\n0.25 \u22121\u00a00 # top\n2 0.5 -0.125",
        "[[0.25, -1, 0],\n [2, 0.5, -0.125]]",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_spellings(sfumo, text, encoding):
    text = text.lstrip("\ufeff") if encoding == "utf-16" else text
    (sfumo.folder / "k.txt").write_bytes(text.encode(encoding))
    assert read_kernel(sfumo, "k.txt") == KERNEL


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1;2;1", [[1, 2, 1]]),
        ("1 2; 3 4\n5 6", [[1, 2], [3, 4], [5, 6]]),
        ("1,2\n3,4", [[1, 2], [3, 4]]),
        ("0,25;0,5;0,25", [[0.25, 0.5, 0.25]]),
        ("taps\n1\n2\n1", [[1], [2], [1]]),
        ("0,-1,0\n-1,12,10", [[0, -1, 0], [-1, 12, 10]]),
    ],
)
def test_rows_and_columns(sfumo, text, expected):
    (sfumo.folder / "k.csv").write_text(text)
    assert read_kernel(sfumo, "k.csv") == expected


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i1", ">i4"])
def test_npy(sfumo, dtype):
    kernel = np.asfortranarray(np.multiply(KERNEL, 8).astype(dtype))
    np.save(sfumo.folder / "k.npy", kernel)
    assert read_kernel(sfumo, "k.npy") == kernel.tolist()


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("", "no numbers"),
        ("1 2 3\n4 5", "line 2 has 2 values, but line 1 has 3"),
        ("1,,3\n4,5,6", "line 1 has an empty cell"),
        (",1,2\n1,2,", "line 2 has an empty cell"),
        ("1 2 l\n4 5 6", "'l' is not a finite number, and the line looks too much like a row"),
        ("nan nan\n1 2", "'nan' is not a finite number"),
        ("(1) (2)\n1 2", "'(1)' is not a finite number"),
        ("1/16 * [1 2 1\n2 4 2\n1 2 1]", "a row or a factor"),
        ("1/16 *\n1 2 1\n2 4 2\n1 2 1", "a row or a factor"),
        ("O.25\n0.5\n0.25", "'O.25' is not a finite number"),
        ("1 2 1 / 4", "'/' is not a finite number"),
        ("1/0\n1", "'1/0' is not a finite number"),
        ("1 2\n3 4\ntotal 10", "line 3: 'total'"),
        ("0,25\n0,5\n0,25", "'0,25' could be a decimal mark or separate two values"),
        ("1,2;3,4", "could be a decimal mark or separate two values"),
        ("1,000\t2,000", "could be a decimal mark or group thousands"),
        ("1 2\0", "neither text nor NPY"),
    ],
)
def test_ambiguous_files_say_why(sfumo, picture, text, saying):
    (sfumo.folder / "k.txt").write_text(text)
    sfumo.fails(
        "filter", "--kernel", "@k.txt", "picture.npy", "-o", "o.png", status=1, saying=saying
    )
