import numpy as np
import pytest
import scipy.linalg

from ddlearn.errors import InputError
from ddlearn.metrics import martin, martin_form
from ddlearn.metrics._products import row_products
from tests.naive import distances as naive


def block(systems):
    forms = [martin_form(*system) for system in systems]
    return {field: np.stack([form[field] for form in forms]) for field in forms[0]}


def part(whole, items):
    return {field: values[items] for field, values in whole.items()}


def random_system(rng, order, outputs):
    a = rng.standard_normal((order, order))
    a *= rng.uniform(0.3, 0.99) / np.abs(np.linalg.eigvals(a)).max()
    return a, np.linalg.qr(rng.standard_normal((outputs, order)))[0]


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (7, 17, 255), (13, 33, 257), (50, 5, 1000), (8, 230, 512)]
)
def test_products_match_numpy(shape):
    n, m, length = shape
    rows = np.random.default_rng(shape).random((n + m, length), np.float32)
    expected = rows[:n].astype(float) @ rows[n:].T
    products = row_products(rows[:n], rows[n:])[:n, :m]
    np.testing.assert_allclose(products, expected, rtol=2e-6)
    np.testing.assert_array_equal(products, row_products(rows[n:], rows[:n])[:m, :n].T)


@pytest.mark.parametrize("order", [1, 2, 3, 5, 8, 25, 40])
def test_matches_the_lyapunov_route(order):
    rng = np.random.default_rng(order)
    systems = [random_system(rng, order, 300) for _ in range(7)]
    expected = naive.pairwise(naive.martin, systems[:2], systems[2:])
    np.testing.assert_allclose(martin(block(systems[:2]), block(systems[2:])), expected, rtol=1e-4)


def test_one_pole_against_the_closed_form():
    p, q = 0.9, -0.5
    found = martin(block([([[p]], [[1]])]), block([([[q]], [[3]])]))
    assert found[0, 0] == pytest.approx(np.log((1 - p * q) ** 2 / (1 - p * p) / (1 - q * q)))


@pytest.mark.parametrize("pole", [0, 0.5, -0.6])
def test_defective_systems(pole):
    rng = np.random.default_rng(0)
    jordan = pole * np.eye(9) + 0.5 * np.eye(9, k=1)
    turns = [np.eye(9), *(np.linalg.qr(rng.standard_normal((9, 9)))[0] for _ in range(3))]
    systems = [(turn @ jordan @ turn.T, random_system(rng, 9, 40)[1]) for turn in turns]
    expected = naive.pairwise(naive.martin, systems, systems)
    np.testing.assert_allclose(martin(block(systems), block(systems)), expected, 1e-4, 1e-6)


def test_a_refused_reordering_is_tried_again(monkeypatch):
    rng = np.random.default_rng(1)
    real_pole_first = np.array([[0.5, 1, 1], [0, 0.3, 0.6], [0, -0.6, 0.3]])
    systems = [(real_pole_first, random_system(rng, 3, 30)[1]), random_system(rng, 3, 30)]
    dgees, failures = scipy.linalg.lapack.dgees, [len(real_pole_first) + 1]

    def refuse_once(select, matrix, **options):
        if failures:
            return *dgees(select, matrix)[:-1], failures.pop()
        return dgees(select, matrix, **options)

    monkeypatch.setattr(scipy.linalg.lapack, "dgees", refuse_once)
    found = martin(block(systems[:1]), block(systems[1:]))
    assert not failures
    assert found[0, 0] == pytest.approx(naive.martin(*systems), rel=1e-5)


def test_orthogonal_systems_get_the_cap():
    systems = block([(np.eye(3) / 2, columns) for columns in np.hsplit(np.eye(6), 2)])
    np.testing.assert_allclose(martin(systems, systems), 3 * 27.631 * (1 - np.eye(2)), rtol=1e-5)


def test_a_value_does_not_depend_on_its_block():
    rng = np.random.default_rng(2)
    systems = block([random_system(rng, 25, 270) for _ in range(131)])
    whole = martin(systems, systems)
    assert not whole.diagonal().any()
    for rows, columns in [np.s_[:, :], np.s_[5:6, 3:100], np.s_[1::2, 7:10]]:
        tile = martin(part(systems, rows), part(systems, columns))
        np.testing.assert_array_max_ulp(tile, whole[rows, columns], 1)
    assert martin(part(systems, np.s_[:0]), systems).shape == (0, 131)


def test_bad_systems_are_named():
    with pytest.raises(InputError, match="spectral radius is 2"):
        martin_form([[2]], [[1]])
    with pytest.raises(InputError, match="NaN"):
        martin_form([[np.nan]], [[1]])
    with pytest.raises(InputError, match="shape"):
        martin_form(np.zeros((2, 2)), np.ones((5, 3)))
    with pytest.raises(InputError, match="one size"):
        martin(block([([[0]], [[1]])]), block([([[0]], [[1], [0]])]))
    with pytest.raises(InputError, match="stacked"):
        martin(*[martin_form([[0]], [[1]])] * 2)
