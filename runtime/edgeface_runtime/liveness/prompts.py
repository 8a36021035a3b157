"""What a person at the camera is asked to do."""

from __future__ import annotations

from collections.abc import Callable

from edgeface_runtime.vision.quality import Fault

LOOK_AT_CAMERA, COME_CLOSER, TURN_HEAD = "look_at_camera", "come_closer", "turn_head"
MOVE_HEAD_SLOWLY = "move_head_slowly"
#: The challenge's cues, for the person's own left and right.
CUES = TURN_LEFT, TURN_RIGHT = "turn_left", "turn_right"
#: What mends each fault.
REMEDIES = {
    Fault.NO_FACE: LOOK_AT_CAMERA,
    Fault.TURNED_AWAY: LOOK_AT_CAMERA,
    Fault.TOO_SMALL: COME_CLOSER,
    Fault.TOO_DARK: "too_dark",
    Fault.TOO_BRIGHT: "too_bright",
    Fault.BLURRED: "hold_still",
    Fault.COVERED: "uncover_face",
    Fault.UNCLEAR: "uncover_face",
    Fault.SEVERAL_FACES: "one_person_at_a_time",
}
#: Those that door.toml can give a signal.
AT_A_DOOR = tuple(dict.fromkeys([*REMEDIES.values(), TURN_HEAD, *CUES]))
#: A remedy is asked for once it has held for this many seconds, so that one odd frame does not make an LED flicker.
_STEADY = 0.2
OnPrompt = Callable[[str], None]


class Prompter:
    """Passes on each prompt once, when it has become steady."""

    def __init__(self, on_prompt: OnPrompt | None) -> None:
        self._on_prompt = on_prompt
        self._given: str | None = None
        self._offered: str | None = None
        self._since = 0.0

    def offer(self, prompt: str | None, time: float, at_once: bool = False) -> None:
        """`at_once` is for a liveness check's cue, which no odd frame can bring about."""
        if prompt != self._offered:
            self._offered, self._since = prompt, time
        steady = at_once or time - self._since >= _STEADY
        if prompt and steady and prompt != self._given and self._on_prompt:
            self._given = prompt
            self._on_prompt(prompt)
