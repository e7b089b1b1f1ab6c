"""Each function makes what stands between one pair of a page's markers."""

from collections.abc import Callable, Iterator

from report import ANOMALY_PEERS, DETECTOR_PEERS, SERVED, Figures, number, table
from report.targets import TARGETS, Target, locate_ms, speed_up

PUBLISHED = {  # docs/performance.md names the sources
    "PaDiM": 0.759,
    "EfficientAD-S": 0.960,
    "PatchCore": 0.960,
    "YOLO11n at 640 px": 0.753,
    "YOLO11n at 320 px": 0.738,
}
Rows = Iterator[tuple[object, ...]]
Block = Callable[[Figures], str]

BLOCKS: dict[str, Block] = {}


def block(headings: str) -> Callable[[Callable[[Figures], Rows]], None]:
    """Makes a function's rows the table at the markers of its name."""

    def register(rows: Callable[[Figures], Rows]) -> None:
        BLOCKS[rows.__name__] = lambda figures: table(headings, rows(figures))

    return register


@block("measure | measured | must reach | goal")
def targets(figures: Figures) -> Rows:
    def judged(target: Target, bar: float | None) -> str:
        if bar is None:
            return ""
        reading = target.reading(figures)
        miss = "not shown" if reading is None or reading.at_least else "**no**"
        return f"{target.form.format(bar)}: {'yes' if target.reaches(figures, bar) else miss}"

    for target in TARGETS:
        text = reading.text if (reading := target.reading(figures)) else "not measured"
        yield target.measure, text, judged(target, target.must), judged(target, target.goal)


@block(" | linewarden | beside it")
def headline(figures: Figures) -> Rows:
    def costs(section: str, peers: tuple[str, ...]) -> str:
        cpu_ms = figures[section]["cpu_ms"]
        return ", ".join(f"{peer}: {number(cpu_ms[peer]['float'])} ms" for peer in peers)

    screw, patchcore = figures["training"]["mvtec-screw"], figures["anomaly"]["PatchCore"]
    anomaly_ms, detector_ms = (figures[s]["cpu_ms"]["linewarden"] for s in ("anomaly", "detector"))
    map50, plant = figures["detector"]["linewarden"]["map50"], figures["plant"]
    served, in_plant = (figures[section]["lines"]["held"] for section in ("embedded", "plant"))
    ours, theirs = locate_ms(figures)
    yield (
        "anomaly check on MVTec AD's screws",
        f"**{number(anomaly_ms)} ms**, AUROC {screw['image_auroc']:.3f}",
        costs("anomaly", ANOMALY_PEERS),
    )
    yield "training it", f"**{screw['seconds']:.0f} s**", f"PatchCore: {_took(patchcore)}"
    yield (
        "detector on NEU-DET steel",
        f"**{number(detector_ms)} ms**, mAP50 {map50:.3f}",
        costs("detector", DETECTOR_PEERS),
    )
    yield (
        "locating a part in 1280x1024",
        f"**{number(ours)} ms**, at any rotation",
        f"`matchTemplate`, upright: {number(theirs)} ms",
    )
    yield (
        "a part through the whole plant",
        f"**{number(plant['plant']['cpu_ms'])} ms**",
        f"a stock Ray Serve chain: {number(plant['stock']['cpu_ms'])} ms",
    )
    yield (
        "lines of 20 parts/s, p99 under 50 ms",
        f"**{served}** embedded, **{in_plant}** as a plant",
        "",
    )


@block("data set | image AUROC | pixel AUROC | escapes | false rejects | model | training | CPU ms")
def recipes(figures: Figures) -> Rows:
    for name in ("mvtec-bottle", "mvtec-screw", "magnetic-tile", "demo"):
        row = figures["training"][name]
        yield (
            "the demo's bottles" if name == "demo" else f"`{name}`",
            f"{row['image_auroc']:.4f}",
            f"{row['pixel_auroc']:.4f}" if row["pixel_auroc"] else "no masks",
            f"{row['escapes']} of {row['bad_parts']}",
            f"{row['false_rejects']} of {row['good_parts']}",
            row["model"],
            f"{row['seconds']:.0f} s, {row['peak_gb']:.1f} GB",
            number(row["cpu_ms"]),
        )


@block(" | CPU ms | in int8 | AUROC measured here | in int8 | AUROC as published | training")
def anomaly(figures: Figures) -> Rows:
    section, screw = figures["anomaly"], figures["training"]["mvtec-screw"]
    cost, auroc = number(section["cpu_ms"]["linewarden"]), f"{screw['image_auroc']:.3f}"
    yield "linewarden", f"**{cost}**", "", f"**{auroc}**", "", "", f"**{screw['seconds']:.0f} s**"
    for name in ANOMALY_PEERS:
        peer = section[name]
        aurocs = [f"{value:.3f}" for value in peer["auroc"].values()] or ["random weights", ""]
        took = _took(peer) if peer["training"] else "not trained"
        if projected := peer["training"].get("projected_s"):
            done = peer["training"]["done"]
            took += f": stopped at {done:.1%}, on a pace for {projected / 60:.0f} minutes"
            aurocs[0] += ", bank partly random"
        yield name, *_peer_costs(section, name), *aurocs, f"{PUBLISHED[name]:.3f}", took


@block(" | CPU ms | in int8 | mAP50 | mAP50-95 | F1")
def detector(figures: Figures) -> Rows:
    section = figures["detector"]
    ours, cost = section["linewarden"], number(section["cpu_ms"]["linewarden"])
    accuracy = (f"{ours[key]:.3f}" for key in ("map50", "map50_95", "f1"))
    yield f"linewarden ({ours['model']})", f"**{cost}**", "", *accuracy
    for name in DETECTOR_PEERS:
        yield name, *_peer_costs(section, name), f"{PUBLISHED[name]} as published", "", ""


@block("template | found | px RMS | degrees RMS | CPU ms | `matchTemplate` ms | ratio")
def rotations(figures: Figures) -> Rows:
    for name, row in figures["locate"]["rotations"].items():
        errors = f"{row['pixels']:.3f}", f"{row['degrees']:.3f}"
        costs = _with_ratio(row["cpu_ms"], row["match_template_ms"])
        yield name, f"{row['found']} of {row['trials']}", *errors, *costs
    yield "**mean**", "", "", "", *_with_ratio(*locate_ms(figures))


@block("scene | found | worst score | set-up ms | CPU ms")
def instances(figures: Figures) -> Rows:
    for name, row in figures["locate"]["instances"].items():
        found, score = f"{row['found']} of {row['instances']}", f"{row['worst_score']:.2f}"
        yield name, found, score, number(row["set_up_ms"]), number(row["cpu_ms"])
    row = figures["locate"]["screws"]
    name = f"one screw a photo, with a template learnt from {row['learnt_from']} others"
    yield name, f"{row['found']} of {row['of']}", "", "", number(row["cpu_ms"])


@block("recipe | way | parts/s | of the bare loop | CPU ms | the client's CPU ms")
def embedded(figures: Figures) -> Rows:
    for name, title in SERVED.items():
        run = figures["embedded"][name]
        yield title, "bare loop", number(run["bare"]["rate"]), "", number(run["bare"]["cpu_ms"]), ""
        for way in ("calls", "stream"):
            rate, cost, client = (number(run[way][key]) for key in ("rate", "cpu_ms", "client_ms"))
            yield "", way, rate, f"{run[way]['share']:.1%}", cost, client


@block("recipe | resident MB, when ready | after the load")
def memory(figures: Figures) -> Rows:
    for name, title in SERVED.items():
        yield title, *(f"{figures['embedded'][name][key]:.0f}" for key in ("ready_mb", "loaded_mb"))


@block(" | parts/s | CPU ms | as a multiple of the plant's")
def plant(figures: Figures) -> Rows:
    titles = {
        "bare": "the bare loop",
        "plant": "the plant",
        "stock": "a stock Ray Serve chain",
        "optimised": "that chain with `RAY_SERVE_THROUGHPUT_OPTIMIZED=1`",
    }
    for name, title in titles.items():
        run = figures["plant"][name]
        yield (
            title,
            number(run["rate"]),
            *_with_ratio(figures["plant"]["plant"]["cpu_ms"], run["cpu_ms"])[1:],
        )


@block("of the plant | CPU ms")
def roles(figures: Figures) -> Rows:
    for role, cost in figures["plant"]["plant"]["roles"].items():
        yield role, f"{cost:.2f}"
    yield "all of it at rest, in a second", f"{1000 * figures['plant']['idle_cores']:.0f}"


@block(" | lines | parts | rejects | p50 ms | p99 ms | missed | held")
def lines(figures: Figures) -> Rows:
    for section, title in (("embedded", "`serve`"), ("plant", "the plant")):
        for step in figures[section]["lines"]["steps"]:
            rejects = 1 - step["outcomes"].get("OK", 0) / step["parts"]
            latencies = (step["latency_ms"].get(key, "none") for key in ("p50", "p99"))
            counts = step["lines"], f"{step['parts']:,}", f"{rejects:.1%}"
            yield title, *counts, *latencies, step["missed"], "yes" if step["held"] else "no"


@block("recipe | seconds")
def cold(figures: Figures) -> Rows:
    for name, title in (SERVED | {"first_ever": "screws, with nothing compiled yet"}).items():
        yield title, number(figures["cold"][name])


@block("recipe | CPU ms | held to AVX2 | other outcomes | scores differ by, median | at most")
def fallback(figures: Figures) -> Rows:
    for name in ("mvtec-screw", "neu-det"):
        row = figures["fallback"][name]
        costs = number(row["native_ms"]), number(row["avx2_ms"])
        scores = (f"{row[f'{key}_score_difference']:.2%}" for key in ("median", "largest"))
        yield f"`{name}`", *costs, f"{row['other_outcomes']} of {row['parts']}", *scores


def _took(peer: Figures) -> str:
    return "over " * (peer["training"]["done"] < 1) + f"{int(peer['training']['seconds']):,} s"


def _peer_costs(section: Figures, peer: str) -> list[str]:
    costs = section["cpu_ms"][peer]
    return [f"{number(costs[p])} ({number(speed_up(section, peer, p))}x)" for p in costs]


def _with_ratio(ours: float, theirs: float) -> tuple[str, str, str]:
    return number(ours), number(theirs), f"{number(theirs / ours)}x"
