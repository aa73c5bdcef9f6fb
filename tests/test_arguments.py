"""Every array argument of every public function, in every form that an array comes in."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from calls import FUNCTIONS, arguments_of, array_parameters, numbers_in
from numpy.testing import assert_allclose, assert_array_equal

import fastgrid
from fastgrid._arguments import xarray

ARRAYS = [(name, each) for name in FUNCTIONS for each in array_parameters(getattr(fastgrid, name))]
every_array = pytest.mark.parametrize(("name", "parameter"), ARRAYS)


def unaligned(array):
    memory = np.empty(8 * array.size + 1, np.uint8)[1:]
    copy = memory.view(np.int64).reshape(array.shape)
    copy[...] = array
    return copy


def read_only(array):
    return np.broadcast_to(array, array.shape)


def named(array, **attrs):
    return xr.DataArray(array, dims=("y", "x")[: array.ndim], attrs=attrs)


class Windowed:
    """As HDF5, netCDF and Zarr give an array: it can only be sliced."""

    def __init__(self, array):
        self.shape, self.dtype, self._array = array.shape, array.dtype, array

    def __getitem__(self, window):
        return self._array[window]


FORMS = {
    "list": np.ndarray.tolist,
    "Fortran": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "big-endian": lambda array: array.astype(">i4"),
    "uint8": lambda array: array.astype(np.uint8),
    "unaligned": unaligned,
    "read-only": read_only,
    "masked nowhere": lambda array: np.ma.array(array, mask=False),
    "Dask": lambda array: da.from_array(array, 17),
    "DataArray": named,
    "DataArray of Dask": lambda array: named(array).chunk(17),
}
GRID_FORMS = {
    "float16": lambda array: array.astype(np.float16),
    "long double": lambda array: np.asfortranarray(array, np.longdouble),
    "windowed": Windowed,
    "packed": lambda array: named(2 * array.astype("i2") - 4, scale_factor=0.5, add_offset=2),
    "unsigned": lambda array: named((2 * array).astype("i1"), _Unsigned="true", scale_factor=0.5),
}
# Each hides a value that would change any answer.
HOLED_FORMS = {
    "masked": lambda masked: masked,
    "masked, Fortran": lambda masked: masked.copy("F"),
    "masked rows": list,
    "masked Dask": lambda masked: da.from_array(masked, 17),
    "masked Dask rows": lambda masked: list(da.from_array(masked, 64)),
    "masked windows": Windowed,
    "fill value": lambda masked: named(masked.data, _FillValue=255),
    "nodata of Dask": lambda masked: named(masked.data, nodata=255).chunk(17),
    "DataArray of masked Dask": lambda masked: named(da.from_array(masked, 17)),
}


def call(name, **changes):
    return getattr(fastgrid, name)(**arguments_of(name) | changes)


def is_grid(parameter):
    return parameter not in ("existing", "sources", "start", "goal")


def test_every_function_takes_an_array():
    assert {name for name, _ in ARRAYS} == set(FUNCTIONS) and len(FUNCTIONS) >= 12


@every_array
def test_the_form_changes_nothing(name, parameter):
    array = arguments_of(name)[parameter]
    expected = numbers_in(call(name))
    forms = FORMS | GRID_FORMS if is_grid(parameter) else FORMS
    for label, form in forms.items():
        found = numbers_in(call(name, **{parameter: form(array)}))
        assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=label)


@every_array
def test_a_hidden_cell_is_missing(name, parameter, monkeypatch):
    """It is skipped or refused just as NaN is, and never counts as the value beneath."""
    monkeypatch.setattr(xarray, "WHOLE_CELLS", 0)
    array = arguments_of(name)[parameter]
    hidden = np.arange(array.size).reshape(array.shape) % 7 == 1
    masked = np.ma.array(np.where(hidden, 255, array), mask=hidden)
    try:
        expected = numbers_in(call(name, **{parameter: np.where(hidden, np.nan, array)}))
    except (ValueError, TypeError):
        expected = None
    for label, form in HOLED_FORMS.items():
        if array.ndim == 1 and ("rows" in label or "windows" in label):
            continue
        if expected is None:
            with pytest.raises((ValueError, TypeError), match=parameter):
                call(name, **{parameter: form(masked)})
        else:
            found = numbers_in(call(name, **{parameter: form(masked)}))
            assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=label)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("wrap", [named, lambda array: named(array).chunk(17), None])
def test_y_and_x_are_the_grid_in_either_order(name, wrap):
    """The other grids are DataArrays in their own order, or arrays in that of the first."""
    arguments = arguments_of(name)
    expected = call(name)
    first, *others = filter(is_grid, array_parameters(getattr(fastgrid, name)))
    changes = {first: (wrap or named)(arguments[first]).T}
    for other in set(others) - {"psf"}:
        changes[other] = wrap(arguments[other]) if wrap else arguments[other].T
    found = call(name, **changes)
    if isinstance(expected, np.ndarray):
        found = np.asarray(found).T
    assert_allclose(numbers_in(found), numbers_in(expected), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("function", [fastgrid.blur, fastgrid.deblur, fastgrid.restore])
def test_named_channels_need_no_axis(function, rng):
    stack = rng.random((3, 9, 10))
    array = xr.DataArray(stack, dims=("band", "lat", "lon")).transpose("lon", "band", "lat")
    expected = function(stack, 1, channel_axis=0).transpose(2, 0, 1)
    assert_allclose(function(array, 1), expected)
    assert_allclose(function(array, 1, channel_axis=1), expected)
    with pytest.raises(ValueError, match="names that axis"):
        function(array, 1, channel_axis=0)


@pytest.mark.parametrize("function", [fastgrid.disk_sum, fastgrid.blur])
def test_out_is_in_the_order_of_the_input(function, rng):
    grid = rng.random((9, 12))
    out = np.empty((12, 9))
    assert function(named(grid).T, 3, out=out) is out
    assert_allclose(out.T, function(grid, 3))


def never_computed(shape):
    return da.map_blocks(lambda: 1 / 0, chunks=[(side,) for side in shape], meta=np.empty((0, 0)))


@pytest.mark.parametrize(("name", "parameter"), [each for each in ARRAYS if is_grid(each[1])])
def test_a_size_is_refused_before_anything_is_computed(name, parameter):
    huge = {parameter: never_computed((2_000_000, 2_000_000))}
    if name in ("disk_sum", "disk_mean"):
        assert isinstance(call(name, **huge), da.Array)
    else:
        with pytest.raises(ValueError, match=r"limit|has shape"):
            call(name, **huge)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_type_of_number_serves(name):
    arguments = arguments_of(name)
    for parameter in {"radius", "count", "distance", "budget", "noise"} & arguments.keys():
        expected = numbers_in(call(name, **{parameter: 5}))
        for kind in np.uint8, np.int8, np.float16, float:
            assert_array_equal(numbers_in(call(name, **{parameter: kind(5)})), expected)
        if name in ("deblur", "restore"):
            with pytest.raises(ValueError, match=r"unique|finite"):
                call(name, **{parameter: 10**400})
        else:
            huge, large = (numbers_in(call(name, **{parameter: n})) for n in (10**400, 10**9))
            assert_array_equal(huge, large)


def test_a_blur_takes_any_type_of_number():
    assert fastgrid.Gaussian(np.uint8(70)).kernel().shape == (561, 561)
    for kind, sizes in (fastgrid.Defocus, [100]), (fastgrid.Motion, [100, 30]):
        assert_array_equal(kind(*map(np.int8, sizes)).kernel(), kind(*sizes).kernel())
    for size in 1e308, 10**400:
        with pytest.raises(ValueError, match=r"limit|finite"):
            fastgrid.Gaussian(size).kernel()


def test_two_arrays_are_not_two_cells():
    mask = np.eye(2, 5, 2, dtype=bool)
    with pytest.raises(ValueError, match=r"sources is ambiguous.*list of cells.*mask"):
        fastgrid.removal_costs(np.ones((4, 5)), np.where(mask))
    with pytest.raises(ValueError, match="existing is ambiguous"):
        fastgrid.cover(np.ones((4, 5)), 2, 1, existing=np.where(mask))
    assert fastgrid.removal_costs([[1, 1, 1]], ((0, 0), (0, 2))).tolist() == [[1, 2, 1]]


def test_a_fill_value_of_zero_is_a_free_cell():
    assert fastgrid.removal_costs(named(np.array([[0, 1]]), _FillValue=0), (0, 0))[0, 1] == 1


def test_a_comparison_is_not_decoded():
    raster = named(np.array([[1, 90, 2]]), scale_factor=0.5, add_offset=3, _FillValue=1)
    allowed = (raster < 50).assign_attrs(raster.attrs)
    assert fastgrid.best_site([[5, 9, 1]], 1, allowed=allowed) == (0, 0, 5)
