"""The default assigner. It links each run to the track that it continues, and revises links as evidence comes in."""

import math
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Descriptor, EventKind, Observation, View
from egomem_ros.tracking.appearances import Appearances
from egomem_ros.tracking.arrays import softmax
from egomem_ros.tracking.choices import NEW, RESOLVERS
from egomem_ros.tracking.cues import Question, Tokens, tokens
from egomem_ros.tracking.runs import Look, Place, Run
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.tracks import NO_ROW, Tracks
from egomem_ros.tracking.transformer import Transformer
from egomem_ros.tracking.weights import Projection

PENDING_LOOKS = 12
SURE = 0.9  # a run is asked about again after each search until its answer is this likely
INERTIA = 0.25  # how much likelier another answer must be to replace one that has been reported
# A move must be this likely, and this many times likelier than a new object, since a stolen id harms two objects.
MOVE_CONFIDENCE, MOVE_ODDS = 0.4, 1.25
MERGE_CONFIDENCE = 0.8  # two ids cannot be parted again
TWIN_MARGIN = 0.2  # metres beyond the same place, from which a look-alike could be a twin rather than pose error
OTHER_OBJECT = 0.5  # a view whose feature and colour cosines with its own run sum to less shows something else


class Linker:
    def __init__(self, tracks: Tracks, weights: Mapping[str, Array], settings: TrackerSettings) -> None:
        self.tracks, self.network, self._settings = tracks, Transformer(weights), settings
        self._feature, self._colour = Projection.stored(weights, "feature"), Projection.stored(weights, "colour")
        self.looks = Appearances(self._feature.matrix.shape[1], self._colour.matrix.shape[1], settings.max_clusters)

    def assign(self, runs: Sequence[Run]) -> None:
        for run in runs:
            if run.observation.view and not self._resume(run, run.observation.view):
                self._add_look(run, self._look(run.observation.view.descriptor, run.observation))
        asking = [run for run in runs if run.looks and self._in_doubt(run)]
        for run, (row, confidence) in zip(asking, self._answers([Question.of_run(run, self.tracks) for run in asking])):
            self._link_run(run, row, confidence)

    def ready(self, run: Run) -> bool:
        waited = self.tracks.now - self.tracks.born[run.row] >= self._settings.hold_back
        return bool(waited or (run.confidence >= SURE and run.observation.whole))

    def close(self, run: Run) -> None:
        self._commit(run)
        if run.row != NEW and run.looks and not run.founder:
            self.tracks.young.add(run.row)  # with more known of it, it may turn out to be an older track

    def repair(self, rows: Sequence[int]) -> None:
        tracks, looks = self.tracks, self.looks
        predecessors = {run.predecessor for run in tracks.runs.values()}
        for row in rows:
            if tracks.ids[row]:
                younger = np.flatnonzero((tracks.born > tracks.seen[row]) & (tracks.ids > 0))
                likeness = looks.mean_features[younger] @ looks.mean_features[row]
                likeness += looks.mean_colours[younger] @ looks.mean_colours[row]
                tracks.young.update(younger[likeness.argsort()[-2:]].tolist())
            elif row not in predecessors:
                self.forget(row)
        founders = {run.row: run for run in tracks.runs.values() if run.founder}
        for row in tracks.young & founders.keys():
            founders[row].confidence = 0.0
        asking = [row for row in sorted(tracks.young - founders.keys()) if tracks.ids[row]]
        tracks.young.clear()
        answers = self._answers([Question.of_track(row, tracks, looks) for row in asking])
        for row, (older, confidence) in zip(asking, answers):
            if older != NEW and confidence >= MERGE_CONFIDENCE and tracks.ids[row] and tracks.ids[older]:
                self._link_tracks(row, older)

    def recall(self, row: int, descriptors: Sequence[Descriptor]) -> None:
        for descriptor in descriptors:
            self.looks.learn(row, self._look(descriptor, None), self.tracks.now)

    def relocate(self, rows: Array) -> None:
        tracks = self.tracks
        for row in rows[tracks.heir[rows] >= 0]:
            if not _far(tracks.place(row), tracks.place(tracks.heir[row])):
                if any(run.predecessor == row for run in tracks.runs.values()):
                    self.looks.absorb(tracks.heir[row], row, tracks.now)
                self.forget(row)

    def forget(self, row: int) -> None:
        self.looks.forget(row)
        self.tracks.remove(row)

    def confidences(self, questions: Sequence[Question], listed: Tokens) -> Array:
        """Returns how likely each question is a new object (column 0) or each of its candidates."""
        logits = self.network.logits(listed.cues, listed.allowed)
        logits[:, 1:] += listed.priors
        return softmax(logits)

    def _look(self, descriptor: Descriptor, observation: Observation | None) -> Look:
        feature, colour = self._feature(descriptor.feature), self._colour(descriptor.colour)
        return Look(feature, colour, descriptor.reid, observation)

    def _resume(self, run: Run, view: View) -> bool:
        """Perception repeats an object's last view when it finds the object in place again, ahead of a fresh one.

        That names the track for now, and must not outvote the fresh view, which may show something else.
        """
        tracks, run.mark = self.tracks, zlib.crc32(view.descriptor.feature.tobytes()) + 1
        if run.looks or run.row != NEW:
            return False
        for row in np.flatnonzero((tracks.mark == run.mark) & (tracks.ids > 0) & (tracks.origin == 0)).tolist():
            free = row not in tracks.held(run.camera) and not tracks.missing[row]
            if free and not run.place.apart(tracks.place(row)):
                run.row, run.stale = row, True
                return True
        return False

    def _add_look(self, run: Run, look: Look) -> None:
        """A run's latest looks stay out of the track that it joined, so that they cannot vouch for themselves."""
        if not run.looks and run.confidence < SURE:
            run.row = NEW  # it had its track on trust, and another run may have the better claim
        likeness = [look.feature @ each.feature + look.colour @ each.colour for each in run.looks]
        if likeness and max(likeness) < OTHER_OBJECT and look.weight == run.looks[-1].weight == 1:
            if run.first_place.weight:  # it was following that slipped, and not the object that moved
                run.place, run.first_place, run.stale = run.first_place, Place(), True
            self._commit(run)
            run.restart(run.row)
        run.looks.append(look)
        if run.founder:
            self.looks.learn(run.row, look, self.tracks.now)
        if len(run.looks) > PENDING_LOOKS:
            oldest = run.looks.pop(0)
            if run.row != NEW and not run.founder:
                self.looks.learn(run.row, oldest, self.tracks.now)

    def _in_doubt(self, run: Run) -> bool:
        if run.observation.view or (run.row == NEW and run.part_of not in self.tracks.held(run.camera)):
            return True
        return run.observation.discovered and run.confidence < SURE

    def _commit(self, run: Run) -> None:
        tracks = self.tracks
        if run.row == NEW or not (run.looks or run.discovered):
            return
        tracks.mark[run.row] = run.mark
        for look in () if run.founder else run.looks:
            self.looks.learn(run.row, look, tracks.now)
        tracks.settle(run)
        if run.predecessor != NEW:
            self._inherit(run.row, run.predecessor)
            run.predecessor = NEW

    def _answers(self, questions: Sequence[Question]) -> list[tuple[int, float]]:
        """Returns a row, or NEW, for each question, and how likely that is."""
        if not questions or not self.looks.views.any():
            return [(NEW, 1.0)] * len(questions)
        self.looks.reserve(self.tracks.size)
        listed = tokens(questions, self.tracks, self.looks, self._settings.shortlist)
        confidences = self.confidences(questions, listed)
        options = np.column_stack([np.full(len(questions), NEW), listed.rows])
        scores = np.where(confidences > 0, confidences, -np.inf)
        least = np.maximum(MOVE_CONFIDENCE, MOVE_ODDS * confidences[:, :1])
        unproven = listed.elsewhere & (confidences[:, 1:] < least)
        current = np.array([self._reported_link(question.run) for question in questions])
        scores += INERTIA * (options == current[:, :1])
        scores[:, 1:][unproven & (listed.rows != current[:, 1:])] = -np.inf
        self.tracks.displaced[listed.displaced] = True
        scores[:, 0] = np.maximum(scores[:, 0], 0)
        rows = RESOLVERS[self._settings.conflicts](scores, listed.rows)
        return list(zip(rows, confidences[options == np.array(rows)[:, None]].tolist()))

    def _reported_link(self, run: Run | None) -> tuple[float, float]:
        """Returns the answer that the run has been reported with, and its predecessor; NaN for none."""
        if run is None or run.row == NEW or not self.tracks.ids[run.row]:
            return math.nan, math.nan
        return run.predecessor if run.founder else run.row, run.predecessor

    def _link_run(self, run: Run, row: int, confidence: float) -> None:
        tracks = self.tracks
        run.confidence, run.part_of = confidence, NEW
        if run.founder and row == run.predecessor:
            return
        if row != NEW and not tracks.live[row]:  # an earlier answer of this frame has merged it away
            row, run.confidence = NEW, 0.0
        named = run.founder and run.predecessor == NEW and tracks.ids[run.row]
        if named and (confidence < MERGE_CONFIDENCE or row == NEW):
            return
        place = run.first_place if run.first_place.weight else run.place
        elsewhere = row != NEW and place.weight and (tracks.origin[row] or _far(place, tracks.place(row)))
        if row == run.row != NEW and not elsewhere:
            return
        if row != run.row and row in tracks.held(run.camera):
            self._hide(run, row)
            return
        self._release(run)
        if row == NEW or elsewhere:
            self._found(run)
        if elsewhere:
            self._hand_down(row, run.row)
            run.predecessor = row
        elif row != NEW:
            self._reclaim(row)
            if run.founder:
                self._fold(run.row, row)
            run.row, run.stale = row, True
        tracks.note_neighbours(run)

    def _hide(self, run: Run, row: int) -> None:
        """Treats the run as a piece of an object that another run follows."""
        self._release(run)
        if run.founder:
            self._fold(run.row, row)
        run.row, run.founder, run.part_of = NEW, False, row

    def _release(self, run: Run) -> None:
        """Undoes the run's link, and sets right what was said because of it."""
        tracks = self.tracks
        if run.predecessor != NEW:
            row, run.predecessor = run.predecessor, NEW
            self._hand_back(row)
            tracks.born[run.row] = run.started
        elif run.row != NEW and not run.founder:
            row, run.row = run.row, NEW
        else:
            return
        if tracks.emptiness[row] >= 1:
            tracks.missing[row] = True
            tracks.announce(EventKind.MISSING, row)
        elif tracks.origin[row]:
            tracks.unverified[row] = True
            tracks.announce(EventKind.UNVERIFIED, row)
        elif math.dist(tracks.told[row], tracks.position[row]) > tracks.place(row).radius:
            tracks.announce(EventKind.MOVED, row)

    def _found(self, run: Run) -> None:
        if not run.founder:
            run.row, run.founder, run.stale = self.tracks.add(run.started), True, True
            for look in run.looks:
                self.looks.learn(run.row, look, self.tracks.now)

    def _hand_down(self, row: int, heir: int) -> None:
        tracks = self.tracks
        row = row if tracks.heir[row] == NO_ROW else int(tracks.heir[row])
        tracks.pass_id(row, heir)
        tracks.heir[tracks.heir == row] = tracks.heir[row] = heir

    def _hand_back(self, row: int) -> None:
        tracks, heir = self.tracks, self.tracks.heir[row]
        tracks.pass_id(heir, row)
        tracks.heir[tracks.heir == heir] = row
        tracks.heir[row] = NO_ROW
        tracks.born[heir] = tracks.seen[heir]

    def _reclaim(self, row: int) -> None:
        """An object that was thought to have moved is seen in its old place, so its heir is a twin."""
        heir = self.tracks.heir[row]
        if heir == NO_ROW:
            return
        for run in self.tracks.runs.values():
            if run.row == heir:
                run.predecessor = NEW
        self._hand_back(row)
        if self.tracks.emptiness[heir] >= 1:  # unless the object has come back
            self.forget(heir)

    def _inherit(self, heir: int, row: int) -> None:
        self.looks.absorb(heir, row, self.tracks.now)
        if self.tracks.emptiness[row] >= 1:
            self.forget(row)

    def _fold(self, row: int, into: int) -> None:
        """Makes one row of two at the same place."""
        tracks = self.tracks
        self.looks.absorb(into, row, tracks.now)
        tracks.fold(row, into)
        self.forget(row)

    def _link_tracks(self, row: int, older: int) -> None:
        tracks = self.tracks
        if tracks.origin[older] != tracks.origin[row] or _far(tracks.place(row), tracks.place(older)):
            missing = tracks.missing[row]
            self._hand_down(older, row)
            self._inherit(row, older)
            tracks.publish(row, tracks.place(row))
            if missing:
                tracks.missing[row] = True
                tracks.announce(EventKind.MISSING, row)
        elif not {row, older} <= set(tracks.held()):
            self._fold(*sorted((row, older), key=lambda each: tracks.seen[each]))


def _far(a: Place, b: Place) -> bool:
    return math.dist(a.position, b.position) > max(a.radius, b.radius) + TWIN_MARGIN
