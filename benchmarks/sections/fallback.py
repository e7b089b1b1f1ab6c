"""The same recipes with every library held to AVX2, as on a CPU with no bfloat16 or VNNI."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from unittest import mock

from accuracy import disagreement, test_photos

from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.inspector import Inspector
from sections import Bench, Figures

AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # OpenVINO
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",  # or it adds this CPU's
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX,AVX_VNNI",
    "OPENCV_IPP": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


def measure(bench: Bench) -> Figures:
    caches = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), str(bench.folder / "avx2"))
    with _worker({}) as native, _worker(AVX2 | caches) as held:
        held.submit(_forget_bfloat16).result()
        for name in ("mvtec-screw", "neu-det"):
            recipe = bench.recipe(name)
            photos = test_photos(recipe, bench.data / name, most=400)
            rounds = [
                [worker.submit(_judge, recipe, photos).result() for worker in (native, held)]
                for _ in range(bench.count(3))
            ]
            native_ms, held_ms = (median(each[side][0] for each in rounds) for side in (0, 1))
            (_, references), (_, verdicts) = rounds[0]
            costs = {"native_ms": native_ms, "avx2_ms": held_ms}
            yield name, costs | disagreement(verdicts, references)


def _worker(environment: dict[str, str]) -> ProcessPoolExecutor:
    """Libraries read these switches when they are loaded, so each side has a process."""
    worker = ProcessPoolExecutor(1, get_context("spawn"))
    with mock.patch.dict(os.environ, environment):
        worker.submit(os.getpid).result()  # which starts it
    return worker


def _forget_bfloat16() -> None:
    """OpenVINO still lists it under that switch, as it would not on such a CPU."""
    mock.patch("linewarden.inference.parity.float_types", return_value=["f32"]).start()


def _judge(recipe: Path, photos: Sequence[Path]) -> tuple[float, list[Verdict]]:
    inspector = _load(recipe)
    inspector.inspect(photos[0])
    start = time.process_time()
    verdicts = [inspector.inspect(photo) for photo in photos]
    return 1000 * (time.process_time() - start) / len(photos), verdicts


_load = cache(Inspector)
