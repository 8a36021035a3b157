"""A hook that opens a lock gets to shut it."""

import json

import pytest

from tests.running import RunningDoor
from tests.servers import wait_for


def hook(script, folder, timeout=10):
    return f"[hook]\ncommand = {json.dumps(['sh', '-c', f'cd {folder}; {script}'])}\ntimeout = {timeout}\n"


def stopped_during(script, config, camera, folder, timeout=10):
    """What the hook wrote, if the door is stopped while it runs."""
    with RunningDoor(config(camera.url, hook(script, folder, timeout))) as running:
        running.claim(name="ada")
        wait_for((folder / "lock").exists)
    assert running.process.returncode == 0
    return (folder / "lock").read_text().split()


def test_a_hook_that_handles_sigterm_gets_it_and_time_to_finish(config, camera, tmp_path):
    script = "trap 'echo term >>lock; sleep 2; echo shut >>lock; exit' TERM; echo open >lock; sleep 60"
    assert stopped_during(script, config, camera, tmp_path) == ["open", "term", "shut"]


def test_a_hook_that_sigterm_would_kill_finishes_first(config, camera, tmp_path):
    assert stopped_during("echo open >lock; sleep 3; echo shut >>lock", config, camera, tmp_path) == ["open", "shut"]


def test_a_hook_that_never_ends_is_killed_after_its_time_out(config, camera, tmp_path, log):
    script = "trap '' TERM; echo open >lock; sleep 600"
    assert stopped_during(script, config, camera, tmp_path, timeout=1) == ["open"]
    assert "ran for more than 1 s" in log(event="output_fault", reason="hook")[0]["detail"]


@pytest.mark.slow
def test_a_dropped_event_and_a_failed_hook_are_logged(config, camera, tmp_path, log):
    with RunningDoor(config(camera.url, hook("sleep 6.5; exit 3", tmp_path))) as running:
        assert running.claim(name="ada")["accepted"] and running.claim(name="ada")["accepted"]
        failed, dropped = wait_for(lambda: len(faults := log(event="output_fault", reason="hook")) == 2 and faults)
    assert "status 3" in failed["detail"] and "dropped the event accepted" in dropped["detail"]
