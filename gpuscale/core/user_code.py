"""The user's frames in a trace, and which of them stands for the client at each moment."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuscale.core.trace import CLIENT, NO_FRAME, Trace


class Frame(NamedTuple):
    caller: int
    file: str
    line: int
    function: str
    callback: bool
    loops: str
    span: str


class UserCode:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.frames = [Frame(*row) for row in trace["frames"].itertuples(index=False)]
        self.moves = trace["positions"][trace["positions"]["task"] == CLIENT]
        submitting = trace["submissions"]["frame"].unique()
        self.drivers = {(f.file, f.function) for each in submitting for f in self.path(each)}
        """The functions that send work to the cluster, themselves or through others."""

    def path(self, frame: int) -> list[Frame]:
        """Outermost first."""
        found = []
        while frame != NO_FRAME:
            found.append(self.frames[frame])
            frame = found[-1].caller
        return found[::-1]

    def own_line(self, frame: int) -> int:
        """The frame to charge for the client's time.

        A function that a library calls back, as pandas' `apply` does, is part of the line that
        passed it; unless it drives the cluster, as a command-line framework's `main` does.
        """
        chosen = frame
        while frame != NO_FRAME:
            found = self.frames[frame]
            if (found.file, found.function) in self.drivers:
                break
            frame = found.caller
            if found.callback:
                chosen = frame
        return chosen

    def caller_of_library(self, frame: int) -> int:
        """The line that passed a function which a library is calling back, or else this one."""
        inner = frame
        while inner != NO_FRAME:
            if self.frames[inner].callback:
                return self.frames[inner].caller
            inner = self.frames[inner].caller
        return frame

    def driving_path(self, frame: int) -> list[Frame]:
        """Without the helpers at its end that leave the cluster alone."""
        path = self.path(frame)
        while path[1:] and (path[-1].file, path[-1].function) not in self.drivers:
            path.pop()
        return path

    def client_frames(self, times: np.ndarray | pd.Series) -> np.ndarray:
        frames = np.concatenate([[NO_FRAME], self.moves["frame"]]).astype(int)
        return frames[np.searchsorted(self.moves["time"], times, "right")]

    def client_segments(self, phases: pd.DataFrame) -> pd.DataFrame:
        """The client's phases, cut wherever it changed line: start, stop, cause, working, frame."""
        moves, seconds = self.moves, self.trace.seconds
        start = np.unique(np.clip(np.concatenate([phases["start"], moves["time"]]), 0, seconds))
        phase = phases.iloc[np.searchsorted(phases["start"], start, "right") - 1]
        stop = np.append(start[1:], seconds)
        return phase.assign(start=start, stop=stop, frame=self.client_frames(start))
