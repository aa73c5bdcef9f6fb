"""Tables as people save them give the clean table, or a message that names the cause."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastgrid._io import formats
from fastgrid._io.dataset import RasterDataset

NAN = np.nan
THOUSANDS = ["950 1.200\n12.500 7\n", "-1.200 5\n"]
CLEAN = [[1.5, 2, 7], [4, 5.25, -6]]


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        path = tmp_path / "grid.csv"
        path.write_bytes(text.encode())
        return formats.read(path, formats.FORMATS).band()

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,7\n4,5.25,-6",
        "\ufeff1.5,2,7\r\n4,5.25,-6\r\n",
        "1,5;2;7\n4;5,25;-6\n",
        "1.5;2;7\n4;5.25;-6\n",
        "1,5\t2\t7\n4\t5,25\t-6\n",
        "1.5  2 7\n 4 5.25 -6\n",
        '"1.5", "2", "7"\n"4", "5.25", "-6"\n',
        '"1,5",2,7\n4,"5,25",-6\n',
        "1.5,2,7,\n4,5.25,-6,\n",
        "\n1.5,2,7\n\n4,5.25,-6\n,,\n,,\n\n",
        "Survey of 2024; north\n\na,b,c\n1.5,2,7\n4,5.25,-6\n",
        "Survey,,\n,,\n1.5,2,7\n4,5.25,-6\n",
        '"two\nlines",b,c\n1.5,2,7\n4,5.25,-6\n',
        "# 2,3\n1.5,2,7\n4,5.25,-6\n",
        "1.5,2,7\n4,5.25,-6\n# end\n",
        ",0,1,2\n0,1.5,2,7\n1,4,5.25,-6\n",
        ";0;1;2\n0;1,5;2;7\n1;4;5,25;-6\n",
        '"","V1","V2","V3"\n"1",1.5,2,7\n"2",4,5.25,-6\n',
        ",a,b,c\nnorth,1.5,2,7\nsouth,4,5.25,-6\n",
        ",v,v,v\nlon,10.0,10.25,10.5\nlat,,,\n50.5,1.5,2,7\n-50.25,4,5.25,-6\n",
        ",v,v,v\n,10.0,10.25,10.5\n0,1.5,2,7\n1,4,5.25,-6\n",
        ",a,b,c\nday,,,\n2024-01-01,1.5,2,7\n2024-01-02,4,5.25,-6\n",
    ],
)
def test_ordinary_forms_give_the_clean_table(read, text):
    assert_array_equal(read(text), CLEAN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",2,7\n4,NA,6\n", [[NAN, 2, 7], [4, NAN, 6]]),
        (",\n3,2\n,\n5,6\n", [[NAN, NAN], [3, 2], [NAN, NAN], [5, 6]]),
        ("a,b\n,\n3,2\n", [[NAN, NAN], [3, 2]]),
        ("nan,nan\n3,2\n", [[NAN, NAN], [3, 2]]),
        (",2,7,3\n4,1,1,1\n5,1,1,1\n", [[NAN, 2, 7, 3], [4, 1, 1, 1], [5, 1, 1, 1]]),
        ("nan,2,3,4\n5,1,1,1\n6,1,1,1\n", [[NAN, 2, 3, 4], [5, 1, 1, 1], [6, 1, 1, 1]]),
        ("3\n\n5\n", [[3], [NAN], [5]]),
        ("0.0,1,2\n1,2,3\n2,3,4\n", [[0, 1, 2], [1, 2, 3], [2, 3, 4]]),
        ("1,234;2,5\n", [[1.234, 2.5]]),
        ("1.250 12.500\n7.000 8.125\n", [[1.25, 12.5], [7, 8.125]]),
        ("1.250,12\n0.125,8\n", [[1.25, 12], [0.125, 8]]),
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("1,2,3\n4,9,6\n7,8,9\n", [[1, 2, 3], [4, 9, 6], [7, 8, 9]]),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("1,2,3,4,5\n6,7,8,9,10\n", [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]),
        ("# run 5\n2.0 1.0\n# half-way\n1.0 7.0 # peak\n", [[2, 1], [1, 7]]),
        ("False,True\nTRUE,false\n", [[0, 1], [1, 0]]),
        ("a;b\nFalse;True\n", [[0, 1]]),
        ("001\r\n100\r\n", [[0, 0, 1], [1, 0, 0]]),
        ("10\n11\n", [[10], [11]]),
        ("###\n#.#\n", [[1, 1, 1], [1, 0, 1]]),
    ],
)
def test_cells_keep_their_places(read, text, expected):
    assert_array_equal(read(text), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("a,b\n", "no numbers"),
        ("1,2,3\n4,5\n", "line 2 has 2 cells, but line 1 has 3"),
        ("1,2\n3,x\n", "line 2: 'x' is not a number"),
        ("x,2\n3,4\n", "line 1: 'x' is not a number"),
        ("5%,6%\n3,4\n", "line 1: '5%' is not a number"),
        ('"1,234",5\n6,7\n', "decimals or thousands"),
        ("1.234;5\n6;7\n", "decimals or thousands"),
        ("1.234,5;5\n6;7\n", "decimals or thousands"),
        *((text.replace(" ", gap), "thousands") for text in THOUSANDS for gap in " \t;"),
        ("950,1.200\n12.500,7\n", "line 1: the '.' in '1.200'"),
        ("1,2,3,4\n3.0,1.0,4.0,1.5\n", "column labels"),
        ("2020;2015;2010\n3,5;1;4\n", "column labels"),
        ("1,2,3,4,5\n3,1,4,1,5\n", "column labels"),
        ("year,a\n2001,3.0\n2002,9.0\n2003,5.0\n", "row labels"),
        ("Year,a\n1990,3\n2005,9\n", "row labels"),
        ("t,a\n1990,3\n1995,9\n2000,4\n", "row labels"),
        ("2001 3.5\n2002 9.0\n2003 5.0\n", "row labels"),
        ("001\n10\n", "line 2 has 2 cells"),
        ("###\n#@#\n", "line 2: '@'"),
        ("0,1,2\n5,5,5\n", "column labels"),
        (",0,1,2\n7,5,5,5\n9,5,5,5\n", "column labels"),
        (",1,2,3\n1,5,5,5\n2,5,5,5\n3,5,5,5\n", "column labels"),
        (",100,200,300\n10,5,2,1\n20,3,9,1\n", "pivot table"),
        (";4,5;4,6\n52,3;5;2\n52,2;3;9\n52,1;1;1\n", "pivot table"),
        ('"V1" "V2"\n"1" 5 2\n"2" 3 9\n', "row labels"),
        (",0,1\n0\n,", "no numbers"),
        ("#DIV/0!,#DIV/0!\n3,4\n", "line 1: '#DIV/0!' is not a number"),
        ("0,5,5\n1,5,5\n2,5,5\n", "row labels"),
        ("id,a,b\n1,5,5\n2,5,5\n3,5,5\n", "row labels"),
    ],
)
def test_faults_and_ambiguities_are_named(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


@pytest.mark.parametrize("name", ["field.csv", "field.TSV"])
def test_a_written_table_reads_back_exactly(tmp_path, name):
    values = np.array([[0, 1, 2, NAN], [1 / 3, 1e-300, -1e20, NAN], [NAN] * 4])
    formats.write(tmp_path / name, RasterDataset([values]))
    assert_array_equal(formats.read(tmp_path / name, formats.FORMATS).band(), values)


@pytest.mark.parametrize("rest", ["lat,,\nnorth,1,2\n", "0,1,2\n"])
def test_a_second_header_row_is_never_data(read, rest):
    with pytest.raises(ValueError, match="line 2 looks like a second header row"):
        read(",v,v\nlon,10.0,10.25\n" + rest)
