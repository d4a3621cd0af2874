"""Whether the modes that were found would give different answers."""

from collections.abc import Sequence

import numpy as np

from jagsflow.core.notes import Caution
from jagsflow.own.tuning.coordinates import Coordinates

_RIVAL = np.log(100)  # a mode with less than this share of the main one's mass does not matter
_APART = 5.0  # standard deviations


def separate_modes(coordinates: Coordinates, monitored: Sequence[str]) -> list[Caution]:
    """A caution if two modes with real mass differ in a monitored value."""
    modes = sorted((each for each in coordinates.modes if each.smooth), key=lambda m: -m.log_mass)
    modes = [each for each in modes if each.log_mass > modes[0].log_mass - _RIVAL]
    if len(modes) < 2 or coordinates.effects:  # with effects, the density is too rough to say
        return []
    target, found = coordinates.target, []
    graph = target.graph
    cells = np.concatenate([graph.cells[name].ravel() for name in monitored])
    for mode in modes:
        values = []
        for x in coordinates.centres(np.vstack([mode.point, mode.point + mode.root.T])):
            state = graph.values.copy()
            state[target.cells] = x
            graph.evaluate(state)
            values.append(state[cells])
        found.append((values[0], np.linalg.norm(np.array(values) - values[0], axis=0)))
    main, main_sd = found[0]
    for other, sd in found[1:]:
        if (apart := np.abs(other - main) > _APART * np.maximum(sd, main_sd)).any():
            at = apart.argmax()
            text = (
                f"The posterior has more than one mode: {graph.label(cells[at])} is near "
                f"{main[at]:.4g} in one and near {other[at]:.4g} in another. The chains may miss "
                "one, or weigh them wrongly. Rule one out with a prior or a constraint."
            )
            return [Caution(text, "modes")]
    return []
