"""The map of people, hands and arms, for a picture on which the discoverer does not run."""

from pathlib import Path

from egomem_ros.geometry import Array
from egomem_ros.networks.discovery import AREA_WITHOUT_DEPTH, HEIGHT, PEOPLE_WEIGHTS, WIDTH, colour_input
from egomem_ros.networks.runtime import AFTER_FIRST_LAYER, Network, Recipe
from egomem_ros.networks.settings import NetworkSettings


class PeopleFinder:
    def __init__(self, settings: NetworkSettings, weights: Path = PEOPLE_WEIGHTS) -> None:
        builder = "egomem_ros.networks.people_network:PeopleNetwork"
        recipe = Recipe(builder, (str(weights),), ((1, 3, HEIGHT, WIDTH),), (2, 3), AFTER_FIRST_LAYER)
        self._network = Network(recipe, settings)

    def find(self, colour: Array) -> Array:
        """Returns what `Discovery.people` holds."""
        people: Array = self._network(colour_input(colour, AREA_WITHOUT_DEPTH))[0][0]
        return people
