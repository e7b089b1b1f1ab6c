"""How many replicas a stage needs."""

import math
from collections.abc import Sequence

from linewarden.plant.load import Load

# Shares of a replica's time. Waits grow steeply past the first, and a replica takes seconds to
# start, so one is asked for well before a queue forms. The gaps keep the count from flapping.
GROW_PAST, GROW_TO, SHRINK_TO = 0.75, 0.6, 0.45

LATE_AGE = 0.2  # of the time that an entry may wait
LONG_BACKLOG = 8  # entries for each replica


def replicas_needed(loads: Sequence[Load]) -> int:
    """From the load of each running replica, of which there is at least one.

    Replicas that are still starting have no say, so the same load never asks for more twice.
    """
    running, work = len(loads), sum(load.busy for load in loads)
    late = max(load.age for load in loads) > LATE_AGE
    long = max(load.backlog for load in loads) > LONG_BACKLOG * running
    if late or long:
        if work < SHRINK_TO * running:  # they wait for a server that is down: more would too
            return running
        if late and long:  # full replicas cannot show how far demand is beyond them
            return 2 * running
        return max(running + 1, math.ceil(work / GROW_TO))
    if work > GROW_PAST * running:
        return math.ceil(work / GROW_TO)
    return max(1, min(running, math.ceil(work / SHRINK_TO)))
