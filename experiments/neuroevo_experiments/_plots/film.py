"""An episode as a GIF."""

from pathlib import Path
from typing import Any

from PIL import Image

from neuroevo import InputError, Policy
from neuroevo.storage import atomic_write

_FRAMES_A_SECOND, _MAX_FRAMES, _MAX_PIXELS = 25, 300, 480
_SIGNATURE = b"Filmed by neuroevo"


def is_film(path: Path) -> bool:
    """Say whether `film` wrote this file. A GIF's comment follows its table of colours."""
    with path.open("rb") as file:
        return _SIGNATURE in file.read(1024)


def film(env: Any, policy: Policy, seed: int, path: Path) -> int | None:
    """Write an episode as a GIF, at the speed of the environment's own clock.

    Return the number of steps that the film shows if it reached its greatest length, and else None.
    """
    rate = env.metadata.get("render_fps") or _FRAMES_A_SECOND
    stride, frames = max(1, round(rate / _FRAMES_A_SECOND)), []
    policy.reset()
    observation, longest = env.reset(seed=seed)[0], _MAX_FRAMES * stride
    for step in range(longest):
        if not step % stride:
            frames.append(_picture(env))
        observation, _, terminated, truncated, _ = env.step(policy(observation))
        if terminated or truncated:
            break
    milliseconds = 10 * round(100 * stride / rate)  # A GIF counts in hundredths.
    with atomic_write(path) as file:
        options = {"append_images": frames[1:], "duration": milliseconds, "loop": 0}
        frames[0].save(file, "GIF", save_all=True, comment=_SIGNATURE, **options)
    return longest if step + 1 == longest else None


def _picture(env: Any) -> Image.Image:
    try:
        pixels = env.render()
    except Exception as error:  # Each renderer has errors of its own.
        hint = ""
        if hasattr(getattr(env, "unwrapped", None), "mujoco_renderer"):
            hint = " Without a screen, MuJoCo needs MUJOCO_GL=egl or MUJOCO_GL=osmesa."
        raise InputError(f"Drawing failed: {type(error).__name__}: {error}{hint}") from error
    if pixels is None:
        raise InputError("This environment draws no pictures. Leave --gif out.")
    picture = Image.fromarray(pixels)
    picture.thumbnail((_MAX_PIXELS, _MAX_PIXELS))
    return picture
