"""A subject: whatever consumes a stream."""

from typing import Protocol

from streamdoctor.model.observation import Observation
from streamdoctor.scenarios.scenario import Scenario


class Subject(Protocol):
    def run(self, scenario: Scenario) -> Observation:
        """State what happened, and leave every verdict to the rules."""
