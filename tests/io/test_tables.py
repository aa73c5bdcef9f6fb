"""Tables as people save them give the clean table, or a message that names the cause."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastgrid._io.tables import read_table, write_table

NAN = np.nan
CLEAN = [[1.5, 2, 7], [4, 5.25, -6]]


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        path = tmp_path / "grid.csv"
        path.write_bytes(text.encode())
        return read_table(path)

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
        ("1,234;2\n", [[1.234, 2]]),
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
    write_table(tmp_path / name, values)
    assert_array_equal(read_table(tmp_path / name), values)
