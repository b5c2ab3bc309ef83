"""The benchmark's minimum-cost matching, kept optimal while predicted pixels come and go.

Neighbouring thresholds give nearly the same lines, so nothing is solved twice. The matching is one of maximum weight,
with weight = outlier cost - distance, and it is proved optimal by prices: each vertex has a price >= 0, the prices at
an edge's two ends sum to at least its weight (exactly, if it is matched), and an unmatched vertex has price 0. Adding
or removing a pixel leaves one unmatched vertex with a positive price, and one local shortest-path search mends that.
"""

import numpy as np
from numba import njit

UNMATCHED = -1
FAR = 1 << 60


def disc(radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets (dy, dx) within the radius, nearest first, and the weight of a match at each."""
    reach = int(radius)
    dy, dx = (axis.ravel() for axis in np.mgrid[-reach : reach + 1, -reach : reach + 1])
    distance = np.hypot(dy, dx)
    order = np.argsort(distance, kind="stable")[: np.count_nonzero(distance <= radius)]
    # As in the official code, costs are whole hundredths of a pixel and an outlier costs 100 radii.
    weight = np.ceil(1e4 * max(radius, 1.0)) - np.rint(100 * distance[order])
    return dy[order], dx[order], weight.astype(np.int64)


@njit(cache=True, nogil=True)
def build_graph(
    candidate: np.ndarray, candidates: int, truth: np.ndarray, dy: np.ndarray, dx: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Adjacency lists (start, neighbour, weight) over the candidates and then the labelled pixels.

    `candidate` is (H, W): each pixel's vertex number, or -1. `truth` is (labelled pixels, 2): their y and x.
    """
    height, width = candidate.shape
    start = np.zeros(candidates + len(truth) + 2, np.int64)
    neighbour, weight = np.empty(0, np.int32), np.empty(0, np.int32)
    for filling in (False, True):
        for index in range(len(truth)):
            labelled = candidates + index
            for step in range(len(dy)):
                y, x = truth[index, 0] + dy[step], truth[index, 1] + dx[step]
                if 0 <= y < height and 0 <= x < width and candidate[y, x] >= 0:
                    predicted = np.int64(candidate[y, x])
                    for here, there in ((labelled, predicted), (predicted, labelled)):
                        if filling:
                            neighbour[start[here + 1]], weight[start[here + 1]] = there, weights[step]
                        start[here + (1 if filling else 2)] += 1
        if not filling:
            start = np.cumsum(start)
            neighbour, weight = np.empty(start[-1], np.int32), np.empty(start[-1], np.int32)
    return start[:-1], neighbour, weight


@njit(cache=True, nogil=True, inline="always")
def _push(heap: np.ndarray, size: int, key: int) -> None:
    while size and heap[(size - 1) >> 1] > key:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = key


@njit(cache=True, nogil=True, inline="always")
def _pop(heap: np.ndarray, size: int) -> int:
    """Take the smallest key; `size` is the size afterwards."""
    smallest, key, at = heap[0], heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[at], at = heap[child], child
    heap[at] = key
    return smallest


@njit(cache=True, nogil=True)
def match_sequence(
    start: np.ndarray, neighbour: np.ndarray, weight: np.ndarray, drawn: np.ndarray, matched: np.ndarray
) -> np.ndarray:
    """Match one annotator at every threshold, and return the number of pairs at each.

    `drawn` is boolean (thresholds, candidates); the matched candidates are set in `matched`, of the same shape.
    """
    vertices, candidates = len(start) - 1, drawn.shape[1]
    mate = np.full(vertices, UNMATCHED, np.int64)
    price = np.zeros(vertices, np.int64)
    price[:candidates] = FAR  # An absent pixel is one that nobody can afford.
    distance = np.full(vertices, FAR, np.int64)
    parent, touched = np.empty(vertices, np.int64), np.empty(vertices, np.int64)
    heap = np.empty(len(neighbour) + 1, np.int64)
    near = np.flatnonzero(start[1 : candidates + 1] > start[:candidates])
    pairs = np.zeros(len(drawn), np.int64)
    for level in range(len(drawn) - 1, -1, -1):
        # Additions go first: a pixel that moved by one then finds its successor in place, and the search stays short.
        for adding in (True, False):
            for pixel in near:
                if drawn[level, pixel] != adding or (price[pixel] == FAR) != adding:
                    continue
                if adding:
                    root, price[pixel] = pixel, 0
                    for edge in range(start[pixel], start[pixel + 1]):
                        price[pixel] = max(price[pixel], weight[edge] - price[neighbour[edge]])
                else:
                    root, price[pixel] = mate[pixel], FAR
                    if root == UNMATCHED:
                        continue
                    mate[root] = mate[pixel] = UNMATCHED
                if price[root]:
                    _settle(int(root), start, neighbour, weight, mate, price, distance, parent, touched, heap)
        for pixel in near:
            if mate[pixel] != UNMATCHED:
                matched[level, pixel] = True
                pairs[level] += 1
    return pairs


@njit(cache=True, nogil=True, inline="always")
def _settle(
    root: int,
    start: np.ndarray,
    neighbour: np.ndarray,
    weight: np.ndarray,
    mate: np.ndarray,
    price: np.ndarray,
    distance: np.ndarray,
    parent: np.ndarray,
    touched: np.ndarray,
    heap: np.ndarray,
) -> None:
    """Dijkstra along alternating paths from an unmatched vertex, to the cheapest way of making it right.

    That is an unmatched vertex opposite, or a vertex on the root's side whose price runs out and which lets go.
    """
    best, end, lets_go = price[root], root, True
    vertex, reached, size, count = root, 0, 0, 0
    while True:
        if reached + price[vertex] < best:
            best, end, lets_go = reached + price[vertex], vertex, True
        for edge in range(start[vertex], start[vertex + 1]):
            other = neighbour[edge]
            cost = reached + price[vertex] + price[other] - weight[edge]
            if cost < best and cost < distance[other]:
                if distance[other] == FAR:
                    touched[count] = other
                    count += 1
                distance[other], parent[other] = cost, vertex
                if mate[other] == UNMATCHED:
                    best, end, lets_go = cost, other, False
                else:
                    _push(heap, size, cost << 31 | other)
                    size += 1
        vertex = UNMATCHED
        while size and vertex == UNMATCHED and heap[0] >> 31 < best:
            size -= 1
            key = _pop(heap, size)
            other, reached = key & 0x7FFFFFFF, key >> 31
            if reached == distance[other]:
                vertex = mate[other]
        if vertex == UNMATCHED:
            break
    price[root] -= best
    for index in range(count):
        other = touched[index]
        if distance[other] < best:
            price[other] += best - distance[other]
            price[mate[other]] -= best - distance[other]
        distance[other] = FAR
    other = end
    if lets_go:
        other, mate[end] = mate[end], UNMATCHED
    while other != UNMATCHED:
        vertex = parent[other]
        mate[other], following = vertex, mate[vertex]
        mate[vertex], other = other, following
