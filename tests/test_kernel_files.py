"""--kernel @FILE: each file is read back as the response to an impulse."""

import json

import numpy as np
import pytest

KERNEL = [[0.25, -1, 0], [2, 0.5, -0.125]]


def read_kernel(sfumo, name):
    impulse = np.zeros((49, 49), np.float32)
    impulse[24, 24] = 1
    taps = sfumo.apply(f"filter --kernel @{name} --anchor 0,0 --border constant", impulse)[
        24::-1, 24::-1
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
        json.dumps(KERNEL, indent=2),
        '[["1/4", "-1", "0"], ["2", "1/2", "-1/8"]]',
        "[[1/4, -1, 0], # top\n [2, 1/2, -1/8],\n]",
        "Kernel [3x2]\n[0.25 -1 0]\n[2 0.5 -0.125]",
        "Kernel [3x2]\n0.25 -1 0\n2 0.5 -0.125",
        repr(np.float32(KERNEL)),
        "k = np.array([[0.25, -1, 0],\n  [2, 0.5, -0.125]], dtype=np.float32)",
        "k = [0.25,-1,0;2,0.5,-0.125];",
        "[0.25 -1 0\n 2 0.5 -0.125]",
        '"0,25",-1,0\n2,"0,5","-0,125"',
        "#NOTE\n#1/4 -1 0\n0.25 -1 0 #top!\n2 0.5 -0.125",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_spellings(sfumo, text, encoding):
    text = text if encoding == "utf-8" else "\ufeff" + text.lstrip("\ufeff")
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
        ("[1,2;3,4]", [[1, 2], [3, 4]]),
        ("[1; 2; 1]", [[1], [2], [1]]),
        (json.dumps([1, 2, 1], indent=1), [[1, 2, 1]]),
        (json.dumps([[1], [2], [1]], indent=1), [[1], [2], [1]]),
        ("0,1,2\n-1,0,1\n-2,-1,0", [[0, 1, 2], [-1, 0, 1], [-2, -1, 0]]),
        ("0 1\n-1 0", [[0, 1], [-1, 0]]),
        ("0.0,1.0,2.0\n3,4,5", [[0, 1, 2], [3, 4, 5]]),
        ("My kernel\n1 2 1", [[1, 2, 1]]),
    ],
)
def test_rows_and_columns(sfumo, text, expected):
    (sfumo.folder / "k.csv").write_text(text)
    assert read_kernel(sfumo, "k.csv") == expected


@pytest.mark.parametrize("shape", [(12, 12), (3, 25), (25,), (21,), (14,)])
@pytest.mark.parametrize("write", [str, repr, lambda array: json.dumps(array.tolist(), indent=4)])
def test_brackets_give_the_shape_however_lines_wrap(sfumo, shape, write):
    kernel = np.random.default_rng(0).integers(1, 256, shape) / 256
    (sfumo.folder / "k.txt").write_text(write(kernel))
    assert read_kernel(sfumo, "k.txt") == np.atleast_2d(kernel).tolist()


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
        ('"1,000",2\n"3,000",4', "could be a decimal mark or group thousands"),
        ("1 2\0", "neither text nor NPY"),
        ("[[1, 2], [3]]", "row 2 has 1 values, but row 1 has 2"),
        ("[[1 2]\n [3]]", "row 2 has 1 values, but row 1 has 2"),
        ("[1 2 1\n2 4]", "row 2 has 2 values, but row 1 has 3"),
        ("[1 [2 3]]", "ragged"),
        ("[[[1, 2]], [[3, 4]]]", "a kernel has 1 or 2 axes"),
        (str(np.ones((2, 2, 2))), "a kernel has 1 or 2 axes"),
        (str(np.ones((40, 40))), "'...' stands for values that were left out"),
        ("[[1, null]]", "not a finite number"),
        ("[[1, 2], [3, 4]", "never closed"),
        ("[1, 2, 1,\n 2, 4, 2,\n 1, 2, 1]", "one list, but its lines look like rows"),
        ('{"kernel": [[1, 2]]}', "JSON must be an array"),
        ("np.array([[1, 2], [3, 4]]) / 10", "'/' lies outside"),
        ("1/4 *\n[1 2 1]", "a row or a factor"),
        ("0,1,2\n1,2,1\n2,4,2\n1,2,1", "line 1 looks like a header"),
        ("0,1,2\n0.25,-1.0,0.0\n2.0,0.5,-0.125", "line 1 looks like a header"),
        ("0\n1\n2\n1", "line 1 looks like a header"),
        (",0,1,2\n0,1,2,1\n1,2,4,2\n2,1,2,1", "line 1 looks like a header"),
        ("   0  1\n0  5  6\n1  7  8", "line 1 looks like a header"),
        ("0,1,2,1\n1,2,4,2\n2,1,2,1", "an index or row names"),
        (",a,b\n0,5,6\n1,7,8\n2,9,9", "an index or row names"),
        ('"","V1","V2","V3"\n"1",1,2,1\n"2",2,4,2\n"3",1,2,1', "an index or row names"),
        ('"V1" "V2"\n"1" 5 6\n"2" 7 8', "an index or row names"),
        ("  V1 V2\n1  5  6\n2  7  8\n3  9  9", "an index or row names"),
        ("     [,1] [,2]\n[1,]    5    6\n[2,]    7    8", "row names"),
        ("[1] 1 2 1", "row names"),
        ("top,1,2\nbottom,3,4", "without a name"),
        ("1,2,1\n#N/A,#N/A,#N/A\n1,2,1", "line 2: '#N/A' is not a finite number"),
        ("#DIV/0!\n1,2,1", "line 1: '#DIV/0!'"),
        ("1;2;#NV\n1;2;#NV", "'#NV'"),
        ("NA,NA,NA\n1,2,1", "'NA' is not a finite number"),
    ],
)
def test_ambiguous_files_say_why(sfumo, picture, text, saying):
    (sfumo.folder / "k.txt").write_text(text)
    sfumo.fails(
        "filter", "--kernel", "@k.txt", "picture.npy", "-o", "o.png", status=1, saying=saying
    )
