from functools import partial

import answers
import numpy as np
import plain
import scipy.linalg
import scipy.sparse.linalg
from answers import diamond
from optional import Optional
from points import sweep

from fastgrid import blur, deblur
from fastgrid._imaging.deblur import select

cv2 = Optional("cv2")


def diamond_sum(image, distance):
    """Of whole numbers."""
    return answers.sums(image, diamond(distance)).round()


def problem(rng, shape, distance):
    """A blurred picture, and the right-hand side that a general solver needs."""
    image = 1.0 * rng.integers(256, size=shape)
    return blur(image, distance), diamond_sum(image, distance).ravel()


def sparse_matrix(shape, distance):
    def band(side, reach):
        offsets = range(-min(reach, side - 1), min(reach, side - 1) + 1)
        return sum(scipy.sparse.eye(side, k=k) for k in offsets)

    return sum(
        scipy.sparse.kron(scipy.sparse.eye(shape[0], k=k), band(shape[1], distance - abs(k)))
        for k in range(-distance, distance + 1)
    ).tocsc()


def first_call(blurred, distance):
    select.cache.clear()
    return deblur(blurred, distance)


def close(ours, theirs):
    return np.allclose(ours.ravel(), theirs.ravel(), rtol=0, atol=1e-3)


@sweep(
    lambda shape, distance: shape == (500, 500),
    shape=[(500, 500), (1080, 1920), (4000, 4000)],
    distance=[1, 2, 3, 5, 7, 15, 40],
)
def time_blur(race, rng, shape, distance):
    image = 255 * rng.random(shape)
    kernel = diamond(distance)
    counts = diamond_sum(np.ones(shape), distance)

    def peer():
        sums = cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_CONSTANT)
        return np.divide(sums, counts, out=sums)

    race("blur", partial(blur, image, distance), {"cv2.filter2D": peer}, close, at_least=2)


@sweep(
    lambda shape, distance: shape[0] < 999,
    shape=[(480, 640), (1080, 1920), (3000, 4000)],
    distance=[1, 3, 6],
)
def time_photograph(race, rng, shape, distance):
    image = rng.integers(256, size=(*shape, 3), dtype="u1")
    kernel = diamond(distance).astype("f4")
    shares = np.dstack([1 / diamond_sum(np.ones(shape), distance)] * 3).astype("f4")

    def peer():
        sums = cv2.filter2D(image, cv2.CV_32F, kernel, borderType=cv2.BORDER_CONSTANT)
        return cv2.multiply(sums, shares, dst=sums)

    ours = partial(blur, image, distance, channel_axis=-1, dtype=np.float32)
    race("blur, 8-bit RGB to float32", ours, {"cv2.filter2D": peer}, close, at_least=2)


@sweep(distance=[1, 5])
def time_first_call(race, rng, distance):
    blurred, sums = problem(rng, (10, 10), distance)
    matrix = 1.0 * plain.blur_matrix(10, 10, distance)
    peers = {"numpy.linalg.solve": partial(np.linalg.solve, matrix, sums)}
    race(
        "deblur, 10×10, first call",
        partial(first_call, blurred, distance),
        peers,
        close,
        at_least=3,
    )


@sweep(distance=[1, 5])
def time_later_calls(race, rng, distance):
    blurred, sums = problem(rng, (10, 10), distance)
    factors = scipy.linalg.lu_factor(plain.blur_matrix(10, 10, distance))
    inverse = np.linalg.inv(plain.blur_matrix(10, 10, distance))
    peers = {
        "lu_solve": partial(scipy.linalg.lu_solve, factors, sums),
        "a ready inverse": partial(inverse.dot, sums),
    }
    race("deblur, 10×10, later calls", partial(deblur, blurred, distance), peers, close, at_least=2)


@sweep(distance=[1, 5])
def time_stack(race, rng, distance):
    matrix = 1.0 * plain.blur_matrix(10, 10, distance)
    sums = rng.integers(256, size=(10_000, 100)) @ matrix
    stack = (sums / matrix.sum(axis=1)).reshape(-1, 10, 10)
    inverse = (np.linalg.inv(matrix) * matrix.sum(axis=1)).T.copy()
    peers = {"a ready inverse": lambda: stack.reshape(-1, 100) @ inverse}
    ours = partial(deblur, stack, distance, channel_axis=0)
    race("deblur, a stack of 10,000", ours, peers, close, at_least=2)


def regular_near(side, distance):
    """The first shape from side × side on, widening, that has a unique inverse."""
    for cols in range(side, 2 * side):
        for rows in range(side, min(side + 2, cols + 1)):
            try:
                deblur(np.zeros((rows, cols)), distance)
                return rows, cols
            except select.NotUniqueError:
                pass
    raise AssertionError


@sweep(
    lambda side, distance: side < 60 and distance < 5,
    lambda side, distance: 2 * distance < side,
    side=[11, 16, 25, 40, 60, 100],
    distance=[1, 2, 4, 9, 20],
)
def time_middle_sizes(race, rng, side, distance):
    shape = regular_near(side, distance)
    blurred, sums = problem(rng, shape, distance)
    matrix = sparse_matrix(shape, distance)
    peers = {"splu": lambda: scipy.sparse.linalg.splu(matrix).solve(sums)}
    if side < 100 or distance > 4:  # otherwise it takes seconds, to splu's fraction of one
        peers["numpy.linalg.solve"] = partial(np.linalg.solve, matrix.toarray(), sums)
    ours = partial(first_call, blurred, distance)
    race("deblur, 11×11 to 100×100, first call", ours, peers, close, at_least=2)


@sweep(lambda picture: picture[2] == 3, picture=[(200, 251, 3), (240, 320, 5)])
def time_pictures(race, rng, picture):
    rows, cols, distance = picture
    blurred, sums = problem(rng, (rows, cols), distance)
    matrix = sparse_matrix((rows, cols), distance)
    peers = {"splu": lambda: scipy.sparse.linalg.splu(matrix).solve(sums)}
    group = f"deblur, {rows}×{cols} at D={distance}, first call"
    ours = partial(first_call, blurred, distance)
    race(group, ours, peers, close, at_least=20 if distance == 3 else 100)
