import numpy as np
import pytest


@pytest.mark.parametrize("name", ["junior", "trigon-3", "3d-steps-4", "oblong", "tiny"])
def test_borders_and_touches_follow_from_shared_vertices(named_rules, slow_neighbors, name):
    rules = named_rules(name)
    edges, corners = slow_neighbors(rules.geometry)
    for action in np.random.default_rng(0).choice(np.flatnonzero(rules.actions.fits), 200):
        covers, borders, touches = (
            table[action][table[action] >= 0].tolist()
            for table in (rules.covers, rules.borders, rules.touches)
        )
        assert covers == sorted(map(rules.geometry.index, rules.actions.cells(action)))
        assert set(borders) == set(np.flatnonzero(edges[covers].any(0))) - {*covers}
        assert set(touches) == set(np.flatnonzero(corners[covers].any(0))) - {*covers, *borders}
