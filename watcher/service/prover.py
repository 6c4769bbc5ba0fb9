"""Self-tests of the probes whose settings have none yet."""

from watcher.config.model import Config
from watcher.service.board import Board
from watcher.service.recorder import Recorder
from watcher.store.store import Store


class Prover:
    def __init__(self, store: Store, recorder: Recorder, board: Board) -> None:
        """`recorder.states` has the probes' rows, and `board.proofs` the stored proofs."""
        self._store, self._recorder, self._board = store, recorder, board

    async def look(self, config: Config) -> None:
        """Called a second after it last returned, and cancelled at shutdown."""
