"""The worked studies. Each bundles an input file, settings, a result table and report content."""

from manycast.studies.beer import BEER
from manycast.studies.study import DATA_DIRECTORY, Study
from manycast.studies.tourism import TOURISM

__all__ = ["DATA_DIRECTORY", "STUDIES", "Study"]

STUDIES = {study.name: study for study in (TOURISM, BEER)}
